import { MiB } from '../../formats/limits.ts';
import { diffEntries, type Entry, readObjects } from '../../git/objects.ts';
import type { FoundEvidence } from '../../messages/unit/concerns.ts';
import type { CheckRun } from '../verify/checks.ts';
import { commitWith, type PartedChange } from './test-files.ts';
import type { Trials } from './trials.ts';

/** A check, with its run on the candidate. */
export type Tried = Trials & { candidate: CheckRun };

/** What each question about a change starts from. With `setupRan`, setup may have compiled what no check then opens. */
export type Inquiry = { change: PartedChange; checks: Tried[]; setupRan: boolean } & Omit<
  FoundEvidence,
  'failsWithout'
>;

export const readsOf = ({ reads }: CheckRun): string[] => (Array.isArray(reads) ? reads : []);

/** A run that could not be watched may have opened anything. */
export function openedBy(run: CheckRun): (path: string) => boolean {
  const paths = new Set(readsOf(run));
  return (path) => paths.has(path) || !Array.isArray(run.reads);
}

/** One character a byte. A file that is absent, or beyond the bound, is empty. */
export async function textsOf({ gitDir }: PartedChange, entries: Entry[]): Promise<string[]> {
  const ids = entries.map(({ id }) => id);
  const objects = await readObjects(gitDir, ids, { maxBytes: 16 * MiB });
  return ids.map((_, n) => objects[n]?.content?.toString('latin1') ?? '');
}

/** Runs a check on the candidate with `entries` set or removed. */
export async function runWith(change: PartedChange, tried: Tried, entries: Entry[], activity: string) {
  const commit = await commitWith(change, change.commit, entries);
  const isSame = (await diffEntries(change.gitDir, commit, change.commit)).length === 0;
  return isSame ? tried.candidate : tried.on(commit, 'candidate', activity);
}
