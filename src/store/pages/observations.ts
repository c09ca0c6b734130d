import type { UnitView } from '../../unit/view.ts';
import { prepared } from '../prepared.ts';
import type { Store } from '../store.ts';

/** The part of a unit's view that only GitHub knows, and the lists of code owners of what is to be signed. */
export type StoredObservation = Pick<UnitView, 'repository' | 'headRef' | 'owedOwners' | 'ci'> & {
  ownerLists: string[][];
};

const upsertObservation = prepared((db, { unit, body }: { unit: string; body: string }) =>
  db
    .insertInto('observations')
    .values({ unit, body })
    .onConflict((conflict) => conflict.column('unit').doUpdateSet({ body }).where('observations.body', '!=', body)),
);

export async function saveObservation({ db }: Store, view: UnitView, ownerLists: string[][]): Promise<void> {
  const { headRef, owedOwners, ci } = view;
  const { name, url, cloneUrl } = view.repository;
  const repository = { name, url, cloneUrl, private: view.repository.private };
  const body = JSON.stringify({ repository, headRef, owedOwners, ci, ownerLists } satisfies StoredObservation);
  await upsertObservation(db, { unit: view.unit.id, body });
}

export async function loadObservation({ db }: Store, unit: string): Promise<StoredObservation | undefined> {
  const row = await db.selectFrom('observations').select('body').where('unit', '=', unit).executeTakeFirst();
  return row && JSON.parse(row.body);
}
