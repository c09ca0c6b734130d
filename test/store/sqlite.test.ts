import { sql } from 'kysely';
import { expect, onTestFinished, test } from 'vitest';
import { openStore } from '../../src/store/store.ts';
import { scratch } from '../support/scratch.ts';

// Only a power cut would show the difference: what a killed process wrote is still in the kernel's cache.
test('every commit is synced to disk, in a new store and in one that is opened again', async () => {
  const dataDir = scratch();
  const level = async () => {
    const { db } = await openStore({ dataDir }, { journalKey: Buffer.alloc(32) });
    onTestFinished(() => db.destroy());
    return (await sql`pragma synchronous`.execute(db)).rows[0].synchronous;
  };
  const full = 2;
  expect([await level(), await level()]).toEqual([full, full]);
});
