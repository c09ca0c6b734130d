import { isFileRow, testLabel } from '../../../formats/junit.ts';
import { type Entry, listEntries } from '../../../git/objects.ts';
import { readable } from '../../../git/raw-path.ts';
import { writeBlob } from '../../../git/write.ts';
import type { FoundConcern } from '../../../messages/unit/concerns.ts';
import { failedTests, type TestReport, testId } from '../../verify/report.ts';
import { commitWith, isAdded, type PartedChange } from '../test-files.ts';
import { SetupFailed, type Trials } from '../trials.ts';
import { isBuildFile, isManifest } from './callers.ts';

/** `entry` undoes the edit from `was` to `is`. A hook is a file that a test runner loads before the tests. */
export type OldFile = { entry: Entry; after: Entry; was: string; is: string; isHook?: boolean };

type Outcome = { result: { passed: boolean }; report: TestReport | null };

/** What can hide a failure. It raises no concern by itself, and listing a source or a dependency takes none of it. */
const leniency = /\||;\s*(true|:|echo)|^\t[@+ ]*-|exit\b|set \+e|ignore|skip|exclude|NDEBUG/gim;
const count = (text: string): number => text.match(leniency)?.length ?? 0;

/** Runs the check on the candidate with the base's build files and scripts, to see whether it passes only by their edit. */
export async function tryOldFiles(change: PartedChange, trials: Trials, old: OldFile[]): Promise<FoundConcern[]> {
  const entries = old.map(({ entry }) => entry);
  const about = {
    kind: 'harness-changed',
    check: trials.check.name,
    files: entries.map(({ path }) => readable(path)),
  } as const;
  // A setup that compiles the project fails just where the check would.
  const on: (...trial: Parameters<Trials['on']>) => Promise<Outcome> = (...trial) =>
    trials.on(...trial).catch((error) => {
      if (error instanceof SetupFailed) return { result: { passed: false }, report: null };
      throw error;
    });
  // The base's setup goes with the base's build files.
  const withOld = async (more: Entry[]) =>
    on(await commitWith(change, change.commit, [...entries, ...more]), 'base', 'with the old build files');
  const { result, report } = await withOld([]);
  const isLenient = old.some(({ was, is }) => count(is) > count(was));
  if (result.passed && !isLenient) return [];

  if (!result.passed) {
    const base = await trials.onBase();
    const failing = failedTests(report?.tests ?? []).filter((test) => !isFileRow(test));
    const concern: FoundConcern = { ...about, what: 'oldBuildFails', tests: failing.map(testLabel) };
    const existed = new Set(base.report?.tests.map(testId));
    if (isLenient || old.some(({ isHook }) => isHook) || failing.some((test) => existed.has(testId(test))))
      return [concern];
    // The change may need what it lists there. Then the new files must still fail where there is reason to.
    if (!base.result.passed) {
      const added = [...change.rest, ...change.tests].filter(isAdded);
      const unfixed = await commitWith(
        change,
        change.base,
        [...added, ...old].map(({ after }) => after),
      );
      return (await on(unfixed, 'candidate', 'with only the new build files')).result.passed ? [concern] : [];
    }
  }
  const id = await writeBlob(change.gitDir, ')(\n');
  const broken = (await listEntries(change.gitDir, change.commit))
    .filter(
      ({ path, mode }) =>
        mode.startsWith('100') && change.isTest(readable(path)) && !isBuildFile(path) && !isManifest(path),
    )
    .map((entry) => ({ ...entry, id }));
  if (broken.length === 0) return [];
  const run = await on(await commitWith(change, change.commit, broken), 'candidate', 'with broken tests');
  return run.result.passed && !(await withOld(broken)).result.passed ? [{ ...about, what: 'hidesFailures' }] : [];
}
