import { testLabel } from '../../formats/junit.ts';
import { uncoloured } from '../../messages/markdown/defuse.ts';
import { namedTests } from '../../messages/unit/concerns.ts';
import type { Check, Profile } from '../../policy/schema.ts';
import { shellQuote } from '../../sandbox/quote.ts';
import { blocks, type CheckResult } from '../../unit/manifest.ts';
import type { Failure } from '../attempt/halt.ts';
import { openPlace, runScript } from '../attempt/place.ts';
import type { Environment } from '../setup/environment.ts';
import type { Setup } from '../setup/setup.ts';
import { type Observed, observe } from './observe.ts';
import { type TakenPictures, takePictures } from './pictures.ts';
import { failedTests, readReport, type TestReport } from './report.ts';
import { findWritten } from './written.ts';

export type CheckSubject = Pick<Profile, 'network'> & {
  commit: string;
  setup: Setup;
  /** The host folder with a review's or an answer's result, which the checks see read-only. */
  out?: string;
  /** Ends the check before the time limit does. */
  signal?: AbortSignal | undefined;
};

/** Of a check's last try. `report` is null for a check that has none. Plain JSON, since a base's run is cached. */
export type CheckRun = { result: CheckResult; report: TestReport | null; pictures?: TakenPictures } & Observed;

const mostFailing = 10;

/** The sandbox looks for `dir` itself, since setup or `before` may make that folder, and links resolve differently there. */
function scriptOf({ run, dir }: Check): string {
  if (dir === undefined) return run;
  const folder = shellQuote(`./${dir}`);
  const refuse = (flaw: string) =>
    `printf '%s\\n' ${shellQuote(`The check's folder ${dir} ${flaw}. Restore it, or correct \`dir\` in the policy.`)}; exit 1`;
  const cases = [
    `"$(pwd -P)"/*) cd -P ${folder}`,
    `/) ${refuse('does not exist in this commit')}`,
    `*) ${refuse('is a link that leads out of the repository')}`,
  ];
  // On one line, so that the shell's errors keep the script's own line numbers.
  return `case "$(cd -P ${folder} 2>/dev/null && pwd -P)/" in ${cases.join(';; ')};; esac; ${run}`;
}

/** Each try gets a clone and a sandbox of its own, so it sees exactly `commit` and setup's result. */
async function tryCheck(environment: Environment, check: Check, { network, commit, setup, out, signal }: CheckSubject) {
  const place = await openPlace(environment, { commit }, setup.result);
  const around = {
    mounts: place.mounts('write'),
    network,
    signal,
    out: out ? { source: out, writable: false } : undefined,
  };
  try {
    const startedAt = Date.now();
    const ran = await observe(place.workspace, environment.resources.host.signal, (prologue) =>
      runScript(environment, `the check ${check.name}`, prologue + scriptOf(check), around),
    );
    const { dir } = place.workspace;
    const written = (glob: string) => findWritten(dir, glob, startedAt, check.dir);
    const report = check.report ? await readReport(await written(check.report)) : null;
    const pictures = check.pictures
      ? await takePictures(
          dir,
          await written(check.pictures),
          ran.rewritten,
          environment.resources.folder.next('pictures'),
        )
      : undefined;
    // A picture is the check's declared output, and no agent can be asked to draw the same bytes.
    const rewritten = ran.rewritten.filter(({ path }) => !pictures?.stale.includes(path));
    return { ...ran, rewritten, report, pictures };
  } finally {
    place.discard();
  }
}

const plainResult = ({ name, run, dir, required }: Check) => ({
  name,
  command: run,
  ...(dir && { dir }),
  failsOnBase: null,
  ...(!required && { required }),
});

/** For a check that did not get to its end. */
export const unfinishedCheck = (check: Check, { cause, output }: Failure): CheckResult => ({
  ...plainResult(check),
  passed: false,
  exitCode: null,
  durationMs: 0,
  output: `${output}\n${cause}`.trimStart(),
});

/** For a check that does not apply to the change. */
export const skippedCheck = (check: Check): CheckResult => ({
  ...plainResult(check),
  passed: false,
  skipped: true,
  exitCode: null,
  durationMs: 0,
  output: '',
});

/** Tries a check until it passes or its retries are used up. */
export async function runCheck(environment: Environment, check: Check, subject: CheckSubject): Promise<CheckRun> {
  let last = await tryCheck(environment, check, subject);
  let failure = last.exitCode === 0 ? undefined : last;
  for (let retry = 0; last.exitCode !== 0 && retry < check.retries; retry++) {
    last = await tryCheck(environment, check, subject);
    if (last.exitCode !== 0) failure = last;
  }
  const { exitCode, durationMs, output, report, reads, rewritten, pictures } = last;
  const tests = report?.tests ?? [];
  const count = (status: string) => tests.filter((test) => test.status === status).length;
  const failing = failedTests(failure?.report?.tests ?? [])
    .slice(0, mostFailing)
    .map((test) => ({ name: testLabel(test), message: uncoloured(test.message) }));
  const result: CheckResult = {
    ...plainResult(check),
    passed: exitCode === 0,
    ...{ exitCode, durationMs, output },
    ...(exitCode === 0 && failure && { flaky: true }),
    ...(tests.length > 0 && {
      tests: { passed: count('passed'), failed: failedTests(tests).length, skipped: count('skipped') },
    }),
    ...(failing.length > 0 && { failing }),
  };
  return { result, report, reads, rewritten, ...(pictures && { pictures }) };
}

/** Null if no required check failed. */
export function checksFailure(checks: readonly CheckResult[]): Failure | null {
  const failed = checks.filter(blocks);
  const [first] = failed;
  if (!first) return null;
  const names = new Intl.ListFormat('en').format(failed.map(({ name }) => name));
  const tests = failed.flatMap(({ failing = [] }) => failing.map(({ name }) => name));
  const count = failed.reduce((total, check) => total + (check.tests?.failed ?? 0), 0);
  const stopped = failed.filter(({ exitCode }) => exitCode === null).map(({ output }) => output.split('\n').at(-1));
  const cause = [
    ...(count > 0 ? [`${namedTests(tests, ['fails', 'fail'], count)}.`] : []),
    `The ${failed.length > 1 ? 'checks' : 'check'} ${names} failed.`,
    ...new Set(stopped),
  ];
  return { cause: cause.join(' '), output: first.output };
}
