import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { AnswerCache } from '../../formats/cache.ts';
import { patchByFile, splitPatch } from '../../formats/patch.ts';
import { diffsOfFile } from '../../git/adopted.ts';
import { diffOfFile } from '../../git/file-diff.ts';
import { gitMerge } from '../../git/merge.ts';
import { fileDiffBytes } from '../../messages/page/diff.ts';
import { progressOf, viewOf, watchAttempt } from '../../render/view.ts';
import { fetchChange, loadJournal, packetOf } from '../../services/loaded-unit.ts';
import type { Repository } from '../../services/repository.ts';
import type { Services } from '../../services/services.ts';
import { loadArtifact } from '../../store/artifacts.ts';
import { lastRepositoryChange } from '../../store/meta.ts';
import { loadObservation, type StoredObservation, saveObservation } from '../../store/pages/observations.ts';
import { findUnit, type UnitRow } from '../../store/units.ts';
import { targetOf } from '../../targets/table.ts';
import { checkKey, isFinal, parentsOf, type Unit } from '../../unit/state.ts';
import type { Access } from './access.ts';
import type { PageUnit } from './unit.ts';

const patienceMs = 5000;

/** Gives a unit as its check last showed it, which takes the store alone. */
export function unitLoader(services: Services, access: Access) {
  const { store, log } = services;
  const reached = new AnswerCache<Repository | null>({ max: 2000, period: { now: store.now, ms: 10_000 } });

  /** Null while GitHub does not answer, or once the App has lost the repository. */
  const reach = async (row: UnitRow) =>
    reached.get(
      `${row.installation} ${row.repo_id} ${await lastRepositoryChange(store, row.repo_id)}`,
      () =>
        new Promise((resolve) => {
          const timer = setTimeout(resolve, patienceMs, null);
          access
            .repository(row.installation, row.repo_id)
            .catch((err) => log.warn({ err }, 'a page goes without GitHub') ?? null)
            .then(resolve)
            .finally(() => clearTimeout(timer));
        }),
    );

  /** For a unit that has not been rendered yet, or not since observations are kept. */
  async function firstObservation(unit: Unit, repository: Repository | null): Promise<StoredObservation | null> {
    const target = repository && (await targetOf(repository, unit).read());
    return target && { repository, headRef: target.headRef, owedOwners: [], ci: [], ownerLists: [] };
  }

  return async function load(id: string): Promise<PageUnit | 'unobserved' | undefined> {
    const row = await findUnit(store, id);
    if (!row) return undefined;
    const repository = await reach(row);
    const journal = await loadJournal(services, row);
    const { state: unit, entries } = journal;
    const stored = await loadObservation(store, id);
    const observed = stored ?? (await firstObservation(unit, repository));
    if (!observed) return 'unobserved';
    const { ownerLists, ...seen } = observed;
    // Unless GitHub says that the repository is still private, it may be public by now.
    const { name, url, cloneUrl } = repository ?? seen.repository;
    const place = { name, url, cloneUrl, private: repository?.private ?? false };
    const view = await viewOf(services, unit, {
      ...seen,
      repository: place,
      progress: await progressOf(services, unit),
    });
    if (!stored && isFinal(unit.state)) await saveObservation(store, view, { ownerLists });
    const check = unit.ledger.done.get(checkKey(unit.head))?.receipt.url;
    return {
      view: { ...view, links: { ...view.links, check: typeof check === 'string' ? check : null } },
      entries,
      ownerLists,
      repository,
      activity: (await watchAttempt(services, unit)).note?.activity ?? [],
      packet: async (packet) => (await packetOf(services, { id, terms: { packet } })).packet,
      transcript: async ({ transcript }) =>
        transcript && !unit.purged ? promisify(gunzip)(await loadArtifact(store.db, id, transcript.sha256)) : null,
      picture: (of, { content }) => loadArtifact(store.db, of, content.sha256),
      async fetchDiff(commit, file) {
        if (!repository) return null;
        await fetchChange({ services, repository, row, journal }, parentsOf(unit), commit);
        const { gitDir } = repository.mirror;
        const { base, other, adopts } = unit.terms;
        // A merge's change is what it adds to git's own.
        const ends = { from: other ? (await gitMerge(gitDir, base, other)).tree : base, to: commit };
        const { text, truncated } = await (adopts
          ? diffsOfFile(gitDir, adopts, file, fileDiffBytes)
          : diffOfFile(gitDir, ends, file, fileDiffBytes));
        return { text: patchByFile(splitPatch(text))(file), truncated };
      },
    };
  };
}
