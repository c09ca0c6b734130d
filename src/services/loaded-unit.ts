import { loadArtifact } from '../store/artifacts.ts';
import { findUnit, openUnitJournal, type UnitJournal, type UnitRow } from '../store/units.ts';
import { DamagedJournal, holdsMark } from '../unit/chain.ts';
import { checkName } from '../unit/names.ts';
import { type FrozenPacket, openPacket } from '../unit/packet.ts';
import type { Unit } from '../unit/state.ts';
import { checkedCommits, renderedKeys } from '../unit/state.ts';
import { statementLine } from '../unit/statement.ts';
import { hasChecks } from '../unit/target-rules.ts';
import type { Repository } from './repository.ts';
import type { Services } from './services.ts';

/** A unit with everything that a step on it needs. */
export type LoadedUnit = { services: Services; repository: Repository; row: UnitRow; journal: UnitJournal };

/** Opens a unit's journal, and verifies each signature in it again, against the key recorded with it. */
export async function loadJournal({ store, checkSignature }: Services, row: UnitRow): Promise<UnitJournal> {
  const journal = await openUnitJournal(store, row);
  for (const { approval, statement } of journal.state.acceptedApprovals) {
    if (!approval.signature) continue;
    const verdict = await checkSignature(statementLine(statement), approval.signature.armoured, [
      approval.signature.key,
    ]);
    if (!('signature' in verdict)) throw new DamagedJournal(`the signature by ${approval.by.login} does not verify`);
  }
  return journal;
}

/** Other units as their journals describe them now. One whose journal is damaged is left out. */
export async function readUnits(services: Services, ids: readonly string[]): Promise<Unit[]> {
  const units: Unit[] = [];
  for (const id of ids) {
    const row = await findUnit(services.store, id);
    try {
      if (row) units.push((await loadJournal(services, row)).state);
    } catch (error) {
      if (!(error instanceof DamagedJournal)) throw error;
    }
  }
  return units;
}

export const packetOf = (
  { store, packets }: Services,
  { id, terms }: { id: string; terms: Pick<Unit['terms'], 'packet'> },
): Promise<FrozenPacket> =>
  packets.get(terms.packet, async () => openPacket((await loadArtifact(store.db, id, terms.packet)).toString()));

/** Brings a change's objects into this node's mirror, whichever node made it. */
export async function fetchChange({ services, repository, journal }: LoadedUnit, parents: string[], commit: string) {
  const unit = journal.state;
  const made = [unit.manifest, ...unit.earlierManifests].find(
    (manifest) => manifest?.change?.commit === commit,
  )?.change;
  if (!made || unit.terms.adopts) return repository.mirror.fetch([...parents, commit]);
  await repository.mirror.importChange(commit, async () => {
    await repository.mirror.fetch(parents);
    return loadArtifact(services.store.db, unit.id, made.pack.sha256);
  });
}

/** A check run's `external_id`: the unit, its journal's mark, and a digest of what the check shows. */
export const externalId = (unit: string, mark: string, content: string): string => `${unit}:${mark}:${content}`;

export function readExternalId(id: string): { mark: string; content: string } {
  const [, mark = '', content = ''] = id.split(':');
  return { mark, content };
}

/** An issue has no check run, so there the status comment carries the mark. */
export const markComment = (mark: string): string => `<!-- countersign:mark:${mark} -->`;

/** A revision moves a unit to another head, and must not leave behind what the one before shows. */
const latestCommits = (unit: Unit): string[] => [
  ...new Set([unit.head, ...(unit.candidate ? [unit.candidate.commit] : []), ...checkedCommits(unit).slice(-3)]),
];

/**
 * Throws DamagedJournal if a check run or status comment of the unit was written from events that the journal no longer holds.
 * It looks at its latest commits, or at `commits`, and returns the check runs on each.
 */
export async function checkMarks({ repository: { api }, journal }: LoadedUnit, commits = latestCommits(journal.state)) {
  const { id, profile, number } = journal.state;
  const onCommit = async (commit: string) => [commit, await api.checks(commit, checkName(profile, id))] as const;
  const checks = new Map(hasChecks(journal.state) ? await Promise.all(commits.map(onCommit)) : []);
  const status = `status:${id}`;
  // One that is pushed to before it is fully shown may have gone on at commits that the journal never knew.
  const isShown = checkedCommits(journal.state).length > 0 && renderedKeys(journal.state, status).length > 0;
  const mayHaveMovedOn = !commits.includes(journal.state.head) && !isShown;
  const comment =
    !hasChecks(journal.state) || mayHaveMovedOn
      ? await api.findComment({ number, thread: null }, `<!-- countersign:${status}:`)
      : null;
  const marks = [
    ...[...checks.values()].flat().map((check) => readExternalId(check.externalId).mark),
    ...(/^<!-- countersign:mark:(\S+) -->$/m.exec(comment?.body ?? '')?.slice(1) ?? []),
  ];
  await journal.reload();
  const isUnknown = comment !== null && hasChecks(journal.state) && renderedKeys(journal.state, status).length === 0;
  if (isUnknown || marks.some((mark) => !holdsMark(journal.links, mark))) {
    throw new DamagedJournal('it is older than what GitHub shows, as after restoring a backup');
  }
  return checks;
}
