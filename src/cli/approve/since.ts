import { limits } from '../../formats/limits.ts';
import { diffText } from '../../git/diff.ts';
import { GitError } from '../../git/git.ts';
import { fetchCommits } from '../../git/mirror.ts';
import { listRemoteRefs, type Remote } from '../../git/remote.ts';
import { type Current, compareVersions } from '../../git/versions.ts';
import { short } from '../../messages/format.ts';
import { paragraphs } from '../../messages/markdown/markup.ts';
import type { Told } from '../../messages/unit/hidden.ts';
import { comparisonText, sinceHeading } from '../../messages/unit/revision.ts';
import { transportPrefix } from '../../unit/names.ts';

/** The reviewer's own objects, which were fetched to `depth` or whole. */
export type Clone = { gitDir: string; remote: Remote; depth: number | undefined };

/**
 * What changed since the version before. The App names that version. If one of the unit's transport refs holds it, the
 * reviewer's git makes the comparison. A version that failed its checks was never pushed, so that one is the App's word.
 */
export async function sinceToShow(
  { gitDir, remote, depth }: Clone,
  unit: string,
  { commit, text }: NonNullable<Told['since']>,
  now: Current,
): Promise<{ text: string; verdict: string }> {
  const heading = `${sinceHeading}, which the App says is ${short(commit)}`;
  const appsWord = (why: string) => ({
    text: '',
    verdict: `${heading}. ${why}, so this is only the App's word:\n${text.replace(/^/gm, '    ')}`,
  });
  const pinned = await listRemoteRefs(gitDir, remote, [`${transportPrefix(unit)}*`]);
  if (![...pinned.values()].includes(commit)) return appsWord('No ref holds that commit');
  await fetchCommits(gitDir, remote, [commit], depth ? { depth } : {});
  try {
    const compared = await compareVersions(gitDir, commit, now);
    const diff = await diffText(gitDir, compared.from, now.tree, 2 * limits.changeBytes, compared.files);
    return {
      text:
        diff.text &&
        paragraphs(`=== ${sinceHeading}. You sign the whole change above.`, diff.text, diff.truncated && '(cut)'),
      verdict: `${heading}, as your git compares them:\n${comparisonText(compared)}`,
    };
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    return appsWord('Your git could not compare them, for which it must be 2.38 or newer');
  }
}
