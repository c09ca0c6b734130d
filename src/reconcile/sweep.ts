import { z } from 'zod';
import { canonicalJson } from '../formats/json.ts';
import { type App, listInstallations } from '../github/app/app.ts';
import { listFailedDeliveries, redeliver, redeliveryWindowMs } from '../github/app/deliveries.ts';
import type { RepositoryInfo } from '../github/repositories.ts';
import { listReachable } from '../services/repository.ts';
import type { Services } from '../services/services.ts';
import { triggeringPolicy } from '../services/triggers.ts';
import { deliveryInbox, hasDelivery, removeHandledBefore, topicOf } from '../store/deliveries.ts';
import { pullBackFromFuture } from '../store/future.ts';
import { acquire, removeDeadLeases } from '../store/leases.ts';
import { readMeta, writeMeta } from '../store/meta.ts';
import { findUnit, rehome, wake } from '../store/units.ts';
import { unitOfCheck } from '../unit/names.ts';

/** The sweep's own delivery: a check run that waits on a unit of which the store knows nothing. */
export const Orphan = z.strictObject({
  type: z.literal('orphan'),
  installationId: z.int(),
  repository: z.strictObject({ id: z.int(), name: z.string() }),
  number: z.int(),
  sha: z.string(),
  name: z.string(),
});
export type Orphan = z.infer<typeof Orphan>;

const minuteMs = 60_000;

/**
 * Does the chores that are due. Each takes a lease as long as its period and keeps it, so in a fleet one node does
 * each. A unit has its own next step in the store, up to the one that purges it.
 */
export async function sweep(services: Services, app: App, stop: AbortSignal): Promise<void> {
  const { store, log } = services;
  await pullBackFromFuture(store);
  const chores = [
    ['redeliver', 5 * minuteMs, () => askForRedelivery(services, app)],
    ['prune', 60 * minuteMs, () => prune(services)],
    // After a restore, nothing in the store says that a unit is behind what GitHub shows.
    ['look', 12 * 60 * minuteMs, () => wake(store, 'all')],
    ['orphans', 12 * 60 * minuteMs, () => findOrphans(services, app, stop)],
  ] as const;
  for (const [name, periodMs, chore] of chores) {
    try {
      if (!stop.aborted && (await acquire(store, `sweep:${name}`, periodMs))) await chore();
    } catch (error) {
      log.warn({ err: error, chore: name }, 'sweep will try again');
    }
  }
}

/** GitHub never sends a failed webhook again unless it is asked to. */
async function askForRedelivery({ store, log }: Services, app: App): Promise<void> {
  const startedAt = store.now();
  // GitHub's list can lag, so each sweep overlaps the one before.
  const sinceMs = Math.max(Number(await readMeta(store.db, 'redelivered-until')) || 0, startedAt - redeliveryWindowMs);
  let until = startedAt - 10 * minuteMs;
  for (const { id, guid, status, firstAt } of await listFailedDeliveries(app.client, sinceMs)) {
    // What was refused as malformed or too large would be refused again.
    if (status === 400 || status === 413 || (await hasDelivery(store, guid))) continue;
    log.info({ delivery: guid }, 'asking GitHub to redeliver');
    await redeliver(app.client, id).catch((err) => log.warn({ err, delivery: guid }, 'GitHub did not redeliver'));
    until = Math.min(until, Date.parse(firstAt));
  }
  await writeMeta(store.db, 'redelivered-until', String(until));
}

async function prune({ store }: Services): Promise<void> {
  await removeHandledBefore(store, store.now() - 2 * redeliveryWindowMs);
  await removeDeadLeases(store);
}

// What is read at once shares its requests.
const repositoriesAtOnce = 20;
const pullsAtOnce = 50;

const inGroups = <Item>(items: Item[], size: number): Item[][] =>
  Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));

/** Looks for what this store has never heard of, as after restoring a backup: schedules, and checks that wait on a unit. */
async function findOrphans(services: Services, app: App, stop: AbortSignal): Promise<void> {
  const { store, log } = services;
  const accept = deliveryInbox(store);
  async function searchRepository(installationId: number, { id, name }: RepositoryInfo): Promise<void> {
    const repository = await services.repository(installationId, id, name);
    const { api } = repository;
    const [pulls] = await Promise.all([
      api.openPullRequests(),
      triggeringPolicy(services, repository).catch((err) => log.debug({ err }, 'schedules were not read')),
    ]);
    for (const some of inGroups(pulls, pullsAtOnce)) {
      if (stop.aborted) return;
      const found = await Promise.all(some.map(async (pull) => ({ ...pull, checks: await api.checks(pull.head) })));
      for (const { number, head: sha, checks } of found) {
        for (const check of checks) {
          const unit = unitOfCheck(check.name);
          const isLatest = checks.find((other) => other.name === check.name) === check;
          const waits = !check.completed || check.conclusion === 'action_required';
          if (!unit || !isLatest || !waits || (await findUnit(store, unit))) continue;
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

  for (const { id, suspended } of await listInstallations(app.client)) {
    if (!suspended)
      await search(id).catch((error) => log.warn({ err: error, installation: id }, 'installation was not swept'));
  }
}
