import { readFileSync } from 'node:fs';

export type DemoAgent = 'command' | 'claude';

const fixture = (path: string): string => readFileSync(new URL(`../../fixtures/demo/${path}`, import.meta.url), 'utf8');

const agents: Record<DemoAgent, string> = {
  command: `agent: command # a one-line edit stands in for a model
    run: sed -i 's/year % 100 !== 0/(year % 100 !== 0 || year % 400 === 0)/' src/calendar.js`,
  claude: `agent: claude
    budget: { usd: 1, minutes: 5 }`,
};

const policy = (agent: DemoAgent): string => `version: 1
checks:
  unit: node --test
profiles:
  fix:
    ${agents[agent]}
    paths: [src]
    verify: [unit]
`;

/** A small library whose pull request adds a test that fails. */
export const demoProject = (agent: DemoAgent) => ({
  main: { '.github/countersign.yml': policy(agent), 'package.json': fixture('package.json') },
  pullRequest: {
    'src/calendar.js': fixture('src/calendar.js'),
    'test/calendar.test.js': fixture('test/calendar.test.js'),
  },
  task: 'February 2000 should have 29 days. Make the failing test pass.',
});
