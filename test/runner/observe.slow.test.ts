import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { describe, expect, onTestFinished, test } from 'vitest';
import { parsePolicy } from '../../src/policy/parse.ts';
import { rulesFor } from '../../src/policy/rules.ts';
import { checkNamed } from '../../src/policy/schema.ts';
import { baseOf } from '../../src/runner/attempt/base.ts';
import { openResources } from '../../src/runner/attempt/resources.ts';
import { localHost, localPacket } from '../../src/runner/local.ts';
import { environmentFor } from '../../src/runner/setup/environment.ts';
import { openSetups } from '../../src/runner/setup/setup.ts';
import { runCheck } from '../../src/runner/verify/checks.ts';
import { freezePacket } from '../../src/unit/packet.ts';
import { project, script } from '../support/runner.ts';

/** Returns the function that runs a script as a check on the default branch. */
async function checking({ root, settings }, more = {}) {
  const text = JSON.stringify({ version: 1, checks: { unit: 'true' }, profiles: { fix: script('true') }, ...more });
  const rules = rulesFor(parsePolicy(text).policy, 'fix');
  const gitDir = join(root, '.git');
  const frozen = freezePacket((await localPacket({ gitDir, root }, { rules, task: 'Fix', revision: 'main' })).packet);
  const { packet } = frozen;
  const { resources, close } = await openResources(packet, settings, localHost(frozen, { source: gitDir }));
  onTestFinished(async () => {
    await close();
    await resources.folder.remove();
  });
  const environment = await environmentFor(resources, packet, await baseOf(resources, packet));
  const subject = { network: [], commit: packet.base, setup: await openSetups(environment).onBase() };
  return (run) => runCheck(environment, { ...checkNamed(rules, 'unit'), run }, subject);
}

const files = { 'src/a.js': 'a\n', 'src/b.js': 'b\n', 'test/é \n"*.js': 'c\n' };
const setup = { run: 'mkdir deps src/deps; cat src/* 2>&1 | cat > deps/all' };
const pathsOf = ({ rewritten }) => rewritten.map(({ path }) => path);

describe.each([
  ['no setup', {}, {}],
  ['an overlay', {}, { setup }],
  ['a copy of setup', { overlays: false }, { setup }],
  ['no sandbox', { sandbox: { isolated: false } }, { setup }],
])('with %s', (_, settings, policy) => {
  test('each of several checks at once is seen to open and rewrite its own files', async () => {
    const check = await checking(project(files, settings), policy);
    const [reader, lister, writer] = await Promise.all([
      check('cat src/a.js test/*; echo new > new.txt'),
      check('ls -lR; git status; git diff; git describe --always --dirty'),
      check('echo A > src/a.js; chmod +x src/b.js; rm -r test; cp a.txt copy; mv copy a.txt'),
    ]);
    expect(reader).toMatchObject({ reads: ['src/a.js', 'test/é \n"*.js'], rewritten: [] });
    expect(lister).toMatchObject({ reads: ['.gitignore'], rewritten: [], result: { passed: true } });
    expect(pathsOf(writer)).toEqual(Object.keys(files));
    expect(writer.rewritten[0].patch).toContain('-a\n+A\n');
  });
});

test("a check's own git sees an edit of the same size that is made at once", async () => {
  const check = await checking(project(files));
  expect((await check('echo A > src/a.js; git diff --exit-code')).result.exitCode).toBe(1);
});

test('a link is read with what it leads to, and a name need not be UTF-8', async () => {
  const repository = project(files);
  const { root } = repository;
  for (const [link, to] of Object.entries({ one: 'src/a.js', other: 'src/b.js', lib: 'src', out: '/etc/passwd' }))
    symlinkSync(to, join(root, link));
  writeFileSync(Buffer.from(`${root}/x\xff`, 'latin1'), '');
  repository.commit();
  expect((await (await checking(repository))('cat one x*')).reads).toEqual(['lib', 'one', 'src/a.js', 'x\ufffd']);
});

test('a folder that a check replaces counts as read, and as rewritten only where it differs', async () => {
  const check = await checking(project(files));
  const run = await check('rm -r src; mkdir src; echo a > src/a.js; echo B > src/b.js');
  expect([run.reads, pathsOf(run)]).toEqual([['src/a.js', 'src/b.js'], ['src/b.js']]);
  expect(pathsOf(await check('mv src old; mv test src; mv old test'))).toEqual(Object.keys(files));
  expect(pathsOf(await check('rm a.txt; mkfifo a.txt'))).toEqual(['a.txt']);
  expect(pathsOf(await check('rm .gitignore; mkfifo .gitignore'))).toEqual(['.gitignore']);
});

test('a submodule is read with any of its files, which are named when they are rewritten', async () => {
  const repository = project();
  const { root } = project();
  for (const path of ['used', 'unused'])
    repository.git('-c', 'protocol.file.allow=always', 'submodule', 'add', root, path);
  repository.commit();
  const run = await (await checking(repository, { checkout: { submodules: true } }))('echo more >> used/a.txt');
  expect([run.reads, pathsOf(run)]).toEqual([['used'], ['used/a.txt']]);
});

test("more opens than the kernel's queue holds lose nothing", async () => {
  const check = await checking(project(files));
  const flood = 'i=0; while [ $i -lt 20000 ]; do : <src/a.js; : <src/b.js; i=$((i+1)); done';
  expect((await check(`${flood}; cat a.txt`)).reads).toEqual(['a.txt', 'src/a.js', 'src/b.js']);
});

test('a watcher that sees nothing does not say that nothing was opened', async () => {
  const check = await checking(project(files), { before: 'exit 1' });
  expect((await check('cat a.txt')).reads).toEqual({ unknown: expect.stringContaining('saw no file being opened') });
});

test.each(['watches', 'instances'])(
  "at the kernel's limit of %s the check still runs, and the remedy is named",
  async (limit) => {
    const program = `
    import { watchOpens } from '${join(import.meta.dirname, '../../dist/sandbox/opens.js')}';
    const { result, opened } = await watchOpens([Buffer.from(process.execPath)], async () => 'ran');
    console.log(result, opened.message);`;
    // The limit is that of a user namespace of the test's own.
    const limited = `echo 0 >/proc/sys/user/max_inotify_${limit} && exec "$@"`;
    const node = [process.execPath, '--input-type=module', '-e', program];
    const { stdout } = await execa('unshare', ['-Ur', 'sh', '-c', limited, 'sh', ...node]);
    expect(stdout).toMatch(new RegExp(`^ran .* raise the sysctl fs.inotify.max_user_${limit}`));
  },
);
