import { isDeepStrictEqual } from 'node:util';
import type { OwnCheck } from '../github/checks.ts';
import { renderCheck } from '../messages/unit/check.ts';
import { unitEffectLog } from '../services/act.ts';
import { type LoadedUnit, packetOf } from '../services/loaded-unit.ts';
import { loadObservation, saveObservation } from '../store/pages/observations.ts';
import type { Store } from '../store/store.ts';
import { unitsOf, wake } from '../store/units.ts';
import type { Observation } from '../unit/decide/next.ts';
import { checkName } from '../unit/names.ts';
import { checkedCommits, checkKey, frozenHead, type Unit } from '../unit/state.ts';
import { hasChecks } from '../unit/target-rules.ts';
import type { UnitView } from '../unit/view.ts';
import { burstEndsAt } from './burst.ts';
import { showStatus, statusKey } from './status.ts';
import { progressOf, viewOf } from './view.ts';
import { latestMark, showCheck } from './write.ts';

const progressKey = (unit: Unit): string => (hasChecks(unit) ? checkKey(unit.head) : statusKey(unit));

const isAttempting = ({ state, manifest, waitsFor }: Unit): boolean =>
  (state === 'queued' && !waitsFor) || (state === 'running' && !manifest);

/** Whether the check may still say that the unit is queued. */
const wasJustPlaced = ({ journal }: LoadedUnit): boolean =>
  journal.entries.findLast(({ event }) => event.type === 'placed' || event.type === 'receipt')?.event.type === 'placed';

/** Updates thin out as an attempt goes on: GitHub allows an installation 500 writes an hour. */
export function nextProgressAt({ services, journal }: LoadedUnit): number {
  const { attempt, ledger } = journal.state;
  const key = progressKey(journal.state);
  if (!isAttempting(journal.state) || (!hasChecks(journal.state) && !ledger.done.has(key))) return Infinity;
  const isWrite = ({ event }: (typeof journal.entries)[number]) => event.type === 'intent' && event.action.key === key;
  const startedAt = attempt?.startedAt ?? services.store.now();
  const last = Math.max(journal.entries.findLast(isWrite)?.at ?? 0, startedAt);
  return last + Math.min(Math.max((last - startedAt) / 2, 10_000), 120_000);
}

export async function currentView(
  loaded: LoadedUnit,
  seen: Observation,
  progress: UnitView['progress'] = null,
): Promise<UnitView> {
  const { services, repository, journal } = loaded;
  const unit = journal.state;
  const { profile } = (await packetOf(services, unit)).packet.policy.rules;
  const showsCi = profile.ci && unit.state === 'awaiting-approval' && unit.candidate.branch;
  // A landing starts the same jobs again, which would hide the results that the signer saw.
  const keepsCi = profile.ci && ['stale', 'landed', 'handed-over'].includes(unit.state);
  const kept = keepsCi ? (await loadObservation(services.store, unit.id))?.ci : undefined;
  const ci = showsCi ? await repository.api.ci(unit.candidate.commit) : (kept ?? []);
  return viewOf(services, unit, {
    repository,
    headRef: seen.target.headRef,
    owedOwners: seen.owedOwners,
    ci,
    progress,
  });
}

/** The units above this one in a stack show its CI too, from what is kept here. */
async function keepObservation(store: Store, view: UnitView, seen: Observation): Promise<void> {
  const { unit, ci } = view;
  const hasCiNews = ci.length > 0 && !isDeepStrictEqual(ci, (await loadObservation(store, unit.id))?.ci);
  await saveObservation(store, view, { ...seen, intoRef: seen.target.intoRef });
  for (const { id, state } of hasCiNews ? await unitsOf(store, { repoId: unit.repoId, pr: unit.number }) : []) {
    if (id !== unit.id && state === 'awaiting-approval') await wake(store, { id });
  }
}

/**
 * Brings the check runs and the status comment in line with the unit. What is current already costs no request. During a
 * burst of pushes it writes nothing, and returns when to come back.
 */
export async function render(
  loaded: LoadedUnit,
  seen: Observation & { checks: Map<string, OwnCheck[]> },
): Promise<number | undefined> {
  const { services, repository, journal } = loaded;
  const shown = () => journal.state.ledger.done.get(progressKey(journal.state))?.receipt;
  const showsWork = isAttempting(journal.state) && shown()?.completed === false;
  const progressDue = showsWork && services.store.now() >= nextProgressAt(loaded) && repository.api.hasRoom();
  const view = await currentView(loaded, seen, progressDue ? await progressOf(services, journal.state) : null);
  const { unit } = view;
  await keepObservation(services.store, view, seen);
  const heldUntil = burstEndsAt(loaded);
  if (heldUntil) return heldUntil;
  const hasNews = !showsWork || !isAttempting(unit) || wasJustPlaced(loaded) || view.progress !== null;
  const show = (commit: string, place: 'head' | 'candidate' | 'earlier') =>
    showCheck(unitEffectLog(loaded), repository, {
      unit: unit.id,
      name: checkName(unit.profile, unit.id),
      commit,
      content: { ...renderCheck(view, place), detailsUrl: place === 'earlier' ? null : view.links.page },
      mark: () => latestMark(journal),
      ifPresent: place === 'earlier',
      justSeen: seen.checks.get(commit),
    });

  const candidate = unit.candidate?.transportRef && !unit.terms.adopts ? unit.candidate.commit : undefined;
  if (!hasChecks(unit)) {
    // The default branch's commits get no check. The new pull request does.
    if (candidate && unit.state === 'landed') await show(candidate, 'candidate');
    if (hasNews) await showStatus(loaded, view, seen);
    return undefined;
  }
  // The candidate's check goes first, so that whoever sees the request for a signature finds both.
  if (candidate && candidate !== unit.head) await show(candidate, 'candidate');
  if (hasNews) await show(unit.head, 'head');
  // A replaced journal has forgotten what it rendered, but the base had a check if anything did.
  for (const commit of new Set([
    ...checkedCommits(unit),
    ...(unit.ending?.cause === 'journal' ? [frozenHead(unit.terms)] : []),
  ])) {
    if (commit !== unit.head && commit !== candidate) await show(commit, 'earlier');
  }
  const url = shown()?.url;
  await showStatus(loaded, { ...view, links: { ...view.links, check: typeof url === 'string' ? url : null } }, seen);
  return undefined;
}
