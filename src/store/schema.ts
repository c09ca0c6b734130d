import { type CreateTableBuilder, type Kysely, Migrator, sql } from 'kysely';
import { sha256 } from '../formats/json.ts';
import { openStates, type State } from '../unit/state.ts';
import { searchTextOf } from './pages/search-text.ts';

/** Times are epoch milliseconds. */
export type Tables = {
  meta: { name: string; value: string };
  /** `due_at` is null once a delivery has been handled or given up. */
  deliveries: {
    id: string;
    topic: string;
    installation: number;
    event: string;
    received_at: number;
    due_at: number | null;
    failures: number;
  };
  events: { subject: string; seq: number; body: string; mac: string };
  /** An index over the journals, for finding and scheduling units. Nothing is decided from it. */
  units: {
    id: string;
    repo_id: number;
    repo: string;
    installation: number;
    pr: number;
    requester_id: number;
    /** The `opened` event with the latest terms, from which a damaged journal is replaced. */
    opening: string;
    state: State;
    candidate: string | null;
    seq: number;
    opened_at: number;
    changed_at: number;
    wake_at: number | null;
    /** Rises with every wake, so that a step can tell that it missed one. */
    wakes: number;
    failures: number;
    /** Set while a queued unit waits for its turn in a stack. */
    waits_for: string | null;
    /** The unit's standing in its stack when the other units were last woken for it. */
    standing: string | null;
  };
  artifacts: { unit: string; sha256: string; bytes: Buffer };
  leases: { name: string; holder: string; renewed_at: number; expires_at: number; note: string | null };
  spend: {
    id: string;
    unit: string;
    repo_id: number;
    installation: number;
    day: string;
    usd: number;
    tokens: number;
    /** Null once it is settled. */
    reserved_at: number | null;
  };
  /** What GitHub said when a unit's check was last rendered, for its page to show. Nothing is decided from it. */
  observations: { unit: string; body: string };
  /** What the home page's search reads, with its case folded. */
  search_texts: { unit: string; requester: string; task: string };
  /** `id` is a digest of the cookie, without which `sealed` cannot be opened. */
  sessions: { id: string; sealed: string; expires_at: number };
  /** Public halves, by WebAuthn's credential id. A key counts only if GitHub or the policy lists it. */
  passkeys: { user_id: number; id: string; key: string; name: string | null; created_at: number };
};

/** Every table with its primary key. */
export const primaryKeys = {
  meta: ['name'],
  deliveries: ['id'],
  events: ['subject', 'seq'],
  units: ['id'],
  artifacts: ['unit', 'sha256'],
  leases: ['name'],
  spend: ['id'],
  observations: ['unit'],
  search_texts: ['unit'],
  sessions: ['id'],
  passkeys: ['user_id', 'id'],
} as const satisfies { [Table in keyof Tables]: (keyof Tables[Table])[] };

type Column = 'text' | 'bigint' | 'double precision' | 'bytea';

const tableMaker =
  (db: Kysely<unknown>) =>
  async (name: keyof Tables, required: Record<string, Column>, optional: Record<string, Column> = {}) => {
    let builder: CreateTableBuilder<string, string> = db.schema.createTable(name);
    for (const [column, type] of Object.entries(required))
      builder = builder.addColumn(column, type, (c) => c.notNull());
    for (const [column, type] of Object.entries(optional)) builder = builder.addColumn(column, type);
    await builder.addPrimaryKeyConstraint(`${name}_key`, [...primaryKeys[name]]).execute();
  };

