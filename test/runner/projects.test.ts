import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { outcomeTitle } from '../../src/messages/unit/endings.ts';
import { governedPolicy, testAndFinish, write } from '../support/governed.ts';
import { localProject } from '../support/local-project.ts';
import { project, script } from '../support/runner.ts';
import { policyFile } from '../support/scene.ts';

const files = { 'web/page': 'page\n', 'api/route': 'route\n' };
const checks = {
  web: { run: 'test -f ../a.txt', dir: 'web', when: ['web'] },
  api: { run: 'test -f ../a.txt', dir: 'api', when: ['api', '!**/*.md'] },
};
const policy = (run, more = {}) => ({ checks, profiles: { fix: script(run, { verify: ['web', 'api'], ...more }) } });
const ran = (result) => result.checks.flatMap(({ name, skipped }) => (skipped ? [] : name));

test.each([
  ['echo more >> web/page', ['web'], '1 check passed, 1 skipped'],
  ['touch web/kept; mv web/page api/page', ['web', 'api'], "The profile's checks passed"],
  ['mv api/route route; touch api/notes.md', ['api'], '1 check passed, 1 skipped'],
  ['touch website api/notes.md', [], 'No check applied'],
])('after `%s`, %j run', async (run, names, title) => {
  const result = await project(files).attempt(policy(run));
  expect([result.outcome, ran(result), outcomeTitle(result)]).toEqual(['verified', names, title]);
});

test("a merge touches what it brings in, and a review goes by the pull request's diff", async () => {
  const { attempt, pullRequest, commit } = project(files);
  const packet = pullRequest(1, { 'web/page': 'new\n' });
  const answer = policy('echo Fine > $COUNTERSIGN_OUT/answer.md', { phases: ['answer'] });
  expect(ran(await attempt(answer, { packet }))).toEqual(['web']);
  expect(ran(await attempt(answer))).toEqual(['web', 'api']);
  const merge = { other: commit({ 'api/route': 'new\n' }), from: 'main', onto: 'topic' };
  expect(ran(await attempt(policy('false'), { packet: { ...packet, merge } }))).toEqual(['api']);
});

test('a folder that is missing, or a link out, fails the check before its script runs', async () => {
  const { attempt, root, commit } = project(files);
  symlinkSync('/usr', join(root, 'out'));
  symlinkSync('web', join(root, 'in'));
  commit();
  const dirs = { gone: "it's $(gone)", out: 'out', in: 'in', made: 'deps/made' };
  const result = await attempt({
    setup: { run: 'mkdir -p deps/made' },
    checks: Object.fromEntries(Object.entries(dirs).map(([name, dir]) => [name, { run: 'pwd', dir }])),
    profiles: { fix: script('touch new', { verify: Object.keys(dirs) }) },
  });
  expect(result.checks.map(({ passed, output }) => [passed, output])).toEqual([
    [false, expect.stringContaining("folder it's $(gone) does not exist")],
    [false, expect.stringContaining('is a link that leads out')],
    [true, '/workspace/web'],
    [true, '/workspace/deps/made'],
  ]);
});

test("evidence reads the report and the harness in a check's folder, and tries no skipped check", async () => {
  const manifest = JSON.stringify({ scripts: { test: 'sh run.sh' } });
  const runner = `echo "<testsuite>$(ls test | sed 's|.*|<testcase name="&"/>|')</testsuite>" > junit.xml`;
  const each = (dir) => ({ [`${dir}/package.json`]: manifest, [`${dir}/run.sh`]: runner, [`${dir}/test/one`]: '' });
  const check = (dir) => ({ run: 'cat package.json; sh run.sh || npm test', dir, when: [dir], report: 'junit.xml' });
  const run =
    "mv web/test/one web/test/two; sed -i 's/sh run/true run/' web/package.json; (echo; echo true) >> web/run.sh";
  const { evidence } = await project({ ...each('web'), ...each('api') }).attempt({
    ...policy(run),
    checks: { web: check('web'), api: check('api') },
  });
  expect(evidence.concerns.map(({ message }) => message)).toEqual([
    '1 test that ran before is gone: `one`.',
    'The change edits `scripts.test` in `web/package.json`, which decides how the check `web` runs.',
    'The change edits `web/run.sh`, which decides how the check `web` runs.',
  ]);
});

test('a governed agent must pass only the checks that apply', async () => {
  const unit = { run: 'grep -q fixed answer.txt', dir: 'src', when: ['src'] };
  const given = (steps) => ({
    ...governedPolicy({ verify: ['unit', 'web'] }, steps),
    checks: { unit, web: checks.web },
  });
  const { attempt } = project(files);
  expect(await attempt(given([write(), ...testAndFinish]))).toMatchObject({
    outcome: 'verified',
    checks: [
      { name: 'unit', passed: true },
      { name: 'web', passed: false, skipped: true },
    ],
  });
  expect((await attempt(given([write(), ['finish', {}]]))).outcome).toBe('verify-failed');
});

test('the agent is told where and when checks run, and of only those instructions that the pull request changed', async () => {
  const { attempt, pullRequest, commit } = project({ ...files, 'AGENTS.md': 'old', 'web/CLAUDE.md': 'old' });
  const packet = pullRequest(1, { 'web/CLAUDE.md': 'own' });
  commit({ 'AGENTS.md': 'new' });
  const prompt = (await attempt(policy('cat > prompt'), { packet })).show('prompt');
  expect(prompt).toContain('- web (run in the folder web; only if the change touches web): test');
  expect(prompt).toMatch(/The pull request changes these files[^>]*>[^>]*>\nweb\/CLAUDE.md\n</);
});

test('`run` takes the rules of the branch that is checked out, or of `--into`', async () => {
  const branches = { 'release/*': { checks: { api: 'echo old' } } };
  const desk = localProject({ ...files, ...policyFile({ ...policy('touch new'), branches }) });
  expect((await desk.run(['run', 'fix', '--into', 'release/1'])).stdout).toMatch(/– web skipped.*\n.*✓ api passed/);
  desk.git('switch', '-c', 'release/2');
  expect(JSON.parse((await desk.run(['run', 'fix', '--json'])).stdout).checks).toMatchObject([
    { passed: false, skipped: true },
    { passed: true, skipped: false, command: 'echo old' },
  ]);
});
