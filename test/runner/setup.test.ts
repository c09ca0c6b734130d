import { once } from 'node:events';
import { readdirSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { listCached } from '../../src/runner/setup/cache.ts';
import { project, script } from '../support/runner.ts';
import { scratch } from '../support/scratch.ts';

const fix = 'echo fixed > a.txt';
const files = {
  lock: 'one',
  'install.sh': 'mkdir -p deps lib/deps; cp lock deps/lock; cp lock ~/lock; cp a.txt lib/deps/from',
};
const policy = (run, more) => ({
  setup: { run: 'sh -e install.sh', key: ['lock'] },
  profiles: { fix: script(run) },
  ...more,
});

describe.each([true, false])('with overlays %s', (overlays) => {
  test('a second unit skips setup, and gets none of what the first did to its copy', async () => {
    const { attempt } = project(files, { overlays });
    const run = `cat deps/lock ~/lock; echo spoilt | tee deps/lock > ~/lock; rm -r lib; ${fix}`;
    expect(await attempt(policy(run))).toMatchObject({ outcome: 'verified', setup: 'ran', lastMessage: 'oneone' });
    const second = await attempt(policy(run));
    expect(second).toMatchObject({
      setup: 'cached',
      lastMessage: 'oneone',
      paths: ['a.txt'],
      phases: ['work', 'checks'],
    });
  });

  test('editing an ignored dependency cannot make the checks pass', async () => {
    const checks = { unit: 'cat deps/lock ~/lock; grep -q two deps/lock ~/lock' };
    const result = await project(files, { overlays }).attempt(
      policy(`echo two | tee deps/lock > ~/lock; ${fix}`, { checks }),
    );
    expect(result).toMatchObject({ outcome: 'verify-failed', checks: [{ output: 'oneone' }] });
  });

  test("a link where setup has a folder leads none of setup's files out of the workspace", async () => {
    const { attempt, pullRequest, root } = project(files, { overlays });
    const outside = scratch();
    symlinkSync(outside, join(root, 'lib'));
    const { outcome } = await attempt(policy(fix), { packet: pullRequest(1, {}) });
    expect(['verified', 'setup-failed']).toContain(outcome);
    expect(readdirSync(outside)).toEqual([]);
  });

  test("setup's files stay out of the change, even where the pull request no longer ignores them", async () => {
    const { attempt, pullRequest } = project(files, { overlays });
    const packet = pullRequest(1, { '.gitignore': '' });
    expect((await attempt(policy(`touch deps/new; ${fix}`), { packet })).paths).toEqual(['a.txt']);
  });
});

test('setup runs again for a change to a key file, and that result is never cached', async () => {
  const { attempt, commit } = project(files);
  const result = await attempt(policy('printf two > lock', { checks: { unit: 'grep -q two deps/lock' } }));
  expect(result).toMatchObject({ outcome: 'verified', phases: ['setup', 'work', 'setup', 'checks'] });
  commit({ lock: 'two' });
  expect((await attempt(policy(fix))).setup).toBe('ran');
});

test("pull requests share only the default branch's setup", async () => {
  const { attempt, pullRequest } = project(files);
  const seen = async (packet) => {
    const { setup, lastMessage } = await attempt(policy('cat lib/deps/from'), { packet });
    return `${setup} ${lastMessage}`;
  };
  expect(await seen(pullRequest(1, { 'a.txt': 'first' }))).toBe('ran broken');
  expect(await seen(pullRequest(2, { 'a.txt': 'second' }))).toBe('cached broken');
  const third = pullRequest(3, { 'a.txt': 'third', lock: 'two' });
  expect(await seen(third)).toBe('ran third');
  expect(await seen(pullRequest(4, { 'a.txt': 'fourth', lock: 'two' }))).toBe('ran fourth');
  expect(await seen(third)).toBe('cached third');
  expect(await seen({ repository: { id: 9, name: 'other' } })).toBe('ran broken');
});

test('after a failed setup the agent gets the log, and its change must set up', async () => {
  const { attempt } = project({
    ...files,
    'install.sh': 'grep -q two lock || { echo lock is $((6 * 7)) days old; exit 1; }',
  });
  const mended = await attempt(policy(`grep -q '42 days old' && echo two > lock; ${fix}`));
  expect(mended).toMatchObject({ outcome: 'verified', setup: 'failed' });
  const unmended = await attempt(policy(fix));
  expect(unmended).toMatchObject({
    outcome: 'setup-failed',
    paths: ['a.txt'],
    failure: { output: 'lock is 42 days old' },
  });
});

test("setup's edits are dropped and its unignored files kept out, each with a note", async () => {
  const result = await project({ ...files, 'install.sh': 'echo more >> lock; touch stray' }).attempt(policy(fix));
  expect(result).toMatchObject({
    paths: ['a.txt'],
    notes: [expect.stringMatching(/dropped: "lock"/), expect.stringMatching(/"stray". It is kept out of the change/)],
  });
});

test('the names that a note only counts are kept, also by a cached setup', async () => {
  const { attempt } = project({ ...files, 'install.sh': 'touch p q r s t' });
  for (const setup of ['ran', 'cached']) {
    expect(await attempt(policy(fix))).toMatchObject({
      setup,
      wholeLists: [{ sentence: expect.stringContaining('"r" and 2 more'), names: [...'pqrst'], count: 5 }],
    });
  }
});

test.each([
  ['ignores itself', "mkdir -p .hooks/_; echo '*' > .hooks/_/.gitignore; echo made > .hooks/_/file", '.hooks/_/file'],
  ['nobody ignores', 'mkdir -p made; echo made > made/file', 'made/file'],
])('a folder that %s is kept for the checks, and is not in the change', async (_name, run, file) => {
  const checks = { unit: `grep made ${file}` };
  const result = await project({ ...files, 'install.sh': run }).attempt(policy(`sh install.sh; ${fix}`, { checks }));
  expect(result).toMatchObject({ outcome: 'verified', paths: ['a.txt'] });
});

test('setup runs again when what it depends on changes, and only then', async () => {
  const { attempt, commit } = project(files);
  const setupWith = async (more) => (await attempt(policy('true', more))).setup;
  expect([await setupWith(), await setupWith()]).toEqual(['ran', 'cached']);
  commit({ 'other.txt': 'x' });
  expect(await setupWith()).toBe('cached');
  commit({ '.gitignore': 'deps/\nlib/\n' });
  expect(await setupWith()).toBe('ran');
  expect(await setupWith({ env: { MODE: 'other' } })).toBe('ran');
  expect(await setupWith({ checkout: { history: 'full' } })).toBe('ran');
});

test('the cache drops the longest unused result to stay under its cap', async () => {
  const install = 'mkdir deps; head -c 400000 /dev/urandom > deps/big';
  const { attempt, commit, dataDir } = project({ 'install.sh': install }, { cacheBytes: 1_000_000 });
  const seen = [];
  for (const lock of ['one', 'two', 'one', 'three', 'one', 'two']) {
    commit({ lock });
    seen.push((await attempt(policy('true'))).setup);
    await expect.poll(() => readdirSync(join(dataDir, 'attempts')), { timeout: 10_000 }).toEqual([]);
  }
  expect(seen).toEqual(['ran', 'ran', 'cached', 'ran', 'cached', 'ran']);
  expect((await listCached(dataDir)).filter(({ about }) => about.kind === 'setup')).toHaveLength(2);
});

test('setup and the profile each reach only their own hosts, and what was refused is in the manifest', async () => {
  const serve = async () => {
    const server = createServer((_request, response) => response.end());
    await once(server.listen(0, '127.0.0.2'), 'listening');
    onTestFinished(() => void server.close());
    return `127.0.0.2:${server.address().port}`;
  };
  const [packages, docs] = [await serve(), await serve()];
  const get = `const { hostname: host, port } = new URL(process.env.HTTP_PROXY);
    require('http').get({ host, port, path: 'http://' + process.argv[2] }, (reply) => console.log(reply.resume().statusCode));`;
  const { attempt } = project({ 'get.cjs': get }, { egress: { privateAddresses: ['127.0.0.2'] } });
  const result = await attempt({
    setup: { run: `node get.cjs ${packages} > ~/got`, network: [packages] },
    profiles: { fix: script(`cat ~/got; node get.cjs ${docs}; node get.cjs ${packages}`, { network: [docs] }) },
  });
  expect(result).toMatchObject({ lastMessage: '200\n200\n403', refusedHosts: [packages] });
});
