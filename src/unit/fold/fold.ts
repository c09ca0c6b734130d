import { causeKeys } from '../cause.ts';
import type { UnitEvent } from '../events.ts';
import { emptyLedger, insist } from '../gate/ledger.ts';
import { areVerifying } from '../manifest.ts';
import { losesPlace } from '../stack.ts';
import { askersOf, frozenHead, hasPendingFeedback, isFinal, type Unit } from '../state.ts';
import { applyApprovalEvent } from './approvals.ts';
import { applyEffectEvent } from './effects.ts';
import { dropAgentIntent, requeueForFeedback, storeFeedback } from './feedback.ts';
import { notingLapses } from './lapses.ts';
import { closesNotice, countNotice, isStackChange } from './notices.ts';
import { applyStackEvent } from './stacking.ts';
import { isAtRest, restore, takeSuccessorPacket } from './successors.ts';
import { thaw } from './thaw.ts';
import { end, enter, retireStatements } from './transitions.ts';
import { noteShown } from './versions.ts';

/** An event with its time, and the packet and policy that it is bound to. */
export type JournalEntry<Event> = { at: number; packet: string | null; policy: string | null; event: Event };

type Of<Type extends UnitEvent['type']> = Extract<UnitEvent, { type: Type }>;

/** A unit's state. Throws ImpossibleHistory for a list of events that the rules could not have produced. */
export function foldUnit(entries: readonly JournalEntry<UnitEvent>[]): Unit {
  const [first] = entries;
  insist(first?.event.type === 'opened', 'it does not begin by opening the unit');
  const unit = open(first.event, first.at);
  for (const entry of entries) {
    if (closesNotice(unit, entry.event)) unit.notice = null;
    if (entry !== first) notingLapses(unit, entry.event, () => apply(unit, entry.event, entry.at));
    if (losesPlace(unit)) unit.rank = Infinity;
    countNotice(unit);
    noteShown(unit);
    insist(entry.packet === unit.terms.packet && entry.policy === unit.terms.policy, 'an event is for another packet');
  }
  return unit;
}

const open = (
  { origin: { pr: number, trigger: cause, ...origin }, terms, rank, waitsFor }: Of<'opened'>,
  at: number,
): Unit => ({
  number,
  cause,
  state: 'queued',
  terms,
  revision: 0,
  packets: [terms.packet],
  requesters: askersOf(origin),
  revisers: new Map(),
  feedback: [],
  openedAt: at,
  touchedAt: at,
  endedAt: null,
  head: frozenHead(terms),
  headMovedAt: at,
  rank: rank ?? null,
  waitsFor: waitsFor ?? null,
  isRebuilt: false,
  without: [],
  lostApprovals: false,
  attempt: null,
  attempts: 0,
  losses: 0,
  checkpoint: null,
  manifest: null,
  earlierManifests: [],
  discardedManifests: [],
  candidate: null,
  lastShown: null,
  versionBefore: null,
  beforeRevision: null,
  failedRevision: null,
  isFailureUntold: false,
  followsFailure: false,
  transportRefs: 0,
  refs: new Map(),
  flatBranches: false,
  unconfirmedBranch: null,
  statements: [],
  issuedOn: frozenHead(terms),
  pastStatements: [],
  approvals: [],
  voided: [],
  lapsed: [],
  acceptedApprovals: [],
  signedPatches: new Map(),
  beforeFreeze: null,
  preview: null,
  staleBecause: null,
  refreshFailure: null,
  candidateRefusal: null,
  signAgainBecause: null,
  landingRefusal: null,
  ending: null,
  purged: false,
  reports: false,
  notices: 0,
  notice: null,
  handled: new Set(causeKeys(cause)),
  ledger: emptyLedger(),
  ...origin,
});

