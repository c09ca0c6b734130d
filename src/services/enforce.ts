import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { canonicalJson } from '../formats/json.ts';
import { inRepository } from '../github/app/events.ts';
import { replies } from '../messages/replies/replies.ts';
import { backgroundOf, deliveryInbox } from '../store/deliveries.ts';
import { readMeta, writeMeta } from '../store/meta.ts';
import type { Store } from '../store/store.ts';
import { policyPaths } from '../unit/names.ts';
import { policyAt } from './policy.ts';
import type { Repository } from './repository.ts';
import type { Services } from './services.ts';

/** The App's own delivery: merge checks may be missing or outdated. `scope` says on which heads. */
export const MergeChecksDue = z.strictObject({
  type: z.literal('merge-checks'),
  ...inRepository,
  scope: z.discriminatedUnion('of', [
    z.strictObject({ of: z.literal('repository') }),
    z.strictObject({ of: z.literal('pull-request'), number: z.int(), head: z.string().optional() }),
    z.strictObject({ of: z.literal('base'), branch: z.string() }),
    z.strictObject({ of: z.literal('head'), sha: z.string() }),
    z.strictObject({ of: z.literal('group'), ref: z.string(), sha: z.string(), base: z.string() }),
  ]),
});
export type MergeChecksDue = z.infer<typeof MergeChecksDue>;
export type Scope = MergeChecksDue['scope'];

type Home = Pick<Repository, 'id' | 'name' | 'installation'>;

/** The policy's `enforce` when it was last read. Asking costs no request. */
export const isEnforced = async ({ db }: Store, repoId: number): Promise<boolean> =>
  (await readMeta(db, `enforce:${repoId}`)) === 'true';

/** A repository's merge checks share a topic, so that no two writers meet on a head, and no command waits for them. */
function queue(store: Store, { id, name, installation }: Home, scope: Scope, cause: string): Promise<void> {
  const event: MergeChecksDue = { type: 'merge-checks', installationId: installation, repository: { id, name }, scope };
  const topic = backgroundOf(`merge-checks-${id}`);
  return deliveryInbox(store)({ id: `merge-checks-${cause}`, topic, installation, event: canonicalJson(event) });
}

/** Asks for the merge checks of `scope`, once for each `cause`, if the repository has them. */
export async function queueMergeChecks(store: Store, home: Home, scope: Scope, cause: string = randomUUID()) {
  if (await isEnforced(store, home.id)) await queue(store, home, scope, cause);
}

type Found = Awaited<ReturnType<typeof policyAt>>;

/** Undefined for a policy that is invalid. */
function enforceOf(found: Found | undefined): boolean | undefined {
  if (found && 'policy' in found) return found.policy.enforce;
  return !found || found.reply === replies.noPolicy() ? false : undefined;
}

const mostEdits = 20;

/** Records `enforce` from the policy at `commit`, or while that is invalid, from the last valid one. */
export async function noteEnforce(services: Services, repository: Repository, commit: string, found?: Found) {
  const { store } = services;
  let enforce = enforceOf(found);
  // The history also tells of a policy that this store never saw. It does not hold what a shared policy said then.
  if (enforce === undefined && !found?.sharedRepository) {
    await repository.mirror.fetch([commit]);
    for (const edit of await repository.mirror.latestCommits(commit, mostEdits, policyPaths))
      enforce ??= enforceOf(await policyAt(services, repository, edit));
  }
  if (enforce === undefined || enforce === (await isEnforced(store, repository.id))) return;
  // Pull requests that are open already send no event.
  if (enforce) await queue(store, repository, { of: 'repository' }, randomUUID());
  await writeMeta(store.db, `enforce:${repository.id}`, String(enforce));
}
