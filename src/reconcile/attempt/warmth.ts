import { acquire, readLease } from '../../store/leases.ts';
import type { Store } from '../../store/store.ts';
import type { UnitRow } from '../../store/units.ts';

/** How long a unit waits for a runner that has its repository, before any other takes it. */
const warmGraceMs = 2000;

/** A lease of this name says that some runner has lately worked on the repository. */
const leaseOf = (repoId: number): string => `warm:${repoId}`;
const warmForMs = 6 * 3600_000;

export const noteWarmth = (store: Store, repoId: number) => acquire(store, leaseOf(repoId), warmForMs);

/** Whether a runner that would have to fetch and set up the repository should leave the unit to others for now. */
export async function isForWarmRunner(store: Store, { repo_id, changed_at }: UnitRow): Promise<boolean> {
  if (Math.abs(store.now() - changed_at) >= warmGraceMs) return false;
  return ((await readLease(store, leaseOf(repo_id)))?.expires_at ?? 0) > store.now();
}
