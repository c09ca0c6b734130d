import { isFileRow, testLabel } from '../../formats/junit.ts';
import { messageOf } from '../../formats/text.ts';
import { listFiles } from '../../git/read.ts';
import type { FoundEvidence, Question } from '../../messages/unit/concerns.ts';
import { type Check, checkNamed } from '../../policy/schema.ts';
import { isShortage } from '../../process/shortage.ts';
import type { Change, CheckResult } from '../../unit/manifest.ts';
import { type AttemptEnding, Halt } from '../attempt/halt.ts';
import type { Resources } from '../attempt/resources.ts';
import type { Setup } from '../setup/setup.ts';
import type { Checker } from '../verify/checker.ts';
import { failedTests } from '../verify/report.ts';
import { judgeHarness } from './harness/changes.ts';
import { type Proof, prove } from './proof.ts';
import { compareReports, type Found } from './reports.ts';
import { testsThatRan } from './same-tests.ts';
import { commitWith, isAdded, oldTests, type PartedChange, partChange, pathsOf, writtenTests } from './test-files.ts';
import { NoAnswer, type Trials, trialsOf } from './trials.ts';

type Gathering = Found & { change: PartedChange };

/** A linter would fault old tests that the change reformats, and says nothing of what new ones prove. */
const runsTests = ({ name, run, report }: Check): boolean =>
  report !== undefined ||
  /(?<![\w/.-])(test|pytest|vitest|jest|mocha)(?![\w/.])|--test\b/.test(`${name} ${run}`) ||
  !/lint|format|fmt|style|prettier|type|\btsc\b|mypy|ruff|clippy|\bvet\b|audit|spell/i.test(`${name} ${run}`);

/**
 * Finds out whether a change's passed checks mean what they seem to. `setup` is the one that they saw. Only a cancel,
 * a correction or the machine's shortage throws: whatever else goes wrong is a concern.
 */
export async function gatherEvidence(
  { host, limit }: Pick<Resources, 'host' | 'limit'>,
  checker: Checker,
  passed: { change: Change; checks: CheckResult[]; setup: Setup },
): Promise<FoundEvidence> {
  const { rules, base } = checker;
  const { concerns, facts }: Found = { concerns: [], facts: [] };
  const proofs: Proof[] = [];
  async function answered<Result>(question: Question, find: () => Promise<Result>): Promise<Result | undefined> {
    try {
      return await find();
    } catch (error) {
      host.signal.throwIfAborted();
      host.interrupt.throwIfAborted();
      if (!(error instanceof Halt) && isShortage(error)) throw error;
      concerns.push({
        kind: 'not-gathered',
        what: 'notGathered',
        question,
        reason: reasonOf(limit.signal, error),
      });
      return undefined;
    }
  }
  const checks = rules.profile.verify.map((name) => checkNamed(rules, name)).filter(({ required }) => required);
  const change = await answered({ what: 'change' }, () =>
    partChange(base.gitDir, rules, base.commit, passed.change.commit),
  );
  if (!change) return { concerns, failsWithout: null, facts };

  if (base.merging && change.tests.length + change.rest.length + base.merging.conflicts.length === 0)
    return { concerns, failsWithout: null, facts };
  const gathering = { change, concerns, facts };
  const ran = checks.filter((check) => !passed.checks.some(({ name, skipped }) => skipped && name === check.name));
  for (const check of ran.filter(runsTests)) {
    const trials = trialsOf(checker, check, { ...passed, commit: change.commit });
    const ask = (what: 'sameTests' | 'oldTests' | 'proof') => ({ what, check: check.name });
    const reported = check.report
      ? await answered(ask('sameTests'), () => compareReports(change, trials, gathering))
      : undefined;
    const edits = !change.tests.every(isAdded);
    const tryOld = () => answered(ask('oldTests'), () => runOldTests(gathering, trials));
    if (edits) await tryOld();
    // What a merge brings was proved on its own branch.
    if (writtenTests(change).length === 0 || base.merging) continue;
    const proof = await answered(ask('proof'), () => prove(change, trials, reported));
    if (proof) proofs.push(proof);
    // A file that is only added can still disarm the old tests, if it turns them green with no help from the source.
    const hadFailed = !reported || failedTests(reported.base).length > 0;
    if (!edits && proof?.checkPassed && hadFailed && (await hadTests(change))) await tryOld();
  }
  for (const check of ran) {
    const trials = trialsOf(checker, check, { ...passed, commit: change.commit });
    await answered({ what: 'harness' }, () => judgeHarness(change, rules, trials, concerns));
  }

  const proof = [true, null, false]
    .flatMap((value) => proofs.find(({ failsWithout }) => failsWithout === value) ?? [])
    .at(0);
  // Whatever passes now may do so only because it was edited.
  const isDoubted = concerns.some(({ kind }) => kind === 'old-tests-fail');
  if (isDoubted) facts.length = 0;
  if (proof) facts.unshift(isDoubted && proof.failsWithout ? { what: 'asEdited', fact: proof.fact } : proof.fact);
  if (change.tests.length === 0 && concerns.length === 0 && !base.merging) facts.push({ what: 'untouched' });
  const disputed = (passed.change.conflicts ?? []).filter(({ path }) => change.isTest(path));
  const settledAs = (...results: string[]) =>
    disputed.flatMap(({ path, result }) => (results.includes(result) ? path : []));
  const [dropped, blended] = [settledAs('ours', 'deleted'), settledAs('edited')];
  if (dropped.length > 0) concerns.push({ kind: 'tests-missing', what: 'droppedInMerge', files: dropped });
  if (blended.length > 0) facts.unshift({ what: 'conflictedTests', files: blended });
  return { concerns, facts, failsWithout: proof?.failsWithout ?? null };
}

/** How an attempt under `proof: require` ends, if there is a concern. */
export function concernsFailure({ concerns }: FoundEvidence): AttemptEnding | null {
  if (concerns.length === 0) return null;
  const cause = 'The checks passed, but `proof: require` allows no concern.';
  const remedy = 'If the task needs that, ask a profile with `proof: report`.';
  return { outcome: 'verify-failed', failure: { cause, output: '', remedy } };
}

function reasonOf(signal: AbortSignal, error: unknown): string {
  if (signal.aborted) return 'the time of `budget.minutes` ran out';
  if (error instanceof NoAnswer) return error.message;
  return error instanceof Halt ? 'setup failed there' : `the host met a fault (${messageOf(error).slice(0, 200)})`;
}

async function hadTests({ gitDir, base, isTest }: PartedChange): Promise<boolean> {
  return (await listFiles(gitDir, base)).some(isTest);
}

/** Runs the check on the candidate with exactly the base's test files. */
async function runOldTests({ change, concerns, facts }: Gathering, trials: Trials): Promise<void> {
  const { result, report } = await trials.on(
    await commitWith(change, change.commit, oldTests(change)),
    'candidate',
    'with the old tests',
  );
  const failing = failedTests(report?.tests ?? []);
  // What fails then is something else that the check asks for, such as coverage of the new code.
  const allPass = failing.length === 0 && testsThatRan(report?.tests ?? []).length > 0;
  if (result.passed || allPass) return void facts.push({ what: 'oldTestsPass' });
  const edited = change.tests.filter((difference) => !isAdded(difference));
  const files = pathsOf(edited.length > 0 ? edited : change.tests);
  const tests = failing.filter((test) => !isFileRow(test)).map(testLabel);
  const how = { edited: edited.length > 0, loads: tests.length > 0 || failing.length === 0 };
  concerns.push({ kind: 'old-tests-fail', what: 'oldTestsFail', check: result.name, files, tests, ...how });
}
