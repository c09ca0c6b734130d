import { type Check, checkNamed } from '../../policy/schema.ts';
import type { Change } from '../../unit/manifest.ts';
import { foreseenRuns } from '../evidence/foreseen.ts';
import { partChange } from '../evidence/test-files.ts';
import type { Setup } from '../setup/setup.ts';
import type { Checker } from '../verify/checker.ts';

/** Evidence asks for each run in its turn, and then meets the same error. */
const leaveToEvidence = () => {};

const checksForEvidence = ({ rules }: Checker): Check[] =>
  rules.profile.proof === 'off'
    ? []
    : rules.profile.verify.map((name) => checkNamed(rules, name)).filter(({ required }) => required);

/** Queues the base's runs that are not in the cache. Those of a check that may turn out not to apply come last. */
export async function foreseeBase(checker: Checker): Promise<void> {
  if ((await checker.setups.onBase()).failure) return;
  const { rules, base } = checker;
  const drawing = rules.profile.verify.map((name) => checkNamed(rules, name)).filter(({ pictures }) => pictures);
  const checks = [...checksForEvidence(checker), ...(base.merging ? [] : drawing)].sort(
    (a, b) => Number(Boolean(a.when)) - Number(Boolean(b.when)),
  );
  for (const check of checks) await checker.foreseeOnBase(check).catch(leaveToEvidence);
}

/** Queues the runs that evidence needs for `change` whatever their results, except those that need a setup of their own. */
export const foreseeEvidence = (checker: Checker, change: Change, setup: Setup): Promise<void> =>
  queueRuns(checker, change.commit, setup).catch(leaveToEvidence);

async function queueRuns(checker: Checker, candidate: string, setup: Setup): Promise<void> {
  const { rules, base, head, setups } = checker;
  const checks = checksForEvidence(checker);
  if (checks.length === 0) return;
  const change = await partChange(base.gitDir, rules, base.commit, candidate);
  if (change.tests.length + change.rest.length === 0) return;
  const skipped = await checker.skipped({ ...rules.profile, since: head }, candidate);
  const sides = {
    base: { commit: base.commit, setup: await setups.onBase() },
    candidate: { commit: candidate, setup },
  };
  // With nothing but tests in the change, the old tests make the base again.
  const trials = change.rest.length > 0 ? await foreseenRuns(change, Boolean(base.merging)) : [];
  for (const check of checks.filter(({ name }) => !skipped.some((result) => result.name === name))) {
    const { reads } = (!sides.base.setup.failure && (await checker.foreseeOnBase(check))) || {};
    // A check that opened no test on the base is unlikely to be tried with other tests.
    if (Array.isArray(reads) && !reads.some(change.isTest)) continue;
    for (const [commit, near] of trials) {
      const side = sides[near];
      if (await setups.serves(side.setup, commit, side.commit))
        checker.trial(check, commit, side.setup, near === 'base').foresee();
    }
  }
}
