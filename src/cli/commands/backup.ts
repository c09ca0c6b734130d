import { cpSync, existsSync, mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import type { Command } from 'commander';
import { UsageError } from '../../core/errors.ts';
import { plural } from '../../core/text.ts';
import { copyStore } from '../../store/copy.ts';
import { databaseFile, lockDataDir } from '../../store/sqlite.ts';
import { openStore, requireStore, type StoreLocation } from '../../store/store.ts';
import { storeLocation } from '../settings/store.ts';

export function define(command: Command): void {
  command
    .argument('<folder>', 'a new folder, which becomes a data directory of its own; the App may keep running')
    .option('--restore', 'put the backup in <folder> back instead; stop the App first')
    .action((folder: string, { restore }: { restore?: boolean }) => (restore ? putBack : backUp)(resolve(folder)));
}

/** Copies a store and whatever keys lie beside it. Returns how many units it holds. */
export async function copyBetween(source: StoreLocation, target: StoreLocation): Promise<number> {
  await requireStore(source);
  // Rows are copied as they are, so no key is needed.
  const keyless = { journalKey: new Uint8Array() };
  const from = await openStore(source, keyless);
  try {
    const to = await openStore(target, keyless);
    const { units = 0 } = await copyStore(from, to).finally(() => to.db.destroy());
    const keys = join(source.dataDir, 'keys');
    if (existsSync(keys) && source.dataDir !== target.dataDir) {
      mkdirSync(join(target.dataDir, 'keys'), { recursive: true, mode: 0o700 });
      cpSync(keys, join(target.dataDir, 'keys'), { recursive: true });
    }
    return units;
  } finally {
    await from.db.destroy();
  }
}

async function backUp(folder: string): Promise<void> {
  if (existsSync(folder) && readdirSync(folder).length > 0) {
    throw new UsageError(`${folder} is not empty. Name a new folder for each backup.`);
  }
  // An interrupted backup must not look like a whole one.
  const draft = `${folder}.partial`;
  rmSync(draft, { recursive: true, force: true });
  const units = await copyBetween(storeLocation(), { dataDir: draft });
  renameSync(draft, folder);
  const keys = existsSync(join(folder, 'keys'))
    ? 'It holds the keys, so keep it private.'
    : 'The keys are in your settings, not in it: keep a copy of those too.';
  console.log(`Backed up ${plural(units, 'unit')} to ${folder}. ${keys}`);
}

async function putBack(folder: string): Promise<void> {
  const target = storeLocation();
  if (!existsSync(databaseFile(folder)) || folder === target.dataDir) {
    throw new UsageError(`${folder} is not a backup. Name a folder that \`countersign backup\` made.`);
  }
  mkdirSync(target.dataDir, { recursive: true, mode: 0o700 });
  const unlock = lockDataDir(target.dataDir);
  try {
    if (!target.databaseUrl) setAside(target.dataDir, existsSync(join(folder, 'keys')));
    console.log(`Restored ${plural(await copyBetween({ dataDir: folder }, target), 'unit')}. Start the App again.`);
  } finally {
    unlock();
  }
}

function setAside(dataDir: string, keysToo: boolean): void {
  const files = ['', '-wal', '-shm'].map((suffix) => databaseFile(dataDir) + suffix);
  const present = [...files, ...(keysToo ? [join(dataDir, 'keys')] : [])].filter((file) => existsSync(file));
  if (present.length === 0) return;
  const aside = join(dataDir, `replaced-${Date.now()}`);
  mkdirSync(aside, { mode: 0o700 });
  for (const file of present) renameSync(file, join(aside, basename(file)));
  console.log(`The store that was here is now in ${aside}.`);
}
