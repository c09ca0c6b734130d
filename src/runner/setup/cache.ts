import { mkdir, opendir, readdir, readFile, rename, stat, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import PQueue from 'p-queue';
import { sum } from '../../formats/sum.ts';
import { diskUsage } from '../../process/files.ts';
import { type AttemptFolder, attemptsFolder } from '../attempt/folder.ts';

type CacheSettings = { dataDir: string; cacheBytes: number };

/** `name` is a repository's, a toolchain's list, or an image's reference. */
export type About = { kind: 'setup' | 'tests' | 'toolchain' | 'image'; name: string };
export type CacheEntry = { key: string; path: string; usedAt: number; bytes: number; about: About };

/** Base runs are many and mostly tiny, so they have a limit of their own, and never crowd out a setup. */
const mostEntries = { tests: 200, others: 800 };
/** What a store looks at, and drops for being too many. A cache can hold far more from before these limits. */
const [entriesPerLook, surplusPerStore] = [1100, 16];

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
  await evict(settings, folder, surplusPerStore);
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

async function someKeys(dataDir: string, most: number): Promise<string[]> {
  const keys: string[] = [];
  for await (const { name } of await opendir(cacheFolder(dataDir)).catch(() => [])) if (keys.push(name) >= most) break;
  return keys;
}

/** The longest unused first. */
export async function listCached(dataDir: string, most = Infinity): Promise<CacheEntry[]> {
  const describe = async (key: string): Promise<CacheEntry> => {
    const path = join(cacheFolder(dataDir), key);
    const about = await readFile(join(path, 'about'), 'utf8').then(JSON.parse, () => ({ kind: 'setup', name: '' }));
    const bytes = Number(await readFile(join(path, 'size'), 'utf8'));
    return { key, path, usedAt: (await stat(path)).mtimeMs, bytes, about };
  };
  const reads = (await someKeys(dataDir, most)).map((key) => () => describe(key).catch(() => []));
  const entries = (await new PQueue({ concurrency: 8 }).addAll(reads)).flat();
  return entries.sort((a, b) => a.usedAt - b.usedAt);
}

/** Drops each of `entries` that is still `wanted` in its turn and that no attempt is using. Returns those. */
export async function dropCached(
  dataDir: string,
  folder: AttemptFolder,
  entries: readonly CacheEntry[],
  wanted: (entry: CacheEntry, dropped: readonly CacheEntry[]) => boolean = () => true,
): Promise<CacheEntry[]> {
  const dropped: CacheEntry[] = [];
  let bin: string | undefined;
  for (const entry of entries) {
    if (!wanted(entry, dropped) || (await isPinned(dataDir, entry.key))) continue;
    // With no room even for a folder, each entry is removed by itself.
    bin ??= await mkdir(folder.next('dropped'), { recursive: true }).catch(() => undefined);
    const aside = bin ? join(bin, entry.key) : folder.next('dropped');
    // Renamed first, so that nobody finds half an entry. If it is gone, another attempt has dropped it.
    const stays = await rename(entry.path, aside).then(
      () => false,
      ({ code }) => code !== 'ENOENT',
    );
    if (stays) continue;
    // Someone may have found it between the look and the rename.
    if (await isPinned(dataDir, entry.key)) await rename(aside, entry.path).catch(() => {});
    else dropped.push(entry);
    if (!bin) folder.discard(aside);
  }
  if (bin) folder.discard(bin);
  return dropped;
}

const bytesOf = (entries: readonly CacheEntry[]): number => sum(entries.map(({ bytes }) => bytes));

/** Drops the entries that have gone unused for longest until the cache fits, and at most `most` for being too many. */
async function evict({ dataDir, cacheBytes }: CacheSettings, folder: AttemptFolder, most: number): Promise<number> {
  const entries = await listCached(dataDir, entriesPerLook);
  const surplus = new Set(
    [
      ...entries.filter(({ about }) => about.kind === 'tests').slice(0, -mostEntries.tests),
      ...entries.filter(({ about }) => about.kind !== 'tests').slice(0, -mostEntries.others),
    ].slice(0, most),
  );
  const overBytes = bytesOf(entries) - cacheBytes;
  const wanted = (entry: CacheEntry, dropped: readonly CacheEntry[]) =>
    surplus.has(entry) || bytesOf(dropped) < overBytes;
  return (await dropCached(dataDir, folder, entries, wanted)).length;
}

/** Brings a cache with any number of entries within its limits. */
export async function trimCache(settings: CacheSettings, folder: AttemptFolder, stop: AbortSignal): Promise<void> {
  const isCrowded = async () => (await someKeys(settings.dataDir, entriesPerLook)).length > mostEntries.tests;
  while (!stop.aborted && (await isCrowded()) && (await evict(settings, folder, Infinity)) > 0);
}
