import { isFileRow, testLabel } from '../../formats/junit.ts';
import type { ProofFact } from '../../messages/unit/concerns.ts';
import { failedTests, testId } from '../verify/report.ts';
import { proofTrial } from './foreseen.ts';
import { type Inquiry, openedBy, type Tried } from './inquiry.ts';
import { relaidTests } from './old-tests.ts';
import type { Reported } from './reports.ts';
import { compareTests, testsThatRan } from './same-tests.ts';
import { commitWith, type PartedChange, pathsOf, withoutOtherTests, writtenTests } from './test-files.ts';

export type Proof = { failsWithout: boolean | null; fact: ProofFact };

const proof = (failsWithout: boolean | null, fact: ProofFact): Proof => ({ failsWithout, fact });

async function isOnlyLayout(change: PartedChange): Promise<boolean> {
  const old = new Set((await relaidTests(change)).map(({ id }) => id));
  return writtenTests(change).every(({ after }) => old.has(after.id));
}

/** Runs the change's tests without the rest of the change. Undefined if the check has no new test to run. */
export async function prove({ change, checks, setupRan }: Inquiry, trials: Tried, reported?: Reported) {
  const files = pathsOf(writtenTests(change)).filter(openedBy(trials.candidate));
  // A report can name tests that setup compiled.
  if (files.length === 0 && !(setupRan && reported?.added.length && writtenTests(change).length)) return undefined;
  if (change.rest.length === 0) return proof(false, { what: 'onlyTests' });
  const trial = await proofTrial(change);
  const { result, report } = await trials.on(...trial);
  // Among several checks, the one that opened the tests may be a linter.
  const check = checks.length > 1 ? trials.check.name : null;
  const filesFail = proof(true, { what: 'filesFail', files, check });
  const passEitherWay = proof(false, { what: 'passEitherWay', check });
  if (result.passed) return passEitherWay;
  if (await isOnlyLayout(change)) return undefined;
  const passedBefore = (await trials.onBase()).result.passed;

  if (reported && report) {
    const failedBefore = new Set(failedTests(reported.base).map(testId));
    const isNew = new Set(reported.added.map(testId));
    const passes = new Set(testsThatRan(reported.candidate).map(testId));
    const failed = failedTests(report.tests);
    const own = failed.filter(
      (test) => passes.has(testId(test)) && (isNew.has(testId(test)) || !failedBefore.has(testId(test))),
    );
    if (own.length > 0) return proof(true, { what: 'testsFail', tests: own.map(testLabel) });
    const { gone: unrun } = compareTests(reported.added, report.tests, []);
    // Another file may hold tests that the report does not cover.
    const isAll = !passedBefore && files.length <= 1;
    if (isAll && reported.added.length > 0 && unrun.length === 0) return passEitherWay;
    const breaks = failed.some((test) => isFileRow(test) && !failedBefore.has(testId(test)));
    const ranBefore = testsThatRan(reported.base).length > 0 && testsThatRan(report.tests).length === 0;
    if (files.length > 0 && unrun.length > 0 && (breaks || ranBefore)) return proof(true, { what: 'doNotRun', files });
  }
  if (files.length === 0) return undefined;
  if (passedBefore) return filesFail;

  // Old tests fail too, so only a run without them tells whether the change's own do.
  const others = await withoutOtherTests(change);
  if (others.length === 0) return filesFail;
  const alone = "with the change's tests alone";
  const withChange = await trials.on(await commitWith(change, change.commit, others), 'candidate', alone);
  if (!withChange.result.passed) return proof(null, { what: 'cannotTell', check: trials.check.name });
  const without = await trials.on(await commitWith(change, trial[0], others), 'base', alone);
  return without.result.passed ? passEitherWay : filesFail;
}
