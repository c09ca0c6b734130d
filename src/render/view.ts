import { z } from 'zod';
import { parseStrictJson } from '../formats/json.ts';
import { spelledBytes } from '../formats/text.ts';
import { packetOf } from '../services/loaded-unit.ts';
import type { Services } from '../services/services.ts';
import { pageLink } from '../signing/page-link.ts';
import { loadArtifact } from '../store/artifacts.ts';
import { heartbeatMs, readLease } from '../store/leases.ts';
import { loadObservation } from '../store/pages/observations.ts';
import { findUnit, openUnitJournal } from '../store/units.ts';
import { DamagedJournal } from '../unit/chain.ts';
import { type Artifact, Progress } from '../unit/manifest.ts';
import type { Covered } from '../unit/packet.ts';
import { hasRefusedSecret, stillBeneath, type Unit } from '../unit/state.ts';
import type { CoveredView, UnitView } from '../unit/view.ts';
import { type Watch, watch } from '../unit/watcher.ts';

/** What a runner writes beside its lease with each heartbeat, so that any node can show it. */
export const AttemptNote = z.strictObject({ progress: Progress, activity: z.array(z.string()) });
export type AttemptNote = z.infer<typeof AttemptNote>;

export const attributionOf = ({ id, attempt }: Unit) =>
  attempt && { unit: id, attempt: attempt.number, generation: attempt.generation };

export async function watchAttempt(
  { store }: Services,
  unit: Unit,
): Promise<{ watch: Watch; note: AttemptNote | null }> {
  const row = unit.attempt ? await readLease(store, unit.id) : undefined;
  const held = row && row.holder === unit.attempt?.generation ? row : undefined;
  const lease = held ? { overdueAt: held.renewed_at + 2 * heartbeatMs, expiresAt: held.expires_at } : null;
  const watched = { current: attributionOf(unit), lease, waitsForPermission: unit.state === 'blocked', result: null };
  return {
    watch: watch(watched, store.now()),
    note: held?.note ? AttemptNote.parse(parseStrictJson(held.note)) : null,
  };
}

export async function progressOf(services: Services, unit: Unit): Promise<UnitView['progress']> {
  const { watch: seen, note } = await watchAttempt(services, unit);
  if (!note || !unit.attempt) return null;
  const reconnecting = seen.verdict === 'hold' && seen.because === 'reconnecting';
  return { ...note.progress, elapsedMs: services.store.now() - unit.attempt.startedAt, reconnecting };
}

const pageLinkMs = 14 * 24 * 3600_000;

/** The part of a view that only GitHub knows. */
type Seen = Pick<UnitView, 'repository' | 'headRef' | 'owedOwners' | 'ci' | 'progress'>;

export async function viewOf(services: Services, unit: Unit, seen: Seen): Promise<UnitView> {
  const view = await viewAlone(services, unit, seen);
  if (unit.state !== 'awaiting-approval' || !unit.terms.beneath) return view;
  const waiting = stillBeneath(unit.terms, unit.head);
  const beneath: CoveredView[] = [];
  for (const covered of unit.terms.beneath) {
    const lower = await viewOfCovered(services, covered, seen).catch((error) => {
      // The lower unit's own step deals with its damage.
      if (error instanceof DamagedJournal) return null;
      throw error;
    });
    beneath.push({ unit: covered.unit, commit: covered.commit, landed: !waiting.includes(covered), view: lower });
  }
  return { ...view, beneath };
}

async function viewOfCovered(services: Services, covered: Covered, seen: Seen): Promise<UnitView | null> {
  const { store } = services;
  const row = await findUnit(store, covered.unit);
  const now = row && (await openUnitJournal(store, row)).state;
  // A revision that fails gives the earlier candidate back.
  const unit = now?.beforeRevision?.candidate.commit === covered.commit ? { ...now, ...now.beforeRevision } : now;
  if (unit?.candidate?.commit !== covered.commit || hasRefusedSecret(unit)) return null;
  const { owedOwners = [], ci = [] } = (await loadObservation(store, unit.id)) ?? {};
  return viewAlone(services, unit, { ...seen, owedOwners, ci, progress: null });
}

async function viewAlone(services: Services, unit: Unit, seen: Seen): Promise<UnitView> {
  const { store, settings } = services;
  const { change, since } = (!unit.purged && unit.manifest) || {};
  const textOf = async (patch?: Artifact) =>
    patch ? spelledBytes(await loadArtifact(store.db, unit.id, patch.sha256)) : '';
  const expiresAtMs = (unit.endedAt ?? unit.touchedAt) + pageLinkMs;
  const { publicUrl, unsandboxed } = settings;
  const page = publicUrl && pageLink({ publicUrl, key: store.journalKey, unit: unit.id, expiresAtMs });
  return {
    ...seen,
    unit,
    packet: (await packetOf(services, unit)).packet,
    patch: await textOf(change?.patch),
    patchSince: await textOf(since?.patch),
    unsandboxed,
    links: { check: null, page, sign: settings.oauth && page },
  };
}
