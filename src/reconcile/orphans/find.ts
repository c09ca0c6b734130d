import { z } from 'zod';
import { canonicalJson } from '../../formats/json.ts';
import { type App, listInstallations } from '../../github/app/app.ts';
import { inRepository } from '../../github/app/events.ts';
import type { OwnCheck } from '../../github/checks.ts';
import type { RepositoryInfo } from '../../github/repositories.ts';
import { inGroups } from '../../process/batches.ts';
import { listReachable } from '../../services/repository.ts';
import type { Services } from '../../services/services.ts';
import { triggeringPolicy } from '../../services/triggers.ts';
import { deliveryInbox, topicOf } from '../../store/deliveries.ts';
import { acquire } from '../../store/leases.ts';
import { findUnit, rehome } from '../../store/units.ts';
import { transportRoot, unitOfCheck, unitOfTransportRef } from '../../unit/names.ts';
import { sweepMergeChecks } from '../merge-check/report.ts';
import { queueMerges } from '../record-merges.ts';

/** The sweep's own delivery: a check run that waits on a unit of which the store knows nothing. */
export const Orphan = z.strictObject({
  type: z.literal('orphan'),
  ...inRepository,
  number: z.int(),
  sha: z.string(),
  name: z.string(),
});
export type Orphan = z.infer<typeof Orphan>;

/** The same for transport refs. */
export const OrphanRefs = z.strictObject({ type: z.literal('orphan-refs'), ...inRepository, unit: z.string() });

export const isWaiting = ({ completed, conclusion }: Pick<OwnCheck, 'completed' | 'conclusion'>): boolean =>
  !completed || conclusion === 'action_required';

// What is read at once shares its requests.
const repositoriesAtOnce = 20;
const pullsAtOnce = 50;

/**
 * Looks for what this store has never heard of, as after restoring a backup: schedules, merges, checks that wait on a
 * unit, and heads whose merge check is missing or wrong.
 */
export async function findOrphans(services: Services, app: App, stop: AbortSignal): Promise<void> {
  const { store, log } = services;
  const accept = deliveryInbox(store);
  async function searchRepository(installationId: number, { id, name }: RepositoryInfo): Promise<void> {
    const repository = await services.repository(installationId, id, name);
    const { api } = repository;
    const [pulls] = await Promise.all([
      api.openPullRequests(),
      triggeringPolicy(services, repository).catch((err) => log.debug({ err }, 'schedules were not read')),
      queueMerges(services, repository).catch((err) => log.warn({ err, repo: name }, 'merges were not read')),
    ]);
    const withChecks: Parameters<typeof sweepMergeChecks>[2] = [];
    for (const some of inGroups(pulls, pullsAtOnce)) {
      if (stop.aborted) return;
      const found = await Promise.all(some.map(async (pull) => ({ ...pull, checks: await api.checks(pull.head) })));
      withChecks.push(...found);
      for (const { number, head: sha, checks } of found) {
        for (const check of checks) {
          const unit = unitOfCheck(check.name);
          const isLatest = checks.find((other) => other.name === check.name) === check;
          if (!unit || !isLatest || !isWaiting(check) || (await findUnit(store, unit))) continue;
          const event: Orphan = {
            type: 'orphan',
            installationId,
            repository: { id, name },
            number,
            sha,
            name: check.name,
          };
          const topic = topicOf(id, number);
          await accept({ id: `orphan-${check.id}`, topic, installation: installationId, event: canonicalJson(event) });
        }
      }
    }
    await sweepMergeChecks(services, repository, withChecks);
  }

  async function search(installation: number): Promise<void> {
    const repositories = await listReachable(app.installation(installation));
    for (const { id, name } of repositories) await rehome(store, id, { repo: name, installation });
    for (const some of inGroups(repositories, repositoriesAtOnce)) {
      if (stop.aborted) return;
      const searches = some.map((about) =>
        searchRepository(installation, about).catch((err) =>
          log.warn({ err, repo: about.name }, 'repository was not swept'),
        ),
      );
      await Promise.all(searches);
    }
  }

  await eachInstallation(services, app, search);
}

async function eachInstallation({ log }: Services, app: App, search: (installation: number) => Promise<void>) {
  for (const { id, suspended } of await listInstallations(app.client)) {
    if (!suspended)
      await search(id).catch((error) => log.warn({ err: error, installation: id }, 'installation was not swept'));
  }
}

const hoursForAll = 12;
const leastPerHour = 10;

/**
 * Looks for transport refs of units that this store has never heard of, which finds those on issues, closed pull requests
 * and earlier heads too. That takes a request for each repository, so each hour's call takes a share of them.
 */
export async function findOrphanRefs(services: Services, app: App, stop: AbortSignal): Promise<void> {
  const { store, log } = services;
  const accept = deliveryInbox(store);
  async function searchRepository(installationId: number, { id, name }: RepositoryInfo): Promise<void> {
    const { api } = await services.repository(installationId, id, name);
    // A unit is in the store before it has a ref, so one that is just being opened is found there.
    const pins = await api.refsUnder(transportRoot);
    for (const [unit, commit] of new Map(pins.map(({ ref, commit }) => [unitOfTransportRef(ref), commit]))) {
      if (!unit || (await findUnit(store, unit))) continue;
      const event: z.infer<typeof OrphanRefs> = { type: 'orphan-refs', installationId, repository: { id, name }, unit };
      // A topic of its own, so that no command waits behind it.
      const topic = topicOf(`orphans-${id}`);
      await accept({
        id: `orphan-${id}-${unit}-${commit}`,
        topic,
        installation: installationId,
        event: canonicalJson(event),
      });
    }
  }

  async function search(installation: number): Promise<void> {
    const repositories = await listReachable(app.installation(installation));
    let share = Math.max(leastPerHour, Math.ceil(repositories.length / hoursForAll));
    for (const about of repositories) {
      if (stop.aborted || share === 0) return;
      if (!(await acquire(store, `sweep:refs:${about.id}`, hoursForAll * 3600_000))) continue;
      share--;
      await searchRepository(installation, about).catch((err) =>
        log.warn({ err, repo: about.name }, 'repository was not swept'),
      );
    }
  }

  await eachInstallation(services, app, search);
}
