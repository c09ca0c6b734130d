import { ciLines } from '../messages/unit/ci.ts';
import { loadArtifact } from '../store/artifacts.ts';
import { loadObservation } from '../store/pages/observations.ts';
import type { Store } from '../store/store.ts';
import { openingOf, openUnitJournal, type UnitRow } from '../store/units.ts';
import { DamagedJournal } from '../unit/chain.ts';
import { verificationOf } from '../unit/manifest.ts';
import { openPacket, sentenceOf } from '../unit/packet.ts';
import { openQuestion } from '../unit/state.ts';

const iso = (ms: number): string => new Date(ms).toISOString();

function unitLine(row: UnitRow) {
  const { profile, requester } = openingOf(row).origin;
  const { id: unit, state, repo, pr, candidate } = row;
  const times = { openedAt: iso(row.opened_at), changedAt: iso(row.changed_at) };
  return { unit, state, repo, pr, profile, requester: requester.login, candidate, ...times };
}

/** A unit as `units --json` lists it. Only one that awaits an answer has its journal read. */
export async function listedUnit(store: Store, row: UnitRow) {
  const record = row.state === 'awaiting-answer' ? await unitRecord(store, row) : null;
  return { ...unitLine(row), question: record?.damage === null ? record.question : null };
}

/** A unit as `show --json` and `wait` print it, read from its journal. */
export async function unitRecord(store: Store, row: UnitRow) {
  try {
    const { state: unit, entries } = await openUnitJournal(store, row);
    const { packet } = openPacket((await loadArtifact(store.db, row.id, unit.terms.packet)).toString());
    const { ci = [] } = (await loadObservation(store, row.id)) ?? {};
    return {
      ...unitLine(row),
      state: unit.state,
      damage: null,
      task: sentenceOf(packet),
      base: unit.terms.base,
      packet: unit.terms.packet,
      policy: unit.terms.policy,
      outcome: unit.manifest?.outcome ?? null,
      question: openQuestion(unit) ?? null,
      feedback: unit.feedback,
      failure: unit.manifest?.failure ?? null,
      ending: unit.ending,
      ...verificationOf(unit.manifest),
      ciWarnings: unit.candidate ? ciLines({ unit, packet, ci }) : [],
      usage: unit.manifest?.usage ?? null,
      statements: unit.statements,
      approvals: unit.approvals,
      proposals: unit.ledger.proposals,
      steps: unit.ledger.steps,
      events: entries.map(({ at, event }) => ({ at: iso(at), ...event })),
    };
  } catch (error) {
    if (!(error instanceof DamagedJournal)) throw error;
    return { ...unitLine(row), state: 'failed' as const, damage: error.message };
  }
}
