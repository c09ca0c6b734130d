import { KiB } from '../../formats/limits.ts';
import { writeScope } from '../../formats/paths.ts';
import { headBytes, someOf } from '../../formats/text.ts';
import { type GitMerge, gitMerge, leftoversIn, reasonsOf } from '../../git/merge.ts';
import { readable } from '../../git/raw-path.ts';
import { commitTree, editTree, standIn } from '../../git/write.ts';
import type { Profile } from '../../policy/schema.ts';
import type { Packet } from '../../unit/packet.ts';
import { type Failure, Halt } from './halt.ts';

/** A merge in progress. `reasons` are each side's commit messages. */
export type Merging = GitMerge & { reasons: { ours: string; theirs: string } };

/**
 * Has git merge, and returns a commit to be the base of the attempt. Its markers could not be built or tested, so in the base that
 * setup and evidence see, each conflict has the pull request's own version.
 */
export async function beginMerge(gitDir: string, packet: Packet, other: string) {
  const merge = await gitMerge(gitDir, packet.base, other);
  const tree = await editTree(
    gitDir,
    merge.tree,
    merge.conflicts.map(({ ours }) => ours),
  );
  const commit = await commitTree(gitDir, { ...standIn, tree, parent: [packet.base, other] });
  const reasons = async (side: 'ours' | 'theirs') =>
    merge.conflicts.length > 0 || packet.previous?.reason === 'revise'
      ? headBytes(await reasonsOf(gitDir, merge, side), 16 * KiB)
      : '';
  const merging: Merging = { ...merge, reasons: { ours: await reasons('ours'), theirs: await reasons('theirs') } };
  return { commit, merging };
}

/** Halts before anything is spent if the profile may not touch a file that is in conflict. */
export function enforceConflictScope(merging: Merging | undefined, { paths }: Profile): void {
  const allowed = writeScope(paths);
  const outside = (merging?.conflicts ?? []).map(({ path }) => readable(path)).filter((path) => !allowed(path));
  if (outside.length === 0) return;
  throw new Halt({
    outcome: 'out-of-scope',
    cause: `The merge conflicts in ${someOf(outside)}, which the profile's \`paths\` do not cover. No agent ran.`,
    output: outside.length > 3 ? outside.slice(0, 100).join('\n') : '',
    remedy: 'Merge by hand, or name a profile that may change that: `/agent sync <profile>`.',
  });
}

/** Why a tree does not finish the merge, if it does not. */
export async function unresolved(
  gitDir: string,
  merging: Merging | undefined,
  tree: string,
): Promise<Failure | undefined> {
  const left = merging ? await leftoversIn(gitDir, merging, tree) : [];
  if (left.length === 0) return undefined;
  return {
    cause: `Git's conflict markers are left in ${someOf(left)}.${left.some((path) => /~\w{40,}$/.test(path)) ? ' A name that ends in a commit is a file that git set aside.' : ''}`,
    output: left.length > 3 ? left.slice(0, 100).join('\n') : '',
  };
}
