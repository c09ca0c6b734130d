import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { provideAgents } from '../support/agent-clis.ts';
import { countersign } from '../support/cli.ts';
import { scene } from '../support/scene.ts';
import { scratch } from '../support/scratch.ts';
import { mcpCall, realKey, scriptedModel, shell } from '../support/scripted-model.ts';

test('the real Claude Code fixes the demo project through the App, and it lands after a signature', async () => {
  const dataDir = join(scratch(), 'data');
  await provideAgents(dataDir, 'claude');
  const model = await scriptedModel([
    shell("env; sed -i 's/year % 100 !== 0/(year % 100 !== 0 || year % 400 === 0)/' src/calendar.js"),
    'Treat every 400th year as a leap year\n\n2000 was one.',
  ]);
  const { exitCode, stdout, stderr } = await countersign(['demo', '--agent', 'claude'], {
    env: { ...model.env, COUNTERSIGN_DATA_DIR: dataDir },
  });
  expect(exitCode, stdout + stderr).toBe(0);
  expect(stdout).toMatch(
    /Agent `claude`.*\$0\.\d\d[\s\S]*does not count[\s\S]*verified: Treat every 400th year as a leap year/,
  );
  const [first, second] = model.requests;
  expect(first.headers['x-api-key']).toBe(realKey);
  expect(JSON.stringify(second.body)).toContain('ANTHROPIC_BASE_URL');
  expect(JSON.stringify(second.body)).not.toContain(realKey);
});

test('a governed Claude Code is denied, refused, blocked, outlives a kill of the App, writes once and lands', async () => {
  const tool = (name, input) => mcpCall('countersign', name, input);
  const model = await scriptedModel([
    tool('write_file', { path: 'notes.md', content: 'mine\n', version: 0 }),
    tool('finish', {}),
    tool('write_file', { path: 'src/answer.txt', content: 'fixed\n', version: 0 }),
    tool('run_tests', { target: 'unit' }),
    tool('finish', {}),
    'Fix the answer',
  ]);
  const careful = { agent: 'claude', tools: 'governed', paths: ['src'], ask: ['write_file'], verify: ['unit'] };
  const { repo, pr, settings, serve, ask, approve, check, unit } = await scene({
    policy: { profiles: { careful } },
    env: model.env,
    start: false,
  });
  await provideAgents(settings.COUNTERSIGN_DATA_DIR, 'claude');
  const node = await serve();
  const id = await ask('/agent careful fix the answer');
  expect(check().summary).toContain('-broken\n+fixed');
  expect(model.requests[0].tools.filter((name) => !name.startsWith('mcp__countersign__'))).toEqual([]);
  expect(JSON.stringify(model.requests[2].body)).toMatch(/outside the paths.*has not passed unit/);
  expect(readFileSync(`/proc/${node.child.pid}/task/${node.child.pid}/children`, 'utf8')).toBe('');

  await node.stop('SIGKILL');
  await serve();
  expect((await unit(id)).state).toBe('blocked');
  await approve();
  expect(JSON.stringify(model.requests[3].body)).toMatch(/outside the paths.*You were paused/);
  const { ledger, manifest } = await unit(id);
  expect(ledger.proposals.map(({ outcome }) => outcome)).toEqual(['denied', 'error', 'done', 'done', 'done']);
  expect(manifest.usage.outputTokens).toBe(6 * 50);
  await approve();
  expect([(await unit(id)).state, await repo.readFile('src/answer.txt', pr.head())]).toEqual(['landed', 'fixed\n']);
});