function apply(unit: Unit, event: UnitEvent, at: number): void {
  switch (event.type) {
    case 'refused':
    case 'replayed':
    case 'executed':
    case 'intent':
    case 'receipt':
    case 'intent-failed':
    case 'intent-dropped':
    case 'conflict':
      applyEffectEvent(unit, event, at);
      return;
    case 'purged':
      insist(isFinal(unit.state), 'an open unit was purged');
      unit.purged = true;
      return;
  }
  insist(!isFinal(unit.state), 'a unit went on after it had ended');
  if ('trigger' in event && event.trigger) {
    for (const key of causeKeys(event.trigger)) unit.handled.add(key);
    unit.touchedAt = at;
  }
  switch (event.type) {
    case 'opened':
      insist(false, 'a unit was opened twice');
      break;
    case 'succeeded':
      takeSuccessorPacket(unit, event, at);
      break;
    case 'placed':
    case 'ranked':
    case 'reinstated':
      applyStackEvent(unit, event);
      break;
    case 'feedback-given':
      storeFeedback(unit, event);
      break;
    case 'restored':
      restore(unit, event);
      break;
    case 'branch-withheld':
      insist(unit.candidate, 'a branch was withheld with no candidate');
      unit.candidate.branchRisk = event.why;
      break;
    case 'branch-name-blocked':
      insist(!unit.ledger.pending, 'a branch was renamed during a push');
      retireStatements(unit);
      unit.flatBranches = true;
      break;
    case 'candidate-refused':
      refuseCandidate(unit, event);
      break;
    case 'head-moved':
      unit.head = event.head;
      unit.headMovedAt = at;
      break;
    case 'went-stale':
      insist(unit.candidate?.transportRef && isAtRest(unit), 'a unit with no published candidate went stale');
      insist(unit.state === 'running' || unit.state === 'awaiting-approval', `a ${unit.state} unit went stale`);
      unit.lostApprovals = unit.approvals.length > 0 && isStackChange(unit, event);
      retireStatements(unit);
      enter(unit, 'stale');
      unit.staleBecause = event.because;
      // Pushes to the base branch get time to settle, like those to the head. A rebase often follows a retarget.
      if (event.because === 'base' || event.because === 'retarget') unit.headMovedAt = at;
      break;
    case 'thawed':
      thaw(unit, event.commit);
      break;
    case 'refresh-failed':
      unit.refreshFailure = { against: event.against, failure: event.failure };
      unit.without = event.without ?? [];
      // The feedback cannot be acted on, and what was made without it must not be offered.
      if (unit.state === 'running' && unit.manifest && hasPendingFeedback(unit)) enter(unit, 'unverified');
      break;
    case 'attempt-started':
      insist(
        unit.state === 'queued' && !unit.waitsFor && event.attempt === unit.attempts + 1,
        'an attempt started out of turn',
      );
      enter(unit, 'running');
      unit.attempts = event.attempt;
      unit.attempt = { number: event.attempt, generation: event.generation, startedAt: at };
      break;
    case 'attempt-lost':
    case 'checkpointed':
    case 'attempt-paused':
    case 'attempt-finished':
      applyAttemptEvent(unit, event, at);
      break;
    case 'ended':
      insist(event.ending.cause !== 'handed-over' || unit.landingRefusal, 'an unapproved unit was handed over');
      insist(event.ending.cause !== 'reported' || unit.reports, 'nothing was reported');
      end(unit, event.ending, at);
      break;
    default:
      applyApprovalEvent(unit, event, at);
  }
}

function refuseCandidate(unit: Unit, { refusal }: Of<'candidate-refused'>): void {
  const offered = unit.state === 'running' || unit.state === 'awaiting-approval';
  insist(offered && unit.candidate && !unit.ledger.pending, `a ${unit.state} unit had no candidate to refuse`);
  retireStatements(unit);
  // The ledger remembers the refusal under the ref's name, so the next candidate needs another.
  if (!unit.candidate.transportRef) unit.transportRefs++;
  enter(unit, 'stale');
  unit.candidateRefusal = refusal;
  unit.landingRefusal = null;
}

function applyAttemptEvent(
  unit: Unit,
  event: Of<'attempt-lost' | 'checkpointed' | 'attempt-paused' | 'attempt-finished'>,
  at: number,
): void {
  const current = unit.attempt?.number === event.attempt && unit.attempt.generation === event.generation;
  insist(current, 'a fenced attempt acted');
  if (event.type === 'checkpointed') {
    unit.checkpoint = event.checkpoint;
    return;
  }
  unit.attempt = null;
  if (event.type === 'attempt-lost') {
    enter(unit, 'queued');
    if (!event.drained) unit.losses++;
  } else if (event.type === 'attempt-paused') {
    insist(unit.ledger.pending?.actor === 'agent', 'an attempt paused with no intent');
    enter(unit, 'blocked');
    unit.preview = event.preview;
    if (hasPendingFeedback(unit)) requeueForFeedback(unit);
  } else {
    insist(event.manifest.attempt === event.attempt, 'a manifest is from another attempt');
    finish(unit, event, at);
  }
}

function finish(unit: Unit, { manifest, keepsWork, explains }: Of<'attempt-finished'>, at: number): void {
  const { outcome, change, checks } = manifest;
  const bound = manifest.unit === unit.id && manifest.packet === unit.terms.packet;
  insist(bound && manifest.policy === unit.terms.policy, 'a manifest is for another packet');
  retireStatements(unit);
  unit.manifest = manifest;
  if (hasPendingFeedback(unit)) {
    // Whatever the outcome, it predates the feedback. It is only what the next packet starts from.
    dropAgentIntent(unit, 'A correction stopped the agent.');
    return;
  }
  if (outcome === 'asked') {
    insist(manifest.question, 'an agent asked nothing');
    dropAgentIntent(unit, 'The agent stopped to ask.');
    enter(unit, 'awaiting-answer');
    return;
  }
  unit.reports = outcome === 'reported' || (outcome === 'no-change' && explains === true);
  const revisable =
    keepsWork || unit.revision > 0 || ['verify-failed', 'out-of-scope', 'setup-failed'].includes(outcome);
  if (outcome === 'verified') {
    insist(change && areVerifying(checks), 'a change was offered unverified');
    insist(!unit.terms.adopts || change.commit === unit.terms.base, 'an adoption made a commit');
    insist(!unit.ledger.pending, 'an attempt finished with an action unsettled');
    unit.candidate = {
      commit: change.commit,
      tree: change.tree,
      madeByGitHub: false,
      // GitHub's own ref holds the head that an adoption offers, so there is nothing to publish.
      transportRef: unit.terms.adopts ? `refs/pull/${unit.number}/head` : null,
      branch: null,
      branchRisk: null,
    };
    unit.beforeRevision = null;
  } else if ((keepsWork && unit.beforeRevision) || (revisable && change && !unit.ledger.pending)) {
    enter(unit, 'unverified');
  } else if (!unit.reports) {
    end(unit, { cause: 'outcome' }, at);
  }
}
