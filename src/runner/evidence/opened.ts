import { basename } from 'node:path/posix';
import { type Difference, listEntries, modes } from '../../git/objects.ts';
import { readable } from '../../git/raw-path.ts';
import { listFiles } from '../../git/read.ts';
import { writeBlob } from '../../git/write.ts';
import { type Inquiry, openedBy, readsOf, runWith, type Tried, textsOf } from './inquiry.ts';
import { livesOn, pairsOf } from './layout.ts';
import { casesAmong, isSource, type PartedChange, pathsOf, writtenTests } from './test-files.ts';
import { NoAnswer } from './trials.ts';

/** Runs a check on the candidate with `text` in each of `paths`. */
export async function runOverwritten(change: PartedChange, tried: Tried, paths: string[], text: string) {
  const [id, chosen] = [await writeBlob(change.gitDir, text), new Set(paths)];
  const files = (await listEntries(change.gitDir, change.commit)).filter(({ path }) => chosen.has(readable(path)));
  const entries = files.map((entry) => ({ ...entry, id }));
  return runWith(change, tried, entries, 'to see what it depends on');
}

/** Whether a check that did not open `paths` depends on them all the same, through a cache or what setup compiled. */
async function dependsOn(change: PartedChange, tried: Tried, paths: string[]): Promise<boolean> {
  try {
    const run = await runOverwritten(change, tried, paths, ') This is valid in no language. (\n');
    return !run.result.passed || paths.every(openedBy(run));
  } catch (error) {
    if (error instanceof NoAnswer) return true;
    throw error;
  }
}

/** Whether `tried` only lints `files`: one of `others` opens them and needs the source, while it passes without. */
export async function onlyLints(change: PartedChange, tried: Tried, others: Tried[], files: string[]) {
  const tester = others.find((one) => one !== tried && files.every(openedBy(one.candidate)));
  const tests = readsOf(tried.candidate).filter(change.isTest);
  if (!tester || files.length === 0 || tests.length === 0) return false;
  const isCalled = (path: string) => [tried, tester].some(({ check }) => check.run.includes(basename(path)));
  const source = readsOf(tester.candidate).filter((path) => isSource(path) && !change.isTest(path) && !isCalled(path));
  const emptied = await runOverwritten(change, tried, source, '');
  if (!emptied.result.passed || !tests.every(openedBy(emptied))) return false;
  return !(await runOverwritten(change, tester, source, '')).result.passed;
}

/** Says which files of tests a check opened on the base and no longer opens, wherever their tests went. */
export async function findStopped({ change, checks, concerns }: Inquiry, tried: Tried): Promise<void> {
  const { name: check } = tried.check;
  // A report with no test in it has said as much.
  if (tried.candidate.report?.tests.length === 0) return;
  const isOpened = openedBy(tried.candidate);
  if ((await listFiles(change.gitDir, change.base)).filter(change.isTest).every(isOpened)) return;
  const base = await tried.onBase();
  if ('unknown' in base.reads) return void concerns.push(unwatched(check, base.reads.unknown));
  const unopened = casesAmong(base.reads.filter(change.isTest)).filter((path) => !isOpened(path));
  if (unopened.length === 0) return;
  const isPresent = ({ after }: Difference) => after.mode !== modes.absent;
  const texts = await textsOf(
    change,
    change.tests.map((one) => (isPresent(one) ? one.after : one.before)),
  );
  const pairsAt = new Map(pathsOf(change.tests).map((path, n) => [path, pairsOf(texts[n] ?? '')]));
  const heirs = pathsOf(change.tests.filter(isPresent));
  const deleted: string[] = [];
  const idle = new Map<string, string[]>();
  for (const path of unopened) {
    // A test may go to another check. One that opened it before too, as a linter does, has not taken it over.
    const takers = [isOpened];
    for (const other of checks) if (!openedBy(await other.onBase())(path)) takers.push(openedBy(other.candidate));
    const isTaken = (file: string) => takers.some((opens) => opens(file));
    const old = pairsAt.get(path);
    if (!old || heirs.includes(path)) {
      if (!isTaken(path)) idle.set(path, [path]);
      continue;
    }
    const holdIt = (files: string[]) =>
      livesOn(
        old,
        files.flatMap((file) => pairsAt.get(file) ?? []),
      );
    if (holdIt(heirs.filter(isTaken))) continue;
    const moved = heirs.filter((file) => holdIt([file]));
    if (moved.length > 0) idle.set(path, moved);
    else deleted.push(path);
  }
  const isSaid = concerns.some(
    (one) => one.what === 'gone' || (one.what === 'deleted' && one.files.join() === deleted.join()),
  );
  if (deleted.length > 0 && !isSaid) concerns.push({ kind: 'tests-missing', what: 'deleted', check, files: deleted });
  const now = [...idle.values()].flat();
  if (now.length === 0 || (await dependsOn(change, tried, now)) || (await onlyLints(change, tried, checks, now)))
    return;
  concerns.push({ kind: 'tests-missing', what: 'stopped', check, files: [...idle.keys()] });
}

export const unwatched = (check: string, reason: string) =>
  ({ kind: 'not-gathered', what: 'notGathered', question: { what: 'reads', check }, reason }) as const;

/** Names the change's source files and tests that no check opened. */
export async function findUnopened({ change, checks, setupRan, concerns, facts }: Inquiry): Promise<void> {
  const opens = checks.map(({ candidate }) => openedBy(candidate));
  const isUnopened = (path: string) => opens.length > 0 && !opens.some((isOpened) => isOpened(path));
  const tests = casesAmong(pathsOf(writtenTests(change)).filter(change.isTest)).filter(isUnopened);
  if (tests.length > 0) facts.push({ what: 'unopened', of: 'test', files: tests, setupRan });
  const source = pathsOf(change.rest.filter(({ after }) => after.mode.startsWith('100'))).filter(isSource);
  const files = source.filter(isUnopened);
  if (files.length === 0) return;
  if (files.length < source.length) return void facts.push({ what: 'unopened', of: 'source', files, setupRan });
  for (const tried of setupRan ? checks : []) if (await dependsOn(change, tried, files)) return;
  concerns.push({ kind: 'not-covered', what: 'notCovered', files });
}
