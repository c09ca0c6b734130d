import { mkdir, readdir, readFile, rename, stat, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { diskUsage } from '../../process/files.ts';
import { type AttemptFolder, attemptsFolder } from '../attempt/folder.ts';

type CacheSettings = { dataDir: string; cacheBytes: number };

/** `name` is a repository's, a toolchain's list, or an image's reference. */
export type About = { kind: 'setup' | 'tests' | 'toolchain' | 'image'; name: string };
export type CacheEntry = { key: string; path: string; usedAt: number; bytes: number; about: About };

const cacheFolder = (dataDir: string): string => join(dataDir, 'setup');

/** A file in the attempt's folder keeps the entry from eviction, and goes when the attempt does. */
const pin = (folder: AttemptFolder, key: string) => writeFile(join(folder.path, `uses-${key}`), '');

async function isPinned(dataDir: string, key: string): Promise<boolean> {
  const attempts = await readdir(attemptsFolder(dataDir));
  const pins = attempts.map((name) => stat(join(attemptsFolder(dataDir), name, `uses-${key}`)).catch(() => false));
  return (await Promise.all(pins)).some(Boolean);
}

/** The folder stored under `key`. It stays for as long as the attempt does. */
export async function findCached({ dataDir }: CacheSettings, folder: AttemptFolder, key: string) {
  const entry = join(cacheFolder(dataDir), key);
  await pin(folder, key);
  const now = new Date();
  return utimes(entry, now, now).then(
    () => entry,
    () => undefined,
  );
}

/** Moves `result` into the cache and returns where it now is. One that is larger than the whole cache stays put. */
export async function storeCached(
  settings: CacheSettings,
  folder: AttemptFolder,
  key: string,
  result: string,
  about: About,
) {
  const bytes = await diskUsage(result);
  if (!(bytes <= settings.cacheBytes)) return result;
  await writeFile(join(result, 'size'), String(bytes));
  await writeFile(join(result, 'about'), JSON.stringify(about));
  await mkdir(cacheFolder(settings.dataDir), { recursive: true, mode: 0o700 });
  await pin(folder, key);
  const entry = join(cacheFolder(settings.dataDir), key);
  try {
    await rename(result, entry);
  } catch (error) {
    // Another attempt stored the same result meanwhile.
    if ((error as NodeJS.ErrnoException).code === 'ENOTEMPTY') return result;
    throw error;
  }
  await evict(settings, folder);
  return entry;
}

const making = new Map<string, Promise<unknown>>();

/** The folder stored under `key`, made by `make` if there is none. Attempts that want the same one take turns. */
export function findOrMake(
  settings: CacheSettings,
  folder: AttemptFolder,
  key: string,
  about: About,
  make: () => Promise<string>,
): Promise<string> {
  const provide = async () =>
    (await findCached(settings, folder, key)) ?? storeCached(settings, folder, key, await make(), about);
  const turn = (making.get(key) ?? Promise.resolve()).then(provide, provide);
  making.set(key, turn);
  return turn.finally(() => making.get(key) === turn && making.delete(key));
}

/** The longest unused first. */
export async function listCached(dataDir: string): Promise<CacheEntry[]> {
  const describe = async (key: string): Promise<CacheEntry> => {
    const path = join(cacheFolder(dataDir), key);
    const about = await readFile(join(path, 'about'), 'utf8').then(JSON.parse, () => ({ kind: 'setup', name: '' }));
    const bytes = Number(await readFile(join(path, 'size'), 'utf8'));
    return { key, path, usedAt: (await stat(path)).mtimeMs, bytes, about };
  };
  const described = await Promise.allSettled((await readdir(cacheFolder(dataDir)).catch(() => [])).map(describe));
  const entries = described.flatMap((entry) => (entry.status === 'fulfilled' ? entry.value : []));
  return entries.sort((a, b) => a.usedAt - b.usedAt);
}

/** False if an attempt is using it. It then stays. */
export async function dropCached(dataDir: string, folder: AttemptFolder, { key, path }: CacheEntry): Promise<boolean> {
  if (await isPinned(dataDir, key)) return false;
  // Renamed first, so that nobody finds half an entry. If that fails, another attempt is dropping it.
  const dropped = folder.next('dropped');
  await rename(path, dropped).catch(() => {});
  // Someone may have found it between the look and the rename.
  const found = await isPinned(dataDir, key);
  if (found) await rename(dropped, path).catch(() => {});
  folder.discard(dropped);
  return !found;
}

/** Drops the entries that have gone unused for longest until the cache fits. */
async function evict({ dataDir, cacheBytes }: CacheSettings, folder: AttemptFolder): Promise<void> {
  const entries = await listCached(dataDir);
  let total = entries.reduce((sum, { bytes }) => sum + bytes, 0);
  for (const entry of entries) {
    if (total > cacheBytes && (await dropCached(dataDir, folder, entry))) total -= entry.bytes;
  }
}
