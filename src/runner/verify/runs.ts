import type { Check } from '../../policy/schema.ts';
import { Halt } from '../attempt/halt.ts';
import type { Environment } from '../setup/environment.ts';
import { type CheckRun, type CheckSubject, runCheck } from './checks.ts';
import type { Slot } from './queue.ts';

/** A run did not end within the limit that its waiter gave. */
export class Overran extends Error {}

/** In the order in which they get free slots. */
const purposes = ['deciding', 'base', 'evidence'] as const;

type Plan = {
  purpose: (typeof purposes)[number];
  /** On a tree that lacks the change, a failure is the usual answer. */
  mayFail?: boolean;
  /** Hears of a run that there is no reason to doubt, whether or not anyone waits for it. */
  onRun?(run: CheckRun): Promise<void>;
};

/** How the progress line names a run, and how long it may take from now, or from its start if that is later. */
export type Waiting = { phase: string; activity: string; limitMs?: number | undefined };

export type PlannedRun = ReturnType<ReturnType<typeof runPlanner>>;

const tickMs = 250;

/** Whether it failed as runs do that get too little of the processor or of memory. 124 is `timeout`'s, and 137 a kill. */
const looksStarved = ({ result: { exitCode, output, failing = [] } }: CheckRun): boolean =>
  [null, 124, 137].includes(exitCode) ||
  [output, ...failing.map(({ message }) => message)].some((text) =>
    /timed out|timeout (of|exceeded|error|expired)|timeout(error|exception|expired)|timeout >|deadline ?exceeded/i.test(
      text,
    ),
  );

/** Returns the function that plans a check's run in the runner's queue. Only the run last waited for is shown. */
export function runPlanner(environment: Environment) {
  const { resources } = environment;
  const { host, lane, log } = resources;
  let shown: unknown;

  return (check: Check, subject: CheckSubject, { purpose, mayFail, onRun }: Plan) => {
    const output = (chunk: Buffer) => shown === planned && host.output?.(chunk);
    const own = { ...environment, resources: { ...resources, host: { ...host, output } } };
    let limitMs: number | undefined;
    let hasOverrun = false;

    async function work(slot: Slot, isAlone = false) {
      const limit = new AbortController();
      let usedMs = 0;
      // Runs side by side share the time, so that none is cut off for having had company.
      const ticks = setInterval(() => {
        if (limitMs === undefined) return;
        usedMs += tickMs / slot.sharers();
        if (usedMs > limitMs) limit.abort();
      }, tickMs);
      try {
        const run = await runCheck(own, check, { ...subject, signal: AbortSignal.any([slot.signal, limit.signal]) });
        const isInDoubt = !isAlone && slot.wasCrowded() && !run.result.passed && (!mayFail || looksStarved(run));
        if (!isInDoubt) await onRun?.(run);
        return { run, isInDoubt };
      } catch (error) {
        hasOverrun = error instanceof Halt && limit.signal.aborted;
        throw hasOverrun ? new Overran() : error;
      } finally {
        clearInterval(ticks);
      }
    }
    const rank = purposes.indexOf(purpose);
    const first = lane.plan({ rank }, work);
    const again = lane.plan({ rank, isAlone: true }, (slot) => work(slot, true));

    const planned = {
      foresee: (): void => void (hasOverrun || first.foresee()),
      /** Says that it will be waited for. */
      want: (): void => void first.want(),
      drop: first.drop,
      /** A failure that the company of other runs may have caused stands only if the check fails alone too. */
      async wait(waiting: Waiting): Promise<CheckRun> {
        limitMs = waiting.limitMs;
        if (hasOverrun && limitMs !== undefined) throw new Overran();
        shown = planned;
        log.progress(waiting.phase, waiting.activity);
        const { run: crowded, isInDoubt } = await first.want();
        if (!isInDoubt) return crowded;
        log.progress(waiting.phase, `${waiting.activity}, again with no other run beside it`);
        const { run } = await again.want();
        const { failing } = crowded.result;
        return run.result.passed
          ? { ...run, result: { ...run.result, flaky: true, ...(failing && { failing }) } }
          : run;
      },
    };
    return planned;
  };
}
