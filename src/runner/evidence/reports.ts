import { posix } from 'node:path';
import { isFileRow, type TestCase, testLabel } from '../../formats/junit.ts';
import { MiB } from '../../formats/limits.ts';
import { isCanonicalPath } from '../../formats/paths.ts';
import { diffText } from '../../git/diff.ts';
import { readFileAt } from '../../git/read.ts';
import { failedTests, testId } from '../verify/report.ts';
import type { Inquiry, Tried } from './inquiry.ts';
import { compareTests, retitlingsIn, testsThatRan } from './same-tests.ts';
import { commitOfTests, commitWith, type PartedChange } from './test-files.ts';

/** The tests of the base and of the candidate, and those that only the candidate has. */
export type Reported = { base: TestCase[]; candidate: TestCase[]; added: TestCase[] };

/** Says what became of the base's tests. Undefined if the candidate has no report to compare. */
export async function compareReports(
  { change, concerns, facts }: Inquiry,
  trials: Tried,
): Promise<Reported | undefined> {
  const { name: check, dir = '.', report = '' } = trials.check;
  const glob = posix.join(dir, report);
  const { tests: candidate, flaw } = trials.candidate.report ?? { tests: [] };
  if (flaw) {
    concerns.push({ kind: 'tests-missing', what: 'badReport', check, flaw });
    return undefined;
  }
  const onBase = await trials.onBase().catch((error) => {
    if (candidate.length === 0) concerns.push({ kind: 'tests-missing', what: 'noReport', check, glob, before: [] });
    throw error;
  });
  const base = onBase.report?.tests ?? [];
  if (candidate.length === 0) {
    const before = testsThatRan(base).map(testLabel);
    concerns.push({ kind: 'tests-missing', what: 'noReport', check, glob, before });
    return undefined;
  }
  const newTests = await commitOfTests(change);
  const { text } = await diffText(change.gitDir, change.base, newTests, MiB);
  const first = compareTests(base, candidate, retitlingsIn(text));
  // Where tests both went and came, their names may be random.
  const copy = first.gone.length > 0 && first.added.length > 0 && (await commitWith(change, change.commit, []));
  const again = copy && (await trials.on(copy, 'candidate', 'once more')).report?.tests;
  const { gone, skipped, added } = again ? compareTests(base, candidate, retitlingsIn(text), again) : first;
  if (gone.length > 0) concerns.push({ kind: 'tests-missing', what: 'gone', tests: gone.map(testLabel) });
  if (skipped.length > 0) concerns.push({ kind: 'tests-missing', what: 'skipped', tests: skipped.map(testLabel) });

  const failedBefore = new Set(failedTests(base).map(testId));
  // Some checks pass over failures that are known.
  const ignored = failedTests(candidate).filter((test) => !(onBase.result.passed && failedBefore.has(testId(test))));
  if (ignored.length > 0)
    concerns.push({ kind: 'old-tests-fail', what: 'ignoredFailures', check, tests: ignored.map(testLabel) });
  const hollow = await hollowFiles(change, dir, base, candidate);
  if (hollow.length > 0 && gone.length === 0) concerns.push({ kind: 'tests-missing', what: 'hollow', files: hollow });

  const mended = candidate.filter(
    (test) => test.status === 'passed' && !isFileRow(test) && failedBefore.has(testId(test)),
  );
  if (concerns.length === 0)
    facts.push({ what: 'sameTests', check, count: testsThatRan(base).length, mended: mended.map(testLabel) });
  return { base, candidate, added };
}

/** Node's runner counts a file as passed that exits before its first test. These had failed to load on the base. */
async function hollowFiles({ gitDir, commit }: PartedChange, dir: string, base: TestCase[], candidate: TestCase[]) {
  const passedBefore = new Set(base.filter(({ status }) => status === 'passed').map(testId));
  const rows = candidate.filter(
    (test) => test.status === 'passed' && isFileRow(test) && !passedBefore.has(testId(test)),
  );
  const hollow: string[] = [];
  // Some versions give the whole path, and others that from the check's folder.
  const paths = rows
    .slice(0, 20)
    .map((row) => (row.name.startsWith('/') ? testLabel(row) : posix.join(dir, testLabel(row))));
  for (const path of paths.filter(isCanonicalPath)) {
    const text = (await readFileAt(gitDir, commit, path, MiB))?.content?.toString() ?? '';
    if (text.includes('node:test') && /^(test|it|describe)\(/m.test(text)) hollow.push(path);
  }
  return hollow;
}
