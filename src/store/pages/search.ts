import { type ExpressionBuilder, sql } from 'kysely';
import type { Packet } from '../../unit/packet.ts';
import type { State } from '../../unit/state.ts';
import type { Tables } from '../schema.ts';
import type { Database, Store } from '../store.ts';
import type { UnitRow } from '../units.ts';
import { foldCase, foldLogin, searchTextOf } from './search-text.ts';

/** A unit's later packets have the task of its first. */
export async function saveSearchText(db: Database, packet: Packet): Promise<void> {
  await db
    .insertInto('search_texts')
    .values(searchTextOf(packet))
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

const numbered = /^(?:(?:https?:\/\/)?[^/]+\/)?([\w.-]+\/[\w.-]+)(?:\/pull\/|\/issues\/|#)(\d{1,15})(?:[/?#.].*)?$/;

/** A word of a search, with what else it may stand for: a number, perhaps of one repository, or a unit. */
export type Term = { word: string; number: number | null; repo: string | undefined; unit: string };

export const termsOf = (search: string): Term[] =>
  [...new Set(foldCase(search).match(/\S+/g))].map((word) => {
    const [, repo, number = /^#?(\d{1,15})$/.exec(word)?.[1]] = numbered.exec(word) ?? [];
    return { word, repo, number: number ? Number(number) : null, unit: /\/units\/(\w+)/.exec(word)?.[1] ?? word };
  });

function fits(row: ExpressionBuilder<Tables, 'units' | 'search_texts'>, { word, number, repo, unit }: Term) {
  const inTask = sql<boolean>`task like ${`%${word.replace(/[!%_]/g, '!$&')}%`} escape '!'`;
  const others = [row('requester', '=', foldLogin(word)), row('id', '=', unit)];
  if (number === null) return row.or([inTask, ...others]);
  const hasNumber = row('pr', '=', number);
  if (repo) return row.and([hasNumber, row(row.fn('lower', ['repo']), '=', repo)]);
  return word.startsWith('#') ? hasNumber : row.or([hasNumber, inTask, ...others]);
}

/** A place in a list. Units that arrive go above it, so they never shift what follows. */
export type Cursor = { changedAt: number; id: string };

type Listing = { repoIds: number[]; states: readonly State[]; terms?: Term[]; before?: Cursor | undefined };

/** The units that fit every term, the latest to change first. `next` is set if there are more than `limit`. */
export async function listUnits(
  { db }: Store,
  { repoIds, states, terms = [], before }: Listing,
  limit: number,
): Promise<{ rows: UnitRow[]; next: Cursor | undefined }> {
  if (repoIds.length === 0 || states.length === 0) return { rows: [], next: undefined };
  const found = await db
    .selectFrom('units')
    .leftJoin('search_texts', 'unit', 'id')
    .selectAll('units')
    .where('repo_id', 'in', repoIds)
    .where('state', 'in', states)
    .where((row) => row.and(terms.map((term) => fits(row, term))))
    .$if(before !== undefined, (query) =>
      query.where(sql<boolean>`(changed_at, id) < (${before?.changedAt}, ${before?.id})`),
    )
    .orderBy('changed_at', 'desc')
    .orderBy('id', 'desc')
    .limit(limit + 1)
    .execute();
  const last = found.length > limit ? found[limit - 1] : undefined;
  return { rows: found.slice(0, limit), next: last && { changedAt: last.changed_at, id: last.id } };
}
