import { digestOf } from '../formats/json.ts';
import { type Action, isAlwaysAdmitted, needsKey, type Receipt } from '../unit/gate/action.ts';
import { admit, needsApproval, type Situation } from '../unit/gate/admit.ts';
import { type Intent, type LedgerEvent, type RefusalCode, subjectOf } from '../unit/gate/ledger.ts';

/** What the outside world shows for an action: nothing yet, its receipt, or something else in its place. */
export type ReadBack = { found: 'nothing' } | { found: 'receipt' | 'other'; receipt: Receipt };

/** A final no from the outside world. A passing fault is thrown instead, which leaves the intent pending. */
export type EffectFailure = { code: string; reason: string };

/** The write's own reply, where that is proof enough to stand for reading it back. */
export type Confirmed = { receipt: Receipt };

export type EffectHost = {
  /** As it stands after everything recorded so far. */
  situation(): Situation;
  /** Resolves once the event is durable. */
  record(event: LedgerEvent): Promise<void>;
  perform(action: Action): Promise<EffectFailure | Confirmed | undefined>;
  observe(action: Action): Promise<ReadBack>;
  /** Set if performing it can neither repeat nor overwrite anything, so that a first try need not look before. */
  conditional?: boolean;
  /** Asked just before an action that needs a person's approval. Without it, none is given. */
  approved?(action: Action): Promise<boolean>;
};

export type EffectResult =
  | { result: 'done'; receipt: Receipt; replayed: boolean }
  | { result: 'refused'; code: RefusalCode; reason: string }
  | ({ result: 'failed' } & EffectFailure)
  /** The intent stays pending until `settleIntent` finds it approved. */
  | { result: 'unapproved' }
  | { result: 'stale' }
  | { result: 'conflict' };

/** Gate, durable intent, act, get the receipt. Running it again after a crash at any point is harmless. */
export async function runEffect(
  proposal: { id: string; kind: string; args: unknown } & Record<string, unknown>,
  host: EffectHost,
): Promise<EffectResult> {
  const situation = host.situation();
  const actor = situation.actor.type;
  const about = { actor, id: proposal.id, kind: proposal.kind.slice(0, 100), subject: subjectOf(proposal.args) };
  const verdict = admit(proposal, situation);
  if (verdict.verdict === 'refuse') {
    const { code, reason } = verdict;
    await host.record({ type: 'refused', ...about, code, reason: reason.slice(0, 2000) });
    return { result: 'refused', code, reason };
  }
  const { action } = verdict;
  if (verdict.verdict === 'conflict') return conflict(host, action, verdict.observed);

  if (!needsKey(action.risk) && !needsApproval(action, situation.actor)) {
    const outcome = await host.perform(action);
    const failure = outcome && 'code' in outcome ? outcome : undefined;
    await host.record({ type: 'executed', ...about, error: failure?.reason ?? null });
    return failure ? { result: 'failed', ...failure } : { result: 'done', receipt: {}, replayed: false };
  }
  if (verdict.verdict === 'replay' && !needsApproval(action, situation.actor)) {
    const result = await confirmReceipt(action, host);
    if (result.result === 'done' && actor === 'agent') await host.record({ type: 'replayed', ...about });
    return result;
  }
  const intent = { actor, action, environment: situation.environment };
  const isFirstTry = !situation.ledger.background.has(action.key ?? '');
  await host.record({ type: 'intent', ...intent });
  return settleIntent(intent, host, isFirstTry);
}

/** Finishes a recorded intent: adopts the effect if it happened, and performs it if it did not. */
export async function settleIntent(
  { action, environment }: Intent,
  host: EffectHost,
  isFirstTry = false,
): Promise<EffectResult> {
  const { actor, ledger } = host.situation();
  const { id } = action;
  const isApproved = async () => !needsApproval(action, actor) || (await host.approved?.(action)) === true;
  const accept = async (receipt: Receipt, adopted: boolean, replayed = false): Promise<EffectResult> => {
    await host.record({ type: 'receipt', id, receipt, adopted });
    return { result: 'done', receipt, replayed };
  };

  if (!isAlwaysAdmitted(action) && ledger.done.has(action.key ?? '')) {
    if (!(await isApproved())) return { result: 'unapproved' };
    const result = await confirmReceipt(action, host);
    return result.result === 'done' ? accept(result.receipt, true, true) : result;
  }

  const before: ReadBack = isFirstTry && host.conditional ? { found: 'nothing' } : await host.observe(action);
  if (before.found === 'receipt') return accept(before.receipt, true);
  if (before.found === 'other') return conflict(host, action, before.receipt);
  const now = host.situation();
  const late = action.deadline !== undefined && now.nowMs >= Date.parse(action.deadline);
  if (late || (!isAlwaysAdmitted(action) && digestOf(environment) !== digestOf(now.environment))) {
    const reason = late ? 'Its deadline has passed.' : 'What it was based on has changed.';
    await host.record({ type: 'intent-dropped', id, reason });
    return { result: 'stale' };
  }
  if (!(await isApproved())) return { result: 'unapproved' };

  const outcome = await host.perform(action);
  if (outcome && 'receipt' in outcome) return accept(outcome.receipt, false);
  const failure = outcome;
  // A read that waited for a person leaves nothing to read back.
  if (!needsKey(action.risk) && !failure) return accept({}, false);
  const after = await host.observe(action);
  if (after.found === 'receipt') return accept(after.receipt, false);
  if (after.found === 'other') return conflict(host, action, after.receipt);
  if (!failure) throw new ReceiptMissing(`The effect ${action.key} was performed, but its receipt is not visible yet.`);
  await host.record({ type: 'intent-failed', id, ...failure });
  return { result: 'failed', ...failure };
}

/** Checks that a recorded receipt still stands outside, which outranks the local copy. Writes nothing if it does. */
export async function confirmReceipt(action: Action, host: EffectHost): Promise<EffectResult> {
  const recorded = host.situation().ledger.done.get(action.key ?? '');
  if (recorded && isAlwaysAdmitted(action)) return { result: 'done', receipt: recorded.receipt, replayed: true };
  const seen = await host.observe(action);
  if (seen.found === 'nothing') return conflict(host, action, { vanished: true });
  const stands = seen.found === 'receipt' && digestOf(seen.receipt) === digestOf(recorded?.receipt ?? null);
  return stands ? { result: 'done', receipt: seen.receipt, replayed: true } : conflict(host, action, seen.receipt);
}

export class ReceiptMissing extends Error {}

async function conflict(host: EffectHost, action: Action, observed: Receipt): Promise<EffectResult> {
  await host.record({ type: 'conflict', action, observed });
  return { result: 'conflict' };
}
