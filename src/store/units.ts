import { canonicalJson, parseStrictJson } from '../formats/json.ts';
import { DamagedJournal, type Link, nextLink } from '../unit/chain.ts';
import { UnitEvent } from '../unit/events.ts';
import { foldUnit } from '../unit/fold/fold.ts';
import { openStates, type State, type Unit } from '../unit/state.ts';
import type { Job } from './jobs/scheduler.ts';
import { type Alongside, type Journal, type JournalKind, openJournal } from './journal.ts';
import type { Tables } from './schema.ts';
import { type Database, type Store, transact } from './store.ts';

export type UnitRow = Tables['units'];
type Opened = Extract<UnitEvent, { type: 'opened' }>;

export type UnitJournal = Omit<Journal<UnitEvent, Unit>, 'append'> & {
  /** `wake` asks for a step, which anyone but the stepper itself should. */
  append(event: UnitEvent, options?: { wake?: boolean; alongside?: Alongside<Unit> }): Promise<void>;
};

const unitJournal: JournalKind<UnitEvent, Unit> = {
  schema: UnitEvent,
  fold: foldUnit,
  binding(event, last) {
    const { packet = null, policy = null } = 'terms' in event ? event.terms : (last ?? {});
    return { packet, policy };
  },
};

export const findUnit = ({ db }: Store, id: string): Promise<UnitRow | undefined> =>
  db.selectFrom('units').selectAll().where('id', '=', id).executeTakeFirst();

export const openingOf = (row: UnitRow): Opened => UnitEvent.parse(parseStrictJson(row.opening)) as Opened;

export async function openUnitJournal(store: Store, row: UnitRow): Promise<UnitJournal> {
  const journal = await openJournal(store, row.id, unitJournal);
  if (journal.links.length < row.seq) throw new DamagedJournal('its last events are missing');
  return Object.assign(Object.create(journal), {
    append: (event, { wake = false, alongside } = {}) =>
      journal.append(event, async (db, enqueue, after) => {
        const { state, terms } = after.state;
        // The head that an adoption offers may be anyone's commit.
        const candidate = terms.adopts ? null : after.state.candidate;
        const opening = 'terms' in event ? canonicalJson({ ...openingOf(row), terms: event.terms }) : undefined;
        // A rendering must not send a waiting unit to the back of the queue.
        const changedAt = state === journal.state.state && event.type !== 'placed' ? undefined : store.now();
        await db
          .updateTable('units')
          .set({
            state,
            candidate: candidate?.commit ?? null,
            seq: after.seq,
            opening,
            changed_at: changedAt,
            waits_for: after.state.waitsFor,
          })
          .where('id', '=', row.id)
          .execute();
        if (state === 'queued' && changedAt) enqueue({ kind: 'attempt', id: row.id, lane: row.installation });
        if (wake) await wakeWithin(store, db, enqueue, { id: row.id });
        await alongside?.(db, enqueue, after);
      }),
  } satisfies Pick<UnitJournal, 'append'>);
}

/** Throws ImpossibleHistory if the unit exists. */
export async function openUnit(
  store: Store,
  opened: Opened,
  home: { repo: string; installation: number },
  alongside: (db: Database) => Promise<void>,
): Promise<void> {
  const { id, repoId, pr, requester } = opened.origin;
  const at = store.now();
  await (await openJournal(store, id, unitJournal)).append(opened, async (db, enqueue) => {
    await alongside(db);
    await db
      .insertInto('units')
      .values({
        id,
        ...home,
        repo_id: repoId,
        pr,
        requester_id: requester.id,
        opening: canonicalJson(opened),
        state: 'queued',
        seq: 1,
        opened_at: at,
        changed_at: at,
        wake_at: at,
        wakes: 0,
        failures: 0,
        waits_for: opened.waitsFor ?? null,
      })
      .execute();
    enqueue({ kind: 'attempt', id, lane: home.installation });
    enqueue({ kind: 'step', id, lane: home.installation });
  });
}

/** Sets a damaged journal aside for inspection, and gives the unit one that says only that it failed, and why. */
export async function replaceDamagedJournal(store: Store, row: UnitRow, detail: string, head: string): Promise<void> {
  const opened = openingOf(row);
  const at = store.now();
  const events: UnitEvent[] = [
    opened,
    { type: 'head-moved', head },
    { type: 'ended', ending: { cause: 'journal', detail }, trigger: null },
  ];
  const links: Link[] = [];
  for (const event of events) {
    const entry = { at: event === opened ? row.opened_at : at, ...unitJournal.binding(opened, undefined), event };
    links.push(nextLink(store.journalKey, row.id, links.at(-1), entry));
  }
  await transact(store, async (db, enqueue) => {
    await db
      .updateTable('events')
      .set({ subject: `damaged:${row.id}:${at}` })
      .where('subject', '=', row.id)
      .execute();
    await db
      .insertInto('events')
      .values(links.map((link) => ({ subject: row.id, ...link })))
      .execute();
    const columns = { state: 'failed' as const, seq: links.length, changed_at: at };
    await db.updateTable('units').set(columns).where('id', '=', row.id).execute();
    await wakeWithin(store, db, enqueue, { id: row.id });
  });
}

type Which =
  'all' | { id: string } | { repoId: number; pr?: number } | { candidate: string } | { installation: number };

