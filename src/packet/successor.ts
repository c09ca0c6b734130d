import { forkRefusal, workRefusal } from '../approval/requesters.ts';
import { NotYet } from '../formats/errors.ts';
import { replies } from '../messages/replies/replies.ts';
import type { Rules } from '../policy/rules.ts';
import { canMerge, changesFiles } from '../policy/schema.ts';
import { fetchChange, type LoadedUnit, packetOf } from '../services/loaded-unit.ts';
import { type Refusal, rulesAt } from '../services/policy.ts';
import type { Repository } from '../services/repository.ts';
import { baseBranchOf } from '../targets/base-branch.ts';
import { type Cause, personOf } from '../unit/cause.ts';
import { type Observation, refreshTarget } from '../unit/decide/next.ts';
import { conversationAfter, lastChange, type Said } from '../unit/decide/previous.ts';
import type { RefreshFailure } from '../unit/events.ts';
import { comparedWith } from '../unit/fold/successors.ts';
import { blocks } from '../unit/manifest.ts';
import { agentAccount, failingJobsOf, type Packet } from '../unit/packet.ts';
import { bottomRank, isStacked, leftOut, placeOf } from '../unit/stack.ts';
import { barredFrom, hasRefusedSecret, pendingFeedback, type Unit, wouldBar } from '../unit/state.ts';
import { type TargetState, whereIs } from '../unit/target.ts';
import { refreshAdoption } from './adoption.ts';
import { topOf } from './beneath.ts';
import { freeze } from './freeze.ts';

/** `others` are the target's other units. With `alone`, the unit goes to the bottom of their stack. */
export type Basis = { target: TargetState; policyCommit: string; others: Unit[]; alone?: boolean | undefined };

type Change = { base: string; commit: string };

/** What the earlier change comes to on today's head. `other` is the commit that a merge now brings in. */
type Carried = RefreshFailure | { isApplied: boolean; other?: string };

type Reason = 'refresh' | 'revise';

async function carryChange({ mirror }: Repository, change: Change, head: string, reason: Reason): Promise<Carried> {
  const { conflicts, empty } = await mirror.tryReapply(change, head);
  return conflicts.length > 0 ? { cause: 'conflict', files: conflicts } : { isApplied: empty && reason !== 'revise' };
}

/** A merge is made anew, with the tip of today's base branch. */
async function carryMerge(
  repository: Repository,
  change: Change,
  merge: NonNullable<Packet['merge']>,
  target: TargetState,
  head: string,
  { reason, isAsked }: { reason: Reason; isAsked: boolean },
): Promise<Carried> {
  const { mirror } = repository;
  const { name, tip, isRetargeted, holdsOther } = await baseBranchOf(repository, merge, target);
  if (isRetargeted && !isAsked) return { cause: 'retargeted', reply: replies.retargeted(name) };
  await mirror.fetch([tip]);
  const shared = await mirror.mergeBase(head, tip);
  if (shared === null) return { cause: 'unrelated', reply: replies.unrelated(name) };
  if (shared === tip || (holdsOther && (await mirror.mergeBase(head, merge.other)) === merge.other))
    return { isApplied: true };
  if (change.commit === change.base) return { isApplied: false, other: tip };
  const conflictsWith = (other: string) => mirror.tryRemerge({ ...change, other: merge.other }, head, other);
  const files = await conflictsWith(tip);
  if (files.length === 0) return { isApplied: false, other: tip };
  // Feedback is about the merge as it was shown, which newer conflicts on the base branch do not spoil.
  const staysBehind = reason === 'revise' && holdsOther && (await conflictsWith(merge.other)).length === 0;
  return staysBehind ? { isApplied: false, other: merge.other } : { cause: 'conflict', files };
}

/** The rules that a successor would have, or why there may be none. A `reviser` must be allowed to set the agent to work. */
export async function successorRules(
  loaded: LoadedUnit,
  basis: Basis,
  reviser?: Cause['by'],
): Promise<Rules | Refusal> {
  const { services, repository, journal } = loaded;
  const unit = journal.state;
  const found = await rulesAt(services, repository, basis.policyCommit, unit.profile, basis.target.intoRef);
  if ('reply' in found) return found;
  const { rules } = found;
  if (!(unit.terms.other ? canMerge : changesFiles)(rules.profile))
    return { reply: replies.profileRemoved(unit.profile) };
  if (!reviser) return forkRefusal(basis.target, rules, Boolean(unit.terms.adopts)) ?? rules;
  const newlyBarred = wouldBar(unit, rules.approval, reviser) ? reviser : undefined;
  const barred = [...barredFrom(unit, rules.approval), ...(newlyBarred ? [newlyBarred] : [])];
  const work = { by: reviser, unit: unit.id, rules, ...basis, barred, reviser: newlyBarred };
  return (await workRefusal(services, repository, work)) ?? rules;
}

/**
 * Freezes a successor packet in the unit's place in the stack, on the current head and policy, or says what stands in the way. With feedback, given here
 * or pending in the journal, it is a revision, and without it a refresh. The App's own successor has no cause.
 */
