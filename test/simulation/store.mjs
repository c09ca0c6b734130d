import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** One real store for many histories, each of which finds it empty. With `databaseUrl` it is PostgreSQL. */
export async function openSimulatedStore(product, databaseUrl) {
  // Crashes here are of the process, not of the machine, so a sync to disk would only cost time.
  const dataDir = mkdtempSync(join(existsSync('/dev/shm') ? '/dev/shm' : tmpdir(), 'countersign-simulation-'));
  const store = await product.openStore({ dataDir, databaseUrl }, { journalKey: Buffer.alloc(32, 1) });
  const tables = Object.keys(product.primaryKeys);
  const empty = async () => {
    for (const table of tables) await store.db.deleteFrom(table).execute();
  };
  return {
    store,
    empty,
    /** Returns what restores it. As in a real backup, the leases are left out. */
    async backUp() {
      const copies = [];
      for (const table of tables.filter((name) => name !== 'leases'))
        copies.push([table, await store.db.selectFrom(table).selectAll().execute()]);
      return async () => {
        await empty();
        for (const [table, rows] of copies)
          if (rows.length > 0) await store.db.insertInto(table).values(rows).execute();
      };
    },
    async close() {
      await store.db.destroy();
      rmSync(dataDir, { recursive: true });
    },
  };
}