function select(db: Database, which: Which) {
  const units = db.selectFrom('units');
  if (which === 'all') return units;
  if ('id' in which) return units.where('id', '=', which.id);
  if ('candidate' in which) return units.where('candidate', '=', which.candidate);
  if ('installation' in which) return units.where('installation', '=', which.installation);
  const inRepository = units.where('repo_id', '=', which.repoId);
  return which.pr === undefined ? inRepository : inRepository.where('pr', '=', which.pr);
}

/** Oldest first. */
export const unitsOf = ({ db }: Store, which: Which, states?: readonly State[]): Promise<UnitRow[]> =>
  select(db, which)
    .selectAll()
    .$if(states !== undefined, (query) => query.where('state', 'in', states ?? []))
    .orderBy('opened_at')
    .execute();

async function wakeWithin(store: Store, db: Database, enqueue: (job: Job) => void, which: Which): Promise<void> {
  const chosen = select(db, which).select('id');
  const woken = await db
    .updateTable('units')
    .set((column) => ({ wake_at: store.now(), wakes: column('wakes', '+', 1) }))
    .where('id', 'in', which !== 'all' && 'id' in which ? chosen : chosen.where('state', 'in', openStates))
    .returning(['id', 'installation as lane'])
    .execute();
  for (const unit of woken) enqueue({ kind: 'step', ...unit });
}

/** The units that a webhook may be news to. */
export type Audience = { repoId: number; pr: number } | { candidate: string };

/** Returns a test of whether one of `audiences` has an open unit in it. Many cost no more queries than one. */
export async function withOpenUnits(db: Database, audiences: readonly Audience[]) {
  const open = db.selectFrom('units').select(['repo_id', 'pr', 'candidate']).where('state', 'in', openStates);
  const pulls = audiences.filter((one) => 'pr' in one);
  const [repoIds, numbers] = [pulls.map(({ repoId }) => repoId), pulls.map(({ pr }) => pr)];
  const commits = audiences.flatMap((one) => ('candidate' in one ? one.candidate : []));
  const found = [
    ...(pulls.length > 0 ? await open.where('repo_id', 'in', repoIds).where('pr', 'in', numbers).execute() : []),
    ...(commits.length > 0 ? await open.where('candidate', 'in', commits).execute() : []),
  ];
  return (one: Audience): boolean =>
    found.some((unit) =>
      'pr' in one ? unit.repo_id === one.repoId && unit.pr === one.pr : unit.candidate === one.candidate,
    );
}

/** Asks for a step of one unit, or of every open unit that fits. */
export const wake = (store: Store, which: Which): Promise<void> =>
  transact(store, (db, enqueue) => wakeWithin(store, db, enqueue, which));

/** Sets the next step's time, unless the unit was woken since `row` was read. */
export async function sleepUntil({ db }: Store, row: UnitRow, wakeAt: number | null, failures: number): Promise<void> {
  await db
    .updateTable('units')
    .set({ wake_at: wakeAt === null ? null : Math.ceil(wakeAt), failures })
    .where('id', '=', row.id)
    .where('wakes', '=', row.wakes)
    .execute();
}

/** Follows a repository that was renamed, transferred or installed again. */
export async function rehome({ db, now }: Store, repoId: number, home: { repo: string; installation: number }) {
  const units = db.updateTable('units').where('repo_id', '=', repoId);
  // One that could not be reached may have a check to close.
  await units
    .set({ wake_at: now() })
    .where('installation', '!=', home.installation)
    .where('failures', '>', 0)
    .execute();
  await units
    .set(home)
    .where((unit) => unit.not(unit.and(home)))
    .execute();
}

export async function countOpenedBy({ db }: Store, requesterId: number, sinceMs: number): Promise<number> {
  const units = db.selectFrom('units').where('requester_id', '=', requesterId).where('opened_at', '>', sinceMs);
  return (await units.select((row) => row.fn.countAll<number>().as('count')).executeTakeFirstOrThrow()).count;
}

/** Queued units in the order they should run: repositories with the fewest attempts running first, then the oldest. */
export const queuedFairly = ({ db, now }: Store, limit: number): Promise<UnitRow[]> =>
  db
    .selectFrom('units')
    .selectAll()
    .where('state', '=', 'queued')
    .where('waits_for', 'is', null)
    .where('id', 'not in', db.selectFrom('leases').select('name').where('expires_at', '>', now()))
    .orderBy((outer) =>
      // Written as a join, SQLite would begin with every unit that the repository ever had.
      outer
        .selectFrom('leases')
        .whereRef('units.repo_id', '=', (lease) =>
          lease.selectFrom('units as running').select('running.repo_id').whereRef('running.id', '=', 'leases.name'),
        )
        .select((row) => row.fn.countAll().as('count')),
    )
    .orderBy('changed_at')
    .limit(limit)
    .execute();

type UnitFilter = { repo?: string; states?: readonly State[]; limit: number };

export const latestUnits = ({ db }: Store, filter: UnitFilter) =>
  db
    .selectFrom('units')
    .selectAll()
    .$if(filter.repo !== undefined, (query) =>
      query.where((row) => row(row.fn('lower', ['repo']), '=', filter.repo?.toLowerCase())),
    )
    .$if(filter.states !== undefined, (query) => query.where('state', 'in', filter.states ?? []))
    .orderBy('opened_at', 'desc')
    .limit(filter.limit)
    .execute();

export const countOpenUnits = ({ db }: Store): Promise<{ state: State; count: number }[]> =>
  db
    .selectFrom('units')
    .select((row) => ['state', row.fn.countAll<number>().as('count')])
    .where('state', 'in', openStates)
    .groupBy('state')
    .execute();
