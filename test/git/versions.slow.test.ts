import { expect, test } from 'vitest';
import { compareTrees } from '../../src/git/diff.ts';
import { gitMerge } from '../../src/git/merge.ts';
import { initBare } from '../../src/git/repository.ts';
import { compareVersions } from '../../src/git/versions.ts';
import { commitFiles, commitTree, standIn } from '../../src/git/write.ts';
import { scratch } from '../support/scratch.ts';

function repository() {
  const gitDir = initBare(`${scratch()}/repo.git`);
  const commit = async (parent, files) =>
    commitTree(gitDir, { ...standIn, parent, tree: await commitFiles(gitDir, { ...standIn, files }) });
  async function compare(earlier, from, tree, merge = undefined) {
    const now = { from, merge, tree, files: (await compareTrees(gitDir, from, tree)).files };
    const { files, ...rest } = await compareVersions(gitDir, earlier, now);
    return { ...rest, files: files.map(({ path, status }) => `${status} ${path}`) };
  }
  return { gitDir, commit, compare };
}

test('a file that was put back is named, and so is one whose earlier edit conflicts with the new base', async () => {
  const { commit, compare } = repository();
  const base = await commit(null, { gone: 'g\n', both: 'old\n', kept: 'old\n' });
  const earlier = await commit(base, { both: 'agent\n', kept: 'agent\n' });
  const files = { gone: 'g\n', both: 'person\n', kept: 'old\n', theirs: 't\n' };
  const moved = await commit(base, files);
  expect(await compare(earlier, moved, await commit(moved, { ...files, kept: 'agent\n' }))).toMatchObject({
    files: ['modified both', 'added gone'],
    dropped: ['both', 'gone'],
    joined: [],
    conflicts: ['both'],
  });
});

test('what a merge brings from a newer base branch is no difference, and nor is the same resolution', async () => {
  const { gitDir, commit, compare } = repository();
  const root = await commit(null, { f: 'old\n' });
  const [ours, theirs] = [await commit(root, { f: 'ours\n' }), await commit(root, { f: 'theirs\n' })];
  const earlier = await commit([ours, theirs], { f: 'both\n' });
  const newer = await commit(theirs, { f: 'theirs\n', brought: 'b\n' });
  const merge = await gitMerge(gitDir, ours, newer);
  const now = await commit([ours, newer], { f: 'both\n', brought: 'b\n', edit: 'e\n' });
  expect(await compare(earlier, merge.tree, now, merge)).toMatchObject({
    files: ['added edit'],
    dropped: [],
    conflicts: [],
  });
});
