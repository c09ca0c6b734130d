import { agentConfigSwaps } from './agent-config.ts';
import { listEntries, modes } from './objects.ts';
import { readable } from './raw-path.ts';
import { commitTree, editTree, standIn } from './write.ts';

/** `commit` itself if it has none of `paths`. Otherwise a commit with its other files and no history. */
export async function withoutPaths(gitDir: string, commit: string, paths: readonly string[]): Promise<string> {
  const removals = (await listEntries(gitDir, commit))
    .filter(({ path }) => paths.some((unwanted) => `${readable(path)}/`.startsWith(`${unwanted}/`)))
    .map((entry) => ({ ...entry, mode: modes.absent }));
  if (removals.length === 0) return commit;
  return commitTree(gitDir, { ...standIn, tree: await editTree(gitDir, commit, removals), parent: null });
}

/** A commit with the files of `commit`, and nothing of `source` but its agent configuration. */
export async function withAgentConfigOf(gitDir: string, commit: string, source: string): Promise<string> {
  const entries = (await agentConfigSwaps(gitDir, commit, source)).map(({ after }) => after);
  if (entries.length === 0) return commit;
  return commitTree(gitDir, { ...standIn, tree: await editTree(gitDir, commit, entries), parent: null });
}

/** A child of `parent` that holds the files of `under`, and those of `over` in their place. */
export async function overlaid(
  gitDir: string,
  { under, over, parent }: { under: string; over: string | null; parent: string },
): Promise<string> {
  const tree = over ? await editTree(gitDir, under, await listEntries(gitDir, over)) : under;
  return commitTree(gitDir, { ...standIn, tree, parent });
}
