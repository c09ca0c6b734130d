// What changed since the version before. All of it is the host's finding, and none of it the agent's word.
import { KiB } from '../../formats/limits.ts';
import { headBytes, plural } from '../../formats/text.ts';
import { type Change, type Comparison, changedPaths } from '../../unit/manifest.ts';
import { hasRefusedSecret, type Unit } from '../../unit/state.ts';
import type { UnitView } from '../../unit/view.ts';
import { describeFile, lineCounts, listed, short } from '../format.ts';
import { paragraphs, sentences } from '../markdown/markup.ts';
import { code } from '../markdown/text.ts';
import type { Told } from './hidden.ts';

export const sinceHeading = 'Since the version before';
const nothingChanged = 'Nothing changed since the version before.';

type Quote = (path: string) => string;
type Paths = Pick<Comparison, 'dropped' | 'joined' | 'conflicts'>;

const isEmpty = ({ files, conflicts }: Comparison): boolean => files.length + conflicts.length === 0;

/** Undefined if there is no version before, or no change that may be shown. `since` is unset if git did not compare them. */
function versionsOf(unit: Unit) {
  const { versionBefore: before, manifest } = unit;
  const change = manifest?.change;
  if (!before || !change || hasRefusedSecret(unit)) return undefined;
  const { since } = manifest;
  return { before, change, since, isSame: since ? isEmpty(since) : before.change.patchId === change.patchId };
}

/** Whether a revision gave the very change that it began with. */
export const changedNothing = (unit: Unit): boolean => !unit.failedRevision && versionsOf(unit)?.isSame === true;

/** What a diff between two versions does not tell by itself. */
function pathNotes({ dropped, joined, conflicts }: Paths, quote: Quote, most: number): string[] {
  const note = (lead: string, paths: string[]) =>
    paths.length > 0
      ? `${lead}: ${listed(
          paths.map((path) => quote(path)),
          'and',
          most,
        )}.`
      : [];
  return [
    note('No longer in the change', dropped),
    note('New to the change', joined),
    note(
      "The version before conflicts with today's base, so the diff has conflict markers or may be missing for",
      conflicts,
    ),
  ].flat();
}

/** Without git's comparison, the two lists of files still tell which paths came and went. */
function uncompared(before: Change, change: Change, quote: Quote, most: number): string {
  const [was, is] = [new Set(changedPaths(before)), new Set(changedPaths(change))];
  const paths = { dropped: [...was].filter((one) => !is.has(one)), joined: [...is].filter((one) => !was.has(one)) };
  return sentences(
    'The patch differs from the version before, and no diff between them was recorded. Read the whole change.',
    ...pathNotes({ ...paths, conflicts: [] }, quote, most),
  );
}

/** One line for a comment. After a failed revision, the story says that the change is the one from before. */
export function sinceLine(view: UnitView): string {
  const { unit } = view;
  const versions = !unit.failedRevision && versionsOf(unit);
  if (!versions) return '';
  const { before, change, since, isSame } = versions;
  if (isSame) return `**${nothingChanged}**`;
  if (!since) return uncompared(before.change, change, code, 3);
  const [dropped, joined] = [new Set(since.dropped), new Set(since.joined)];
  const named = [...new Set([...dropped, ...joined, ...changedPaths({ files: since.files }), ...since.conflicts])].map(
    (path) =>
      sentences(
        code(path),
        dropped.has(path) && '(no longer in the change)',
        joined.has(path) && '(new to the change)',
      ),
  );
  return `**${sinceHeading}** (${lineCounts(since.files)}): ${listed(named, 'and', 5, view)}.`;
}

/** What stands above the files that differ. Empty if there is no version before. */
export function sinceLead(unit: Unit, most = 20): string {
  const versions = versionsOf(unit);
  if (!versions) return '';
  const { before, change, since, isSame } = versions;
  const earlier = code(short((before.candidate ?? before.change).commit));
  const hasMoved = before.terms.base !== unit.terms.base || before.terms.other !== unit.terms.other;
  const lead = sentences(
    unit.failedRevision && 'This is about the revision before the one that failed.',
    isSame && `**${nothingChanged}** That was ${earlier}.`,
    !isSame && !since && uncompared(before.change, change, code, most),
    !isSame &&
      since &&
      `The App compared this change with ${earlier}, and found ${plural(since.files.length, 'file')} (${lineCounts(since.files)}) changed.`,
    hasMoved && since && 'The base has moved since, and its own changes are left out.',
  );
  return paragraphs(lead, ...(since ? pathNotes(since, code, most) : []));
}

/** The view with the difference from the version before in place of the change, for whatever shows files and diffs. */
export function sinceView(view: UnitView): UnitView | undefined {
  const { unit, patchSince = '' } = view;
  const { change, since } = versionsOf(unit) ?? {};
  if (!unit.manifest || !change || !since?.files.length) return undefined;
  const { from, files, patch, images } = since;
  const manifest = {
    ...unit.manifest,
    change: { ...change, commit: from, files, patch, images, conflicts: undefined },
  };
  return { ...view, patch: patchSince, unit: { ...unit, manifest } };
}

/** For a terminal. */
export const comparisonText = (compared: Comparison): string =>
  isEmpty(compared)
    ? nothingChanged
    : [...compared.files.map(describeFile), ...pathNotes(compared, JSON.stringify, Infinity)].join('\n');

/** For `countersign approve`, which compares the versions itself if the earlier one is on a transport ref. */
export function toldSince(unit: Unit): Told['since'] {
  const versions = versionsOf(unit);
  if (!versions) return undefined;
  const { before, change, since, isSame } = versions;
  const text = since
    ? comparisonText(since)
    : isSame
      ? nothingChanged
      : uncompared(before.change, change, JSON.stringify, 20);
  const start = headBytes(text, 2 * KiB);
  return { commit: (before.candidate ?? before.change).commit, text: start === text ? text : `${start}… (cut)` };
}
