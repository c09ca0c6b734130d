import { diffEntries } from '../../git/objects.ts';
import { duration } from '../../messages/format.ts';
import type { Check } from '../../policy/schema.ts';
import type { CheckResult } from '../../unit/manifest.ts';
import type { Setup } from '../setup/setup.ts';
import type { Checker } from '../verify/checker.ts';
import type { CheckRun } from '../verify/checks.ts';
import { Overran } from '../verify/runs.ts';

/** A run that evidence needs gave no answer. The message continues "because". */
export class NoAnswer extends Error {}
export class SetupFailed extends NoAnswer {}

export type Trials = ReturnType<typeof trialsOf>;

/** Runs of one check that has passed on `candidate`, on other trees. Each tree is run once. */
export function trialsOf(
  checker: Checker,
  check: Check,
  candidate: { commit: string; setup: Setup; checks: CheckResult[] },
) {
  const { base, setups } = checker;
  const tookMs = candidate.checks.find(({ name }) => name === check.name)?.durationMs ?? 0;
  // Without the change a test may well hang, which must not hold the reviewer up for the whole budget.
  const limitMs = (60_000 + 3 * tookMs) * (check.retries + 1);
  const isSame = async (one: string, other: string) => (await diffEntries(base.gitDir, one, other)).length === 0;

  async function answer(setup: Setup, run: () => Promise<CheckRun>): Promise<CheckRun> {
    if (setup.failure) throw new SetupFailed('setup failed there');
    const ran = await run().catch((error) => {
      if (error instanceof Overran) throw new NoAnswer(`it did not end within ${duration(limitMs)}`);
      throw error;
    });
    if (ran.result.exitCode === null) throw new NoAnswer('it was stopped at a bound of the sandbox');
    if (ran.report?.flaw) throw new NoAnswer(`its report ${ran.report.flaw}`);
    return ran;
  }

  const onBase = async (): Promise<CheckRun> => answer(await setups.onBase(), () => checker.runOnBase(check, limitMs));

  /** `near` is the side whose source `commit` has. */
  async function on(commit: string, near: 'base' | 'candidate', activity: string): Promise<CheckRun> {
    if (await isSame(commit, base.commit)) return onBase();
    const from = near === 'base' ? { commit: base.commit, setup: await setups.onBase() } : candidate;
    const setup = await setups.onChange(from.setup, commit, from.commit);
    const waiting = { phase: 'evidence', activity: `${check.name}, ${activity}`, limitMs };
    return answer(setup, () => checker.trial(check, commit, setup, near === 'base').wait(waiting));
  }

  /** A governed agent's check may have run in an earlier attempt, of which only the result is kept. */
  async function onCandidate(): Promise<CheckRun> {
    const kept = checker.lastRun(check.name);
    if (kept && (await isSame(kept.commit, candidate.commit))) return kept.run;
    return on(candidate.commit, 'candidate', 'to see what it runs');
  }

  return { check, onBase, on, onCandidate };
}
