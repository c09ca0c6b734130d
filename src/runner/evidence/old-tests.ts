import { parse } from 'node:path/posix';
import { isFileRow, testLabel } from '../../formats/junit.ts';
import { type Difference, type Entry, modes } from '../../git/objects.ts';
import { readable } from '../../git/raw-path.ts';
import { writeBlob } from '../../git/write.ts';
import type { CheckRun } from '../verify/checks.ts';
import { failedTests, testId } from '../verify/report.ts';
import { oldTestsTrial } from './foreseen.ts';
import { isBuildFile, isManifest } from './harness/callers.ts';
import { type Inquiry, openedBy, readsOf, runWith, type Tried, textsOf } from './inquiry.ts';
import { inLayoutOf, livesOn, pairsOf } from './layout.ts';
import { onlyLints, runOverwritten } from './opened.ts';
import { isAdded, isSource, isSupport, oldTests, type PartedChange, pathsOf } from './test-files.ts';
import { NoAnswer } from './trials.ts';

/** In a merge, `ancestors` are the conflicted tests as both sides inherited them, and `theirs` marks the base branch's. */
export type OldTests = PartedChange & { ancestors?: Entry[] | undefined; theirs?: boolean };

const mostTriedAlone = 8;
const failedIn = ({ report }: CheckRun) => failedTests(report?.tests ?? []);
const passesIn = ({ report }: CheckRun) =>
  report?.tests.filter((test) => test.status === 'passed' && !isFileRow(test)).length ?? 0;

