import { expect, test } from 'vitest';
import { project } from '../eval/project.ts';
import { provideAgents } from '../support/agent-clis.ts';
import { scriptedModel, shell } from '../support/scripted-model.ts';

test('compares Claude Code with Codex, after a trial run of each', async () => {
  const profile = (agent) => ({ agent, verify: ['unit'] });
  const { json, dataDir } = project({ claude: profile('claude'), codex: profile('codex') });
  await provideAgents(dataDir, 'claude', 'codex');
  const model = await scriptedModel((asked) =>
    JSON.stringify(asked.body).includes('> answer')
      ? 'Write the answer'
      : (shell(`echo ${asked.model.startsWith('claude') ? 42 : 41} > answer`)(asked) ?? 'No tools.'),
  );
  const result = await json('--profiles codex,claude --runs 2 --baseline claude --budget 5', model.env);

  expect(result.stderr).toMatch(/^codex passed its offline trial run\nclaude passed its offline trial run\n/);
  expect(result.profiles.claude).toMatchObject({ runs: 2, resolved: 2, invalidEvidence: 0 });
  expect(result.profiles.codex).toMatchObject({ runs: 2, resolved: 0, failures: { 'hidden-failed': 2 } });
  for (const score of Object.values(result.profiles)) expect(score.costUsd).toBeGreaterThan(0);
  expect(result.profiles.claude.inputTokens + result.profiles.codex.inputTokens).toBe(1000 * model.requests.length);
  expect(result).toMatchObject({ exitCode: 1, ranking: ['claude', 'codex'] });
});
