import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { UsageError } from '../../src/formats/errors.ts';
import { diffText } from '../../src/git/diff.ts';
import { gitLines } from '../../src/git/git.ts';
import { findRepository, userSetting } from '../../src/git/own-checkout.ts';
import * as read from '../../src/git/read.ts';
import { initBare } from '../../src/git/repository.ts';
import {
  commitFiles,
  commitTree,
  createBranch,
  exportTree,
  importPack,
  makePack,
  reapply,
} from '../../src/git/write.ts';
import { authorship, repo, sh } from './repo.ts';

test('reads the first file that exists, within a bound', async () => {
  const { gitDir, first } = repo({ 'dir/é b.yml': 'policy\n', big: 'x'.repeat(20_000_000) });
  const found = await read.readFileAt(gitDir, first, ['no\nne', 'dir', 'dir/é b.yml', 'big'], 100);
  expect(found).toEqual({ path: 'dir/é b.yml', size: 7, content: Buffer.from('policy\n') });
  expect(await read.readFileAt(gitDir, first, 'big', 100)).toEqual({ path: 'big', size: 20_000_000, content: null });
  expect(await read.readFileAt(gitDir, first, 'none', 100)).toBeNull();
  await expect(read.readFileAt(gitDir, '1'.repeat(40), 'big', 100)).rejects.toThrow('has no commit');
});

test('resolves revisions, ranges and ancestry', async () => {
  const { gitDir, first, commit } = repo();
  const [second, third] = [commit({ b: 'b\n' }), commit({ 'a.txt': null })];
  const root = await commitFiles(gitDir, { ...authorship, files: { x: 'x' } });
  expect(await read.resolveCommit(gitDir, 'main~1')).toBe(second);
  for (const wrong of ['nope', '--all', '1'.repeat(40), 'HEAD:b'])
    expect(await read.resolveCommit(gitDir, wrong)).toBeNull();
  expect(await read.resolveRange(gitDir, `${first}..main`)).toEqual([second, third]);
  expect(await read.resolveRange(gitDir, 'main')).toEqual([third]);
  expect(await read.resolveRange(gitDir, 'nope..main')).toBeNull();
  expect([await read.mergeBase(gitDir, third, first), await read.mergeBase(gitDir, third, root)]).toEqual([
    first,
    null,
  ]);
  expect([await read.isAncestor(gitDir, first, third), await read.isAncestor(gitDir, third, first)]).toEqual([
    true,
    false,
  ]);
  await expect(read.isAncestor(gitDir, '1'.repeat(40), first)).rejects.toThrow();
  expect(await read.pathsChanged(gitDir, first, third)).toEqual(['a.txt', 'b']);
});

test('cuts a diff at the end of a line', async () => {
  const { gitDir, first, commit } = repo();
  const second = commit({ long: 'é line\n'.repeat(100_000) });
  const { text, truncated } = await diffText(gitDir, first, second, 1000);
  expect(truncated).toBe(true);
  expect(Buffer.byteLength(text)).toBeLessThanOrEqual(1000);
  expect(text).toMatch(/\+é line\n$/);
});

test("makes the same commit whatever the user's git configuration and environment say", async () => {
  const { gitDir, first, root } = repo();
  const message = '# Subject\n\nBody\n\nCountersign-Unit: 0abcdefghi';
  const make = () => commitTree(gitDir, { ...authorship, message, tree: first, parent: first });
  const plain = await make();
  writeFileSync(join(root, '.gitconfig'), '[user]\nname = reviewer\n[core]\nabbrev = 20\n');
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv('HOME', root);
  vi.stubEnv('GIT_OBJECT_DIRECTORY', '/nonexistent');
  expect(await make()).toBe(plain);
  expect(await read.readCommit(gitDir, plain)).toMatchObject({
    parents: [first],
    message,
    committedAt: expect.stringMatching(/^2025-01-02T03:04:05/),
  });
  expect(await gitLines(gitDir, ['log', '-1', '--format=%an%n%ae%n%(trailers:only)', plain])).toEqual([
    authorship.identity.name,
    authorship.identity.email,
    'Countersign-Unit: 0abcdefghi',
  ]);
  const other = await commitFiles(gitDir, { ...authorship, files: { 'a.txt': 'b\n' } });
  expect((await diffText(gitDir, first, other, 1000)).text).toMatch(/^index \w{7}\.\./m);
  expect(await userSetting(root, 'user.name')).toBe('reviewer');
  await expect(findRepository(root)).rejects.toThrow(UsageError);
});

test('a pack carries a change, and is refused if it is damaged or its base is missing', async () => {
  const { gitDir, commit, root, sh: inRepo } = repo();
  inRepo('git clone -q --bare . ../copy');
  const second = commit({ b: 'b\n' });
  const pack = await makePack(gitDir, second);
  const copy = join(root, 'copy');
  await expect(importPack(copy, pack.subarray(0, -1))).rejects.toThrow();
  await expect(importPack(initBare(join(root, 'empty')), pack)).rejects.toThrow();
  await importPack(copy, pack);
  await importPack(copy, pack);
  expect(await read.listFiles(copy, second)).toEqual(['a.txt', 'b']);
});

test('re-applies a change after a force-push, or names the conflicts', async () => {
  const { gitDir, first, commit } = repo({ a: '1\n2\n3\n4\n5\n', dropped: 'by the force-push\n' });
  const change = { base: first, commit: commit({ a: '1\n2\n3\n4\nfive\n', new: 'n\n' }) };
  const rewritten = (files) => commitFiles(gitDir, { ...authorship, files });
  const { tree } = await reapply(gitDir, { ...change, onto: await rewritten({ a: 'one\n2\n3\n4\n5\n' }) });
  expect(await read.listFiles(gitDir, tree)).toEqual(['a', 'new']);
  expect(sh(gitDir, `git cat-file blob ${tree}:a`)).toBe('one\n2\n3\n4\nfive');
  const onto = await rewritten({ a: '1\n2\n3\n4\nV\n', 'new/x': 'x' });
  expect(await reapply(gitDir, { ...change, onto })).toMatchObject({ ok: false, conflicts: ['a', 'new'] });
});

test('creates a branch once and never moves it', async () => {
  const { gitDir, first, commit } = repo();
  const create = (to) => createBranch(gitDir, 'countersign/local/x', to);
  expect([await create(first), await create(first), await create(commit())]).toEqual([true, true, false]);
  expect([...(await read.listRefs(gitDir, 'refs/heads/countersign'))]).toEqual([
    ['refs/heads/countersign/local/x', first],
  ]);
});

test('exports a folder whole, even what archives leave out', async () => {
  const { gitDir, first, root } = repo({
    'skills/s/a.md': 'a',
    'skills/.gitattributes': '* export-ignore',
    other: 'o',
  });
  const out = join(root, 'out');
  mkdirSync(out);
  expect(await exportTree(gitDir, first, out, { folder: 'other' })).toBe(false);
  expect(await exportTree(gitDir, first, out, { folder: 'skills' })).toBe(true);
  expect(readdirSync(out, { recursive: true }).sort()).toEqual(['.gitattributes', 's', 's/a.md']);
});
