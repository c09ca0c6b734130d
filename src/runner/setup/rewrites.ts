import { git } from '../../git/git.ts';
import { diffEntries } from '../../git/objects.ts';
import { readable } from '../../git/raw-path.ts';

/** What setup or a check did to a committed file. */
export type Rewrite = { path: string; patch: string };

export async function rewritesBetween(gitDir: string, commit: string, tree: string): Promise<Rewrite[]> {
  const [differences, diff] = await Promise.all([
    diffEntries(gitDir, commit, tree),
    git(gitDir, ['diff-tree', '-r', '-p', '--no-renames', '--end-of-options', commit, tree]),
  ]);
  const patches = diff.toString().split(/(?<=\n)(?=diff --git )/);
  // Git shows a file whose type changed as one removed and one added.
  return differences.map(({ status, after }) => ({
    path: readable(after.path),
    patch: patches.splice(0, status === 'T' ? 2 : 1).join(''),
  }));
}

/** Numbers and hashes are blanked, since a time or a commit's id in a generated file differs in every run. */
const changedLines = ({ patch }: Rewrite): string[] =>
  patch
    .split('\n')
    .filter((line) => /^[+-]/.test(line))
    .map((line) => line.replace(/[0-9a-f]{7,}|\d+/g, '0'));

/** Whether `rewrite` changes no line but those that `usual` changes too. */
function isPartOf(rewrite: Rewrite, usual: Rewrite): boolean {
  const spare = new Map<string, number>();
  for (const line of changedLines(usual)) spare.set(line, (spare.get(line) ?? 0) + 1);
  for (const line of changedLines(rewrite)) spare.set(line, (spare.get(line) ?? 0) - 1);
  return [...spare.values()].every((count) => count >= 0);
}

/** The rewrites of a changed tree that setup does not make on the base as well. */
export const newRewrites = (onChange: readonly Rewrite[], onBase: readonly Rewrite[]): Rewrite[] =>
  onChange.filter((rewrite) => !onBase.some((usual) => usual.path === rewrite.path && isPartOf(rewrite, usual)));

/**
 * The rewrites that change more of a file than `usual` does. Lines are only counted, since a check may write anything
 * that differs from run to run, such as a weekday or a random name, and no agent could put that in a commit.
 */
export function largerRewrites(rewrites: readonly Rewrite[], usual: readonly Rewrite[]): Rewrite[] {
  const usualLines = new Map<string, number>();
  for (const rewrite of usual)
    usualLines.set(rewrite.path, (usualLines.get(rewrite.path) ?? 0) + changedLines(rewrite).length);
  return rewrites.filter((rewrite) => changedLines(rewrite).length > (usualLines.get(rewrite.path) ?? -1));
}
