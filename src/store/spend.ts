import { randomUUID } from 'node:crypto';
import { type Allowance, budgetRefusal } from '../core/budget.ts';
import type { Purse, Spend } from '../core/usage.ts';
import { writeMeta } from './meta.ts';
import { type Database, type Store, transact } from './store.ts';

export type Spender = { unit: string; repo_id: number; installation: number };
export type SpendLimits = Record<Allowance['scope'], Allowance['limit']>;

const dayOf = (ms: number): string => new Date(ms).toISOString().slice(0, 10);

/** A reservation that is older than this was abandoned, and nothing waits for it. */
const longestRequestMs = 10 * 60_000;

function total(
  db: Database,
  where: Partial<Spender & { day: string }>,
  reservedBefore = Number.MAX_SAFE_INTEGER,
): Promise<Spend> {
  return db
    .selectFrom('spend')
    .select(({ fn, lit }) => [
      fn.coalesce(fn.sum<number>('usd'), lit(0)).as('usd'),
      fn.coalesce(fn.sum<number>('tokens'), lit(0)).as('tokens'),
    ])
    .where((row) => row.and(where))
    .where((row) => row.or([row('reserved_at', 'is', null), row('reserved_at', '<', reservedBefore)]))
    .executeTakeFirstOrThrow();
}

export const spentBy = ({ db }: Store, unit: string): Promise<Spend> => total(db, { unit });

/** Names a budget that is used up, by default without counting requests that are still under way. */
export async function spendRefusal(
  db: Database,
  spender: Spender,
  limits: SpendLimits,
  nowMs: number,
  reservedBefore = nowMs - longestRequestMs,
) {
  const { unit, repo_id, installation } = spender;
  const day = dayOf(nowMs);
  return budgetRefusal([
    { scope: 'unit', limit: limits.unit, counted: await total(db, { unit }, reservedBefore) },
    {
      scope: 'repository',
      limit: limits.repository,
      counted: await total(db, { installation, day, repo_id }, reservedBefore),
    },
    {
      scope: 'installation',
      limit: limits.installation,
      counted: await total(db, { installation, day }, reservedBefore),
    },
  ]);
}

/** Counts every model request in the store, so that a budget holds across attempts, restarts and nodes. */
export const storedPurse = (store: Store, spender: Spender, limits: SpendLimits): Purse => ({
  reserve: (estimate) =>
    transact(store, async (db) => {
      // Writing this row makes an installation's reservations take turns.
      await writeMeta(db, `spend:${spender.installation}`, '');
      const refused = await spendRefusal(db, spender, limits, store.now(), Number.MAX_SAFE_INTEGER);
      if (refused) {
        const final = await spendRefusal(db, spender, limits, store.now());
        return final ? { refused: final } : { refused, unsettled: true };
      }
      const id = randomUUID();
      const columns = ({ usd, tokens }: Spend) => ({ usd, tokens: Math.ceil(tokens) });
      await db
        .insertInto('spend')
        .values({ id, ...spender, day: dayOf(store.now()), ...columns(estimate), reserved_at: store.now() })
        .execute();
      return {
        async settle(actual: Spend) {
          await store.db
            .updateTable('spend')
            .set({ ...columns(actual), reserved_at: null })
            .where('id', '=', id)
            .execute();
        },
      };
    }),
});

export async function removeSpend(db: Database, unit: string, nowMs: number): Promise<void> {
  await db.deleteFrom('spend').where('unit', '=', unit).where('day', '<', dayOf(nowMs)).execute();
}
