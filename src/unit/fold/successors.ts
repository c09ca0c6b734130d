import { digestOf } from '../../formats/json.ts';
import type { UnitEvent } from '../events.ts';
import { applyToLedger, insist } from '../gate/ledger.ts';
import { frozenHead, isRequester, type Unit } from '../state.ts';
import { addRequester, takeFeedback } from './feedback.ts';
import { retireStatements } from './transitions.ts';

// A unit takes a successor packet, and goes back to the packet before if a revision fails.

export const isAtRest = (unit: Unit): boolean => !unit.ledger.pending && !unit.ending && !unit.landingRefusal;

/** Whether `refresh` and `revise` have a tree to start from, and nothing is in mid-flight. */
export const canHaveSuccessor = (unit: Unit): boolean =>
  ['awaiting-approval', 'stale', 'unverified'].includes(unit.state) && isAtRest(unit);

/** The version with which the result of a successor packet is compared. */
export const comparedWith = (unit: Unit, reason: 'refresh' | 'revise'): Unit['versionBefore'] =>
  reason === 'revise' ? unit.lastShown : unit.versionBefore;

export function takeSuccessorPacket(
  unit: Unit,
  { terms, reason, by, rank, without = [], takes, askers = [] }: Extract<UnitEvent, { type: 'succeeded' }>,
  at: number,
): void {
  const catchesUp = by === null && unit.landingRefusal?.kind === 'workflows';
  const goesOn = takes !== undefined && unit.state === 'running' && isAtRest(unit);
  const mayFollow = canHaveSuccessor(unit) || catchesUp || goesOn;
  insist(mayFollow && unit.manifest, `a ${unit.state} unit got a successor packet`);
  if (takes) takeFeedback(unit, takes, terms.packet);
  retireStatements(unit);
  unit.earlierManifests.push(unit.manifest);
  unit.packets.push(terms.packet);
  if (reason === 'revise' && by) unit.revisers.set(terms.packet, by);
  if (reason === 'revise' && by) addRequester(unit, by);
  for (const asker of askers.filter((one) => !isRequester(unit, one))) {
    unit.earlierRequesters = [...(unit.earlierRequesters ?? []), asker];
    addRequester(unit, asker);
  }
  if (unit.head !== frozenHead(terms)) unit.headMovedAt = at;
  const { manifest, candidate, versionBefore } = unit;
  // An answer or a correction goes on with the revision that is under way.
  const kept = takes ? unit.beforeRevision : null;
  Object.assign(unit, {
    beforeRevision: reason === 'revise' && candidate ? { terms: unit.terms, manifest, candidate, versionBefore } : kept,
    versionBefore: comparedWith(unit, reason),
    // A refreshed change still lacks what that revision asked for.
    failedRevision: reason === 'refresh' ? unit.failedRevision : null,
    followsFailure: reason === 'refresh' ? unit.followsFailure : unit.isFailureUntold,
    state: 'queued',
    terms,
    revision: unit.revision + 1,
    head: frozenHead(terms),
    rank: rank ?? unit.rank,
    isRebuilt: reason === 'refresh' && !terms.adopts,
    without,
    lostApprovals: false,
    losses: 0,
    checkpoint: null,
    manifest: null,
    candidate: null,
    staleBecause: null,
    refreshFailure: null,
    candidateRefusal: null,
    signAgainBecause: catchesUp ? 'workflows' : null,
    landingRefusal: null,
  } satisfies Partial<Unit>);
}

export function restore(unit: Unit, { terms }: Extract<UnitEvent, { type: 'restored' }>): void {
  const { beforeRevision: before, manifest, ledger } = unit;
  insist(before && digestOf(before.terms) === digestOf(terms), 'a unit went back to what it never had');
  const isRevising = ['queued', 'running', 'awaiting-answer', 'unverified'].includes(unit.state);
  insist(isRevising && !unit.ending, `a ${unit.state} unit went back`);
  const at = unit.earlierManifests.indexOf(before.manifest);
  const id = ledger.pending?.action.id;
  if (id) applyToLedger(ledger, { type: 'intent-dropped', id, reason: 'The revision ended.' });
  retireStatements(unit);
  Object.assign(unit, {
    ...before,
    state: 'running',
    attempt: null,
    checkpoint: null,
    earlierManifests: unit.earlierManifests.slice(0, at),
    discardedManifests: [
      ...unit.discardedManifests,
      ...unit.earlierManifests.slice(at + 1),
      ...(manifest ? [manifest] : []),
    ],
    beforeRevision: null,
    failedRevision: { manifest },
    isFailureUntold: true,
    without: [],
  } satisfies Partial<Unit>);
}
