import { readFileSync } from 'node:fs';

const agent = readFileSync(new URL('governed-agent.cjs', import.meta.url), 'utf8');

/** A policy whose profile `fix` makes the calls in `first`, and after a pause those in `afterPause`. */
export const governedPolicy = (profile, first, afterPause = []) => ({
  env: { AGENT: agent, STEPS: JSON.stringify([first, afterPause]) },
  profiles: {
    fix: {
      agent: 'command',
      run: 'node -e "$AGENT"',
      tools: 'governed',
      paths: ['src'],
      verify: ['unit'],
      budget: { repairs: 0 },
      ...profile,
    },
  },
});

export const write = (version = 0, content = 'fixed\n', path = 'src/answer.txt') => [
  'write_file',
  { path, content, version },
];
export const testAndFinish = [
  ['run_tests', { target: 'unit' }],
  ['finish', { summary: 'Fix the answer' }],
];
