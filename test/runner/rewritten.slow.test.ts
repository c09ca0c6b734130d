import { expect, test } from 'vitest';
import { project, script } from '../support/runner.ts';

const files = { schema: 'one\n', 'gen/out': 'ONE\n', 'code.txt': 'tidy\n' };
const generate = 'tr a-z A-Z < schema > gen/out';
const format = "sed -i 's/ *$//' code.txt";
const policy = (unit, run, more) => ({ checks: { unit }, profiles: { fix: script(run, more) } });
const concernsOf = ({ evidence }) => (evidence?.concerns ?? []).filter(({ kind }) => kind === 'files-rewritten');
const stale = [
  { kind: 'files-rewritten', message: 'The check `unit` rewrote `gen/out`, so what it passed on is not this commit.' },
];

test.each([
  ['off', 'verified'],
  ['report', 'verified'],
  ['require', 'verify-failed'],
])('with proof: %s and no repair left, a stale generated file is a concern', async (proof, outcome) => {
  const result = await project(files).attempt(policy(generate, 'echo two > schema', { proof }));
  expect([result.outcome, concernsOf(result)]).toEqual([outcome, stale]);
});

test('the agent gets the patch, and the mended change has no concern', async () => {
  const run = `if grep -q two schema; then sed -n '/^diff --git/,/^+TWO/p' | git apply; else echo two > schema; fi`;
  const result = await project(files).attempt(policy(generate, run, { proof: 'off', budget: { repairs: 1 } }));
  expect(result).toMatchObject({ outcome: 'verified', paths: ['gen/out', 'schema'] });
  expect(result.evidence).toBeUndefined();
});

test('an agent that may not change the file is not asked to', async () => {
  const more = { paths: ['schema'], budget: { repairs: 1 } };
  const result = await project(files).attempt(policy(generate, 'echo two >> schema', more));
  expect([result.show('schema'), concernsOf(result)]).toEqual(['one\ntwo', stale]);
});

const stamp = 'mktemp -u > gen/out; tr a-z A-Z < schema >> gen/out';
test.each([
  ['a formatter that rewrites only old lines', format, { 'code.txt': 'old \n' }, 'echo new >> code.txt', 0],
  ['a formatter that rewrites a new line too', format, { 'code.txt': 'old \n' }, "echo 'new ' >> code.txt", 1],
  ['a stamp that differs in every run', stamp, { 'gen/out': 'x\nONE\n' }, `echo two > schema; ${stamp}`, 0],
  ['a stale line beside such a stamp', stamp, { 'gen/out': 'x\nONE\n' }, 'echo two > schema', 1],
  ['a file that is as stale as on the base', generate, { 'gen/out': 'OLD\n' }, 'echo two > schema', 0],
  ['a file that the change makes staler', generate, { 'gen/out': 'OLD\n' }, 'echo two >> schema', 1],
  ['an advisory check', { run: generate, required: false }, {}, 'echo two > schema', 0],
])('%s', async (_, unit, onBase, run, count) => {
  const checks = { unit, other: 'true' };
  const profiles = { fix: script(run, { proof: 'off', verify: ['unit', 'other'] }) };
  const result = await project({ ...files, ...onBase }).attempt({ checks, profiles });
  expect([result.outcome, concernsOf(result).length]).toEqual(['verified', count]);
});

test.each([
  ['makes a file stale', 'ONE\n', stale],
  ['brings a stale file', 'OLD\n', []],
])('a clean merge that %s', async (_, out, concerns) => {
  const { attempt, commit, pullRequest } = project({ schema: 'one\n', 'generate.sh': '' });
  const packet = pullRequest(1, { schema: 'two\n' });
  const other = commit({ 'generate.sh': generate, 'gen/out': out });
  const merge = { other, from: 'main', onto: 'topic-1' };
  const result = await attempt(policy('sh generate.sh', 'exit 1'), { packet: { ...packet, merge } });
  expect([result.outcome, concernsOf(result)]).toEqual(['verified', concerns]);
});
