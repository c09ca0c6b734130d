import { hasPendingFeedback, hasRefusedSecret, type Unit } from '../state.ts';

/**
 * Keeps `lastShown` current. Once a version has been offered, only another offered one replaces it, so that an edit
 * made in a failed round, or before a question, is still news when the next one is offered.
 */
export function noteShown(unit: Unit): void {
  const { state, manifest, candidate, terms, lastShown } = unit;
  const change = manifest?.change;
  if (!change || terms.adopts) return;
  if (hasRefusedSecret(unit)) {
    // A diff would show the secret as it is removed. Only another patch whose branch GitHub took is known to lack it.
    if (!lastShown?.candidate?.branch || lastShown.change.patchId === change.patchId) unit.lastShown = null;
    unit.versionBefore = unit.lastShown;
    return;
  }
  const isOffered = state === 'awaiting-approval' || (state === 'stale' && !unit.candidateRefusal);
  const rests = state === 'stale' || (state === 'unverified' && !unit.beforeRevision && !hasPendingFeedback(unit));
  if (isOffered || (rests && !lastShown?.candidate))
    unit.lastShown = { terms, change, candidate: isOffered ? candidate : null };
}
