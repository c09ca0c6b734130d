import { expect, test } from 'vitest';
import { acpProgram, provideAgents } from '../support/agent-clis.ts';
import { countersign } from '../support/cli.ts';
import { project } from '../support/runner.ts';
import { scriptedModel, shell } from '../support/scripted-model.ts';

/** `countersign run` on a project whose check wants a.txt fixed. */
async function run(profile, script) {
  const model = await scriptedModel(script);
  const policy = {
    version: 1,
    checks: { unit: 'grep -q fixed a.txt' },
    profiles: { fix: { verify: ['unit'], ...profile } },
  };
  const { home, root, dataDir, git } = project({ '.github/countersign.yml': JSON.stringify(policy) });
  await provideAgents(dataDir, profile.program ?? profile.agent);
  const env = {
    ...model.env,
    HOME: home,
    COUNTERSIGN_DATA_DIR: dataDir,
    COUNTERSIGN_PROGRAMS: JSON.stringify({ gemini: acpProgram() }),
    COUNTERSIGN_PROVIDERS: JSON.stringify({ local: { api: 'openai-chat', baseUrl: model.url } }),
  };
  const { stdout, stderr, exitCode } = await countersign(['run', 'fix', 'Fix a.txt', '--json'], { cwd: root, env });
  expect(stdout, stderr).not.toBe('');
  return { ...JSON.parse(stdout), stdout, exitCode, model, git };
}

const priced = expect.any(Number);

test.each([
  [{ agent: 'claude' }, priced],
  [{ agent: 'codex' }, priced],
  [{ agent: 'gemini' }, priced],
  [{ agent: 'grok' }, priced],
  [{ agent: 'opencode', provider: 'local', model: 'homemade' }, null],
  [{ agent: 'acp', program: 'gemini', model: 'gemini-2.5-pro' }, priced],
])('%j takes the task to a verified candidate, after a repair', async (profile, costUsd) => {
  const script = [shell('echo mended > a.txt'), 'I mended it.', shell('echo fixed > a.txt'), 'I fixed it.'];
  // With a host listed, the sandbox has proxy settings, which must not divert the agent from the gateway.
  const result = await run({ ...profile, network: ['packages.invalid'] }, script);
  expect(result, result.stdout).toMatchObject({ outcome: 'verified', exitCode: 0, usage: { costUsd } });
  expect(result.git('diff', '--name-only', 'main', result.branch)).toBe('a.txt');
  expect(result.git('show', `${result.candidate}:a.txt`)).toBe('fixed');
  expect(result.usage.inputTokens).toBeGreaterThanOrEqual(4000);
});

test('a runaway agent is stopped by its budget', async () => {
  const again = (asked) => ({
    ...shell(`echo fixed ${Math.random()} > a.txt`)(asked),
    tokens: { input: 100_000, output: 0 },
  });
  const result = await run({ agent: 'claude', budget: { usd: 1 } }, again);
  expect(result).toMatchObject({ outcome: 'budget-exhausted', exitCode: 1, candidate: null, usage: { costUsd: 1.2 } });
  expect(result.model.requests).toHaveLength(4);
});