async function createTables(db: Kysely<unknown>): Promise<void> {
  const table = tableMaker(db);
  const index = (name: keyof Tables, ...columns: string[]) =>
    db.schema
      .createIndex(`${name}_by_${columns.join('_')}`)
      .on(name)
      .columns(columns);

  await table('meta', { name: 'text', value: 'text' });
  await table(
    'deliveries',
    { id: 'text', topic: 'text', installation: 'bigint', event: 'text', received_at: 'bigint', failures: 'bigint' },
    { due_at: 'bigint' },
  );
  // Most deliveries are done on arrival, and no query looks for those.
  await index('deliveries', 'due_at').where(sql.ref('due_at'), 'is not', null).execute();
  await index('deliveries', 'topic', 'due_at').where(sql.ref('due_at'), 'is not', null).execute();
  await table('events', { subject: 'text', seq: 'bigint', body: 'text', mac: 'text' });
  await table(
    'units',
    {
      id: 'text',
      repo_id: 'bigint',
      repo: 'text',
      installation: 'bigint',
      pr: 'bigint',
      requester_id: 'bigint',
      opening: 'text',
      state: 'text',
      seq: 'bigint',
      opened_at: 'bigint',
      changed_at: 'bigint',
      wakes: 'bigint',
      failures: 'bigint',
    },
    { candidate: 'text', wake_at: 'bigint' },
  );
  await index('units', 'repo_id', 'pr').execute();
  await index('units', 'state', 'changed_at').execute();
  await index('units', 'wake_at').execute();
  await index('units', 'candidate').execute();
  await index('units', 'requester_id', 'opened_at').execute();
  await table('artifacts', { unit: 'text', sha256: 'text', bytes: 'bytea' });
  await table('leases', { name: 'text', holder: 'text', renewed_at: 'bigint', expires_at: 'bigint' }, { note: 'text' });
  await table(
    'spend',
    {
      id: 'text',
      unit: 'text',
      repo_id: 'bigint',
      installation: 'bigint',
      day: 'text',
      usd: 'double precision',
      tokens: 'bigint',
    },
    { reserved_at: 'bigint' },
  );
  await index('spend', 'unit').execute();
  await index('spend', 'installation', 'day').execute();
}

async function createPageTables(db: Kysely<unknown>): Promise<void> {
  const table = tableMaker(db);
  await table('observations', { unit: 'text', body: 'text' });
  await table('sessions', { id: 'text', sealed: 'text', expires_at: 'bigint' });
  await table('passkeys', { user_id: 'bigint', id: 'text', key: 'text', created_at: 'bigint' });
  // Each open unit's next step gives it an observation.
  await sql`update units set wake_at = changed_at where state in (${sql.join(openStates)})`.execute(db);
}

/**
 * 0.2.0 read every transport ref as missing. This asks for a step of each unit that it froze, and of each whose
 * removal of a ref git never confirmed, since a purged unit has no further step.
 */
async function wakeMisreadUnits(db: Kysely<unknown>): Promise<void> {
  await sql`
    update units set wake_at = changed_at
    where (state = 'needs-review' or wake_at is null) and exists (
      select 1 from events where events.subject = units.id and (
        events.body like '%"vanished":true%'
        or events.body like '%"kind":"remove-ref"%' and not exists (
          select 1 from events as outcome
          where outcome.subject = events.subject and outcome.seq = events.seq + 1 and outcome.body like '%"adopted":false%'
        )
      )
    )`.execute(db);
}

async function addStackColumns(db: Kysely<unknown>): Promise<void> {
  for (const column of ['waits_for', 'standing'])
    await db.schema.alterTable('units').addColumn(column, 'text').execute();
}

async function addSearch(db: Kysely<unknown>): Promise<void> {
  await tableMaker(db)('search_texts', { unit: 'text', requester: 'text', task: 'text' });
  await sql`create index units_by_list on units (repo_id, state, changed_at, id, pr, repo, installation)`.execute(db);
  const tables = db as Kysely<Tables>;
  const units = tables.selectFrom('units').select(['id', 'opening']).orderBy('id').limit(50);
  for (
    let rows = await units.execute();
    rows.length > 0;
    rows = await units.where('id', '>', rows.at(-1)?.id ?? '').execute()
  ) {
    const texts = [];
    for (const { id, opening } of rows) {
      // Keys are sorted, so the unit's own packet comes after those beneath it.
      const digest = /^.*"packet":"(\w+)"/s.exec(opening)?.[1] ?? '';
      const packet = tables.selectFrom('artifacts').where('unit', '=', id).where('sha256', '=', digest);
      const { bytes } = (await packet.select('bytes').executeTakeFirst()) ?? {};
      // A damaged packet must not keep the store from opening. Its unit is still found by number and id.
      if (bytes && sha256(bytes) === digest) texts.push({ ...searchTextOf(JSON.parse(bytes.toString())), unit: id });
    }
    if (texts.length > 0) await tables.insertInto('search_texts').values(texts).execute();
  }
}

async function addPasskeyNames(db: Kysely<unknown>): Promise<void> {
  await db.schema.alterTable('passkeys').addColumn('name', 'text').execute();
}

/** A released migration is never edited: add the next one. */
export const migrations = {
  '0001': { up: createTables },
  '0002': { up: createPageTables },
  '0003': { up: wakeMisreadUnits },
  '0004': { up: addStackColumns },
  '0005': { up: addSearch },
  '0006': { up: addPasskeyNames },
};

export async function migrate(db: Kysely<Tables>): Promise<void> {
  const { error } = await new Migrator({ db, provider: { getMigrations: async () => migrations } }).migrateToLatest();
  if (error) throw error;
}
