import { messageOf } from '../../formats/text.ts';
import { type FoundEvidence, gates, type Question } from '../../messages/unit/concerns.ts';
import { checkNamed } from '../../policy/schema.ts';
import { isShortage } from '../../process/shortage.ts';
import type { Change, CheckResult } from '../../unit/manifest.ts';
import { type AttemptEnding, Halt } from '../attempt/halt.ts';
import type { Resources } from '../attempt/resources.ts';
import type { Setup } from '../setup/setup.ts';
import type { Checker } from '../verify/checker.ts';
import { sidesOf } from './conflicts.ts';
import { judgeHarness } from './harness/changes.ts';
import type { Inquiry, Tried } from './inquiry.ts';
import { runOldTests } from './old-tests.ts';
import { findStopped, findUnopened, unwatched } from './opened.ts';
import { type Proof, prove } from './proof.ts';
import { compareReports } from './reports.ts';
import { lostRustTests } from './rust-tests.ts';
import { partChange } from './test-files.ts';
import { NoAnswer, trialsOf } from './trials.ts';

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
  const found: FoundEvidence = { concerns: [], facts: [], failsWithout: null };
  const { concerns, facts } = found;
  async function answered<Result>(question: Question, find: () => Promise<Result>): Promise<Result | undefined> {
    try {
      return await find();
    } catch (error) {
      host.signal.throwIfAborted();
      host.interrupt.throwIfAborted();
      if (!(error instanceof Halt) && isShortage(error)) throw error;
      const reason = reasonOf(limit.signal, error);
      const isSaid = concerns.some((concern) => concern.what === 'notGathered' && concern.reason === reason);
      if (!isSaid) concerns.push({ kind: 'not-gathered', what: 'notGathered', question, reason });
      return undefined;
    }
  }
  const required = rules.profile.verify.map((name) => checkNamed(rules, name)).filter((check) => check.required);
  const change = await answered({ what: 'change' }, () =>
    partChange(base.gitDir, rules, base.commit, passed.change.commit),
  );
  const conflicts = base.merging?.conflicts;
  if (!change || change.tests.length + change.rest.length + (conflicts?.length ?? 0) === 0) return found;

  const checks: Tried[] = [];
  const ran = required.filter((check) => !passed.checks.some(({ name, skipped }) => skipped && name === check.name));
  for (const check of ran) {
    const trials = trialsOf(checker, check, { ...passed, commit: change.commit });
    const candidate = await answered({ what: 'sameTests', check: check.name }, trials.onCandidate);
    if (candidate) checks.push({ ...trials, candidate });
    if (candidate && 'unknown' in candidate.reads) concerns.push(unwatched(check.name, candidate.reads.unknown));
  }
  const setupRan = passed.setup.result !== (await checker.setups.onBase()).result;
  const inquiry: Inquiry = { change, checks, setupRan, concerns, facts };
  const sides = (conflicts && (await answered({ what: 'change' }, () => sidesOf(inquiry, rules, conflicts)))) ?? [
    change,
  ];

  const proofs: Proof[] = [];
  const oldRuns = new Set<string | undefined>();
  for (const tried of checks) {
    const ask = <Result>(what: 'sameTests' | 'oldTests' | 'proof', find: () => Promise<Result>) =>
      answered({ what, check: tried.check.name }, find);
    const reported = tried.check.report ? await ask('sameTests', () => compareReports(inquiry, tried)) : undefined;
    const outcomes = [];
    for (const side of sides) outcomes.push(await ask('oldTests', () => runOldTests(inquiry, side, tried)));
    for (const outcome of outcomes) oldRuns.add(outcome);
    // What a merge brings was proved on its own branch, and a linter proves nothing.
    const proof =
      !conflicts && !outcomes.includes('lints') && (await ask('proof', () => prove(inquiry, tried, reported)));
    // Of two that are as strong, that of a check with a report is surely about tests.
    if (proof) proofs.splice(reported ? 0 : proofs.length, 0, proof);
  }
  for (const tried of checks) {
    await answered({ what: 'stopped', check: tried.check.name }, () => findStopped(inquiry, tried));
    await answered({ what: 'harness' }, () => judgeHarness(change, rules, tried, concerns));
  }
  if (!conflicts && !ran.some(({ report }) => report)) {
    const tests = await answered({ what: 'change' }, () => lostRustTests(base.gitDir, base.commit, change.commit));
    if (tests?.length) concerns.push({ kind: 'tests-missing', what: 'removed', tests });
  }
  if (checks.length === ran.length) await answered({ what: 'covered' }, () => findUnopened(inquiry));
  oldRuns.delete('needless');
  if (oldRuns.size === 1 && oldRuns.has('passed')) facts.push({ what: 'oldTestsPass' });
  return concluded(found, proofs);
}

/** Adds the strongest proof. Good news is kept only beside one, and only if no concern undermines it. */
function concluded({ concerns, facts }: FoundEvidence, proofs: Proof[]): FoundEvidence {
  const failures = concerns.flatMap((concern) => (concern.what === 'oldTestsFail' ? concern.how : []));
  const ranked = [true, null, false].flatMap((value) => proofs.filter(({ failsWithout }) => failsWithout === value));
  // Tests that make the old ones pass may have disarmed their own assertions too.
  const proof = failures.includes('added')
    ? undefined
    : (ranked.find(({ fact }) => fact.what === 'testsFail') ?? ranked[0]);
  const isDoubted = concerns.some(({ kind }) => kind === 'old-tests-fail');
  const unopened = facts.filter(({ what }) => what === 'unopened');
  const good = facts.filter(
    (fact) => (fact.what === 'sameTests' && fact.mended.length > 0) || (proof && fact.what !== 'unopened'),
  );
  const said = [...unopened, ...(isDoubted || concerns.some(({ kind }) => kind === 'tests-missing') ? [] : good)];
  if (proof) said.unshift(isDoubted && proof.failsWithout ? { what: 'asEdited', fact: proof.fact } : proof.fact);
  return { concerns, facts: said, failsWithout: proof?.failsWithout ?? null };
}

/** How an attempt under `proof: require` ends, if a concern gates it. */
export function concernsFailure({ concerns }: FoundEvidence): AttemptEnding | null {
  if (!concerns.some(gates)) return null;
  const cause = 'The checks passed, but `proof: require` allows no concern.';
  const remedy = 'If the task needs that, ask a profile with `proof: report`.';
  return { outcome: 'verify-failed', failure: { cause, output: '', remedy } };
}

/** Continues "because". */
export function reasonOf(signal: AbortSignal, error: unknown): string {
  if (signal.aborted) return 'the time of `budget.minutes` ran out';
  if (error instanceof NoAnswer) return error.message;
  return error instanceof Halt ? 'setup failed there' : `the host met a fault (${messageOf(error).slice(0, 200)})`;
}
