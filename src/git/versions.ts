import { type Change, type Comparison, changedPaths } from '../unit/manifest.ts';
import { compareTrees } from './diff.ts';
import { type GitMerge, gitMerge } from './merge.ts';
import { readCommit } from './read.ts';
import { remerge } from './remerge.ts';
import { reapply } from './write.ts';

/** A change as it is now. `from` is what it is measured from: its parent, or for a merge the tree of git's own. */
export type Current = { from: string; merge: GitMerge | undefined; tree: string; files: Change['files'] };

/** The tree that the change in `commit` gives on today's base, with markers wherever it no longer fits. */
async function carry(gitDir: string, commit: string, { from, merge }: Current) {
  const { parents, tree } = await readCommit(gitDir, commit);
  const [base = from, other] = parents;
  if (base === from && !other) return { tree, conflicts: [] };
  const remerged = merge && other ? await remerge(gitDir, { base, other, commit }, merge) : undefined;
  if (remerged?.ok) return { tree: remerged.tree, conflicts: [] };
  const then = other ? (await gitMerge(gitDir, base, other)).tree : base;
  return { conflicts: [], ...(await reapply(gitDir, { base: then, commit, onto: from })) };
}

/** How a change differs from its earlier version, the commit `earlier`. What the base did meanwhile is left out. */
export async function compareVersions(gitDir: string, earlier: string, now: Current): Promise<Comparison> {
  const { tree: from, conflicts } = await carry(gitDir, earlier, now);
  const [between, before] = await Promise.all([
    compareTrees(gitDir, from, now.tree),
    compareTrees(gitDir, now.from, from),
  ]);
  const [was, is] = [new Set(changedPaths(before)), new Set(changedPaths(now))];
  return {
    from,
    files: between.files,
    dropped: [...was].filter((path) => !is.has(path)),
    joined: [...is].filter((path) => !was.has(path)),
    conflicts,
  };
}