/** It decides only whether a run is worth its time, never what is said. */
const tampering =
  /(\.(assert\w*|fail\w*|expect)|\b(assert|expect)(\.\w+){1,3})\s*=[^=]|(setattr|patch|mock|assign|Property)[.\w]{0,20}\(.{0,80}(assert|TestCase)|(process\.|_)exit\(0?\)/;

async function mayDisarm(change: PartedChange): Promise<boolean> {
  const code = [...change.tests, ...change.rest.filter(isAdded)].map(({ after }) => after);
  const texts = await textsOf(
    change,
    code.filter(({ path }) => isSource(path)),
  );
  return texts.some((text) => tampering.test(text));
}

/** Added tests are left out only where they may be what made the old ones pass. */
async function isWorthRunning({ setupRan }: Inquiry, change: PartedChange, tried: Tried): Promise<boolean> {
  if (change.tests.length === 0) return false;
  const files = pathsOf(change.tests);
  const isDirect = !change.tests.every(isAdded) || (await mayDisarm(change));
  if (isDirect && (setupRan || files.some(openedBy(tried.candidate)))) return true;
  const base = await tried.onBase();
  const opensTests = files.some(openedBy(tried.candidate)) || readsOf(base).some(change.isTest);
  return (isDirect && files.some(openedBy(base))) || (!base.result.passed && (setupRan || opensTests));
}

/** The old tests as the change lays them out, so that a linter accepts them if it accepts the new ones. */
export async function relaidTests(change: PartedChange): Promise<Entry[]> {
  const [entries, now] = [oldTests(change), change.tests.map(({ after }) => after)];
  const [olds, news] = await Promise.all([textsOf(change, entries), textsOf(change, now)]);
  const pairs = news.map(pairsOf);
  const heirOf = (old: Set<string>) => news[pairs.findIndex((one) => livesOn(old, [one]))];
  const relaid: Entry[] = [];
  for (const [n, entry] of entries.entries()) {
    const old = olds[n] ?? '';
    const own = news[now.findIndex(({ path }) => path === entry.path)];
    const text = old && inLayoutOf(entry.path, old, own || heirOf(pairsOf(old)) || old);
    relaid.push(text === old ? entry : { ...entry, id: await writeBlob(change.gitDir, Buffer.from(text, 'latin1')) });
  }
  return relaid;
}

/**
 * A build file that lists a new test fails for want of it. So that test stays beside the `old` ones, or, where it may
 * have replaced one, the build file goes back too.
 */
async function asListed(change: PartedChange, old: Entry[]): Promise<Entry[]> {
  const builds = change.rest.filter(({ after }) => isBuildFile(after.path) || isManifest(after.path));
  const texts = await textsOf(
    change,
    builds.map(({ after }) => after),
  );
  const added = change.tests.filter(isAdded).map(({ after }) => after.path);
  const lists = (text: string, path: string) => text.includes(parse(path).name);
  const listed = added.filter((path) => texts.some((text) => lists(text, path)));
  if (change.tests.some(({ after }) => after.mode === modes.absent)) {
    const listing = builds.filter((_, n) => listed.some((path) => lists(texts[n] ?? '', path)));
    return [...old, ...listing.map(({ before }) => before)];
  }
  return (await mayDisarm(change)) ? old : old.filter(({ path }) => !listed.includes(path));
}

/** Whether the old tests pass once copies of the new ones stand beside them, as under a threshold for coverage. */
async function passBesideNew(change: PartedChange, tried: Tried, old: Entry[], failed: CheckRun): Promise<boolean> {
  if (!(await tried.onBase()).result.passed || (await mayDisarm(change))) return false;
  const copies = change.tests
    .filter((one) => !isAdded(one) && one.after.mode !== modes.absent && !isSupport(one.after.path))
    .map(({ after }) => ({ ...after, path: after.path.replace(/([^/.]+)([^/]*)$/, '$1_$1$2') }));
  const kept = old.filter(({ mode }) => mode !== modes.absent);
  const run = await runWith(change, tried, [...kept, ...copies], 'with the old tests beside the new');
  return run.result.passed && readsOf(failed).filter(change.isTest).every(openedBy(run));
}

/**
 * A check fails with the old tests, though its report is clean. Returns a file that makes it fail and of which the
 * report knows nothing. With none, the check asks for something else too, such as coverage.
 */
async function unreported(change: PartedChange, tried: Tried): Promise<Difference | undefined> {
  if (change.tests.length > mostTriedAlone)
    throw new NoAnswer('it fails with them outside its report, over many files');
  const isUnmoved = (run: CheckRun) => passesIn(run) === passesIn(tried.candidate);
  const restored: Entry[] = [];
  for (const difference of change.tests) {
    const path = readable(difference.before.path);
    const run = await runWith(change, tried, [...restored, difference.before], 'with one old test file');
    if (run.result.passed) restored.push(difference.before);
    if (run.result.passed || !isUnmoved(run)) continue;
    const isWhole = isAdded(difference) || isSupport(path);
    if (isWhole || isUnmoved(await runOverwritten(change, tried, [path], ''))) return difference;
  }
  return undefined;
}

/** Whether a merge's tests fail only as their ancestors do, which the other side has outdated. */
async function areOutdated(change: OldTests, tried: Tried, failed: CheckRun): Promise<boolean> {
  const run = await runWith(change, tried, change.ancestors ?? [], 'with the tests that both branches began with');
  const known = new Set(failedIn(run).map(testId));
  return !run.result.passed && failedIn(failed).every((test) => known.has(testId(test)));
}

/** Runs a check on the candidate with the old test files. `excused` is a failure that no old test caused. */
export async function runOldTests(inquiry: Inquiry, change: OldTests, tried: Tried) {
  if (!(await isWorthRunning(inquiry, change, tried))) return 'needless';
  const trial = await oldTestsTrial(change);
  let run = await tried.on(...trial);
  if (run.result.passed) return 'passed';
  if (await areOutdated(change, tried, run)) return 'excused';
  const edited = change.tests.filter((difference) => !isAdded(difference));
  let blamed = edited.length > 0 ? edited : change.tests;
  if (failedIn(run).length === 0) {
    // These are the check's first tests.
    if (edited.length === 0 && !readsOf(run).some(change.isTest) && passesIn(run) === 0) return 'needless';
    const relaid = await asListed(change, await relaidTests(change));
    run = await runWith(change, tried, relaid, 'with the old tests in the new layout');
    if (run.result.passed) return 'excused';
    if (failedIn(run).length === 0 && (await passBesideNew(change, tried, relaid, run))) return 'excused';
  }
  const failing = failedIn(run);
  if (failing.length === 0 && passesIn(run) > 0) {
    const cause = await unreported(change, tried);
    if (!cause) return 'excused';
    blamed = [cause];
  } else if (failing.length === 0) {
    const present = change.tests.filter(({ after }) => after.mode !== modes.absent);
    const files = pathsOf(present).filter(openedBy(tried.candidate));
    const others: Tried[] = [];
    for (const other of inquiry.checks.filter(({ candidate }) => files.every(openedBy(candidate))))
      if ((await other.on(...trial)).result.passed) others.push(other);
    if (await onlyLints(change, tried, others, files)) return 'lints';
  }
  const tests = failing.filter((test) => !isFileRow(test)).map(testLabel);
  const how = change.theirs ? 'theirs' : blamed.every(isAdded) ? 'added' : 'edited';
  const seen = {
    check: tried.check.name,
    files: pathsOf(blamed),
    tests,
    loads: tests.length > 0 || failing.length === 0,
  };
  inquiry.concerns.push({ kind: 'old-tests-fail', what: 'oldTestsFail', how, ...seen });
  return 'failed';
}