export async function freezeSuccessor(
  loaded: LoadedUnit,
  basis: Basis,
  cause?: Cause,
  feedback?: string,
): Promise<RefreshFailure | undefined> {
  const { services, repository, journal } = loaded;
  const { target } = basis;
  const unit = journal.state;
  const { manifest, terms } = unit;
  if (!manifest) throw new Error('A unit with no result has no successor.');
  const pending = pendingFeedback(unit);
  const said: Said[] = pending.map((one) => ({ ...one, interrupts: !one.question && !unit.candidate }));
  if (cause && feedback !== undefined) {
    const words = { by: personOf(cause), cause: cause.ref, text: feedback, saidAt: cause.at };
    said.push({ ...words, question: undefined, interrupts: false });
  }
  const latest = said.at(-1);
  const rules = await successorRules(loaded, basis, feedback === undefined ? undefined : cause?.by);
  if ('reply' in rules) return { cause: 'policy', reply: rules.reply };
  if (!cause && target.fork && latest && pending.at(-1)?.head !== target.head)
    return { cause: 'policy', reply: replies.forkMoved() };
  if (terms.adopts) return refreshAdoption(loaded, { ...basis, rules }, cause);

  const { packet } = await packetOf(services, unit);
  const { task, lead, requester, merge } = packet;
  const { other: earlierOther, ...change } = lastChange(packet, manifest);
  const beneath = basis.alone ? [] : placeOf(unit, basis.others, target.head).beneath;
  const base = topOf(target.head, beneath);
  await repository.mirror.fetch([target.head, base]);
  await fetchChange(loaded, [change.base, ...(earlierOther ? [earlierOther] : [])], change.commit);
  const reason = latest ? 'revise' : 'refresh';
  const carryTo = (onto: string) =>
    merge
      ? carryMerge(repository, change, { ...merge, other: earlierOther ?? merge.other }, target, onto, {
          reason,
          isAsked: cause !== undefined,
        })
      : carryChange(repository, change, onto, reason);
  const outcome = await carryTo(base);
  if ('cause' in outcome) return outcome;
  const { isApplied, other } = outcome;
  if (isApplied && base !== target.head) {
    // The unsigned units that hold the same change may yet be rejected, so this one keeps its work.
    const onHead = await carryTo(target.head);
    if ('cause' in onHead || !onHead.isApplied) return { cause: 'duplicate', reply: replies.alreadyBeneath(unit.id) };
  }
  const ref = cause?.ref ?? null;
  if (isApplied) {
    await journal.append({ type: 'ended', ending: { cause: 'already-applied' }, trigger: ref }, { wake: true });
    return undefined;
  }

  const failedChecks = latest ? manifest.checks.filter(blocks) : [];
  const shown = comparedWith(unit, reason)?.change.commit;
  const carried = {
    ...(shown && { shown }),
    ...(other !== earlierOther && { other: earlierOther }),
    ...conversationAfter(packet, manifest, said),
    lastMessage: latest && hasRefusedSecret(unit) ? '' : agentAccount(packet, manifest),
    ...(manifest.replies && !(latest && hasRefusedSecret(unit)) && { replies: manifest.replies }),
    ...(failedChecks.length > 0 && { failedChecks }),
    ...(!latest && failingJobsOf(packet).length > 0 && { failingJobs: failingJobsOf(packet) }),
  };
  const frozen = await freeze(services, repository, {
    unit: unit.id,
    ...whereIs(unit),
    other,
    task,
    lead,
    requester,
    rules,
    ...basis,
    beneath,
    previous: { packet: terms.packet, reason, ...change, ...carried },
    // Whoever gives feedback is there to be asked.
    unattended: latest ? undefined : packet.unattended,
    occasion: latest ? { cause: latest.cause, at: latest.saidAt } : null,
  });
  if ('reply' in frozen) return { cause: 'policy', reply: frozen.reply };
  await journal.reload();
  if (journal.state.revision !== unit.revision) throw new NotYet('The unit got a newer packet meanwhile.');
  const without = latest ? [] : leftOut(unit, basis.others, beneath);
  // A unit of 0.2.0 gets its first rank here.
  const rank = basis.alone ? bottomRank(basis.others) : unit.rank === null ? 0 : undefined;
  const by = latest?.by ?? (cause ? personOf(cause) : null);
  await journal.append(
    {
      type: 'succeeded',
      terms: frozen.terms,
      reason,
      by,
      trigger: ref,
      ...(pending.length > 0 && { takes: pending.length }),
      ...(isStacked(unit) && rank !== undefined && { rank }),
      ...(without.length > 0 && { without }),
    },
    { wake: true, alongside: frozen.save },
  );
  return undefined;
}

/** The App's own move: a refresh, or going on with pending feedback. */
export async function refreshUnasked(loaded: LoadedUnit, seen: Observation): Promise<void> {
  const { journal } = loaded;
  const { target, others } = seen;
  const unit = journal.state;
  const failure = await freezeSuccessor(loaded, { target, others, policyCommit: seen.policy.commit });
  // Newer feedback is owed a try of its own.
  if (!failure || journal.state.feedback.length !== unit.feedback.length) return;
  const without = failure.cause === 'conflict' ? leftOut(unit, others, placeOf(unit, others, target.head).beneath) : [];
  await journal.append({
    type: 'refresh-failed',
    against: refreshTarget(journal.state, seen),
    failure,
    ...(without.length > 0 && { without }),
  });
}
