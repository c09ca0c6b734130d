// Which mirrors a node has, when each was last used, and the disk that they take.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { diskUsage, removeTree } from '../process/files.ts';
import { git } from './git.ts';
import { mirrorPath, mirrorsFolder } from './mirror.ts';

/** Holds the merge base of the last attempt that ran from the mirror, and is as new as the last sign of its life. */
const useFile = (mirror: string): string => join(mirror, 'last-attempt');

/** A mirror that was used this lately is never removed, whichever process used it. */
const inUseMs = 3600_000;

export async function usingMirror<Result>(mirror: string, mergeBase: string, attempt: () => Promise<Result>) {
  // A full disk is for the attempt to report.
  const note = () => writeFile(useFile(mirror), mergeBase).catch(() => {});
  const heartbeat = setInterval(note, inUseMs / 4).unref();
  await note();
  return attempt().finally(() => clearInterval(heartbeat));
}

/** Whether an attempt has run from this node's mirror of the repository. */
export const isWarm = (dataDir: string, repositoryId: number): boolean =>
  existsSync(useFile(mirrorPath(dataDir, repositoryId)));

const changedAt = async (path: string) => (await stat(path).catch(() => undefined))?.mtimeMs ?? 0;

/** The last used first. `mergeBase` is empty if no attempt has run from it. */
export async function listMirrors(dataDir: string) {
  const names = await readdir(mirrorsFolder(dataDir)).catch(() => []);
  const mirrors = [];
  for (const gitDir of names
    .filter((name) => name.endsWith('.git'))
    .map((name) => join(mirrorsFolder(dataDir), name))) {
    const signs = [useFile(gitDir), join(gitDir, 'refs', 'seen'), join(gitDir, 'objects', 'pack')];
    const usedAt = Math.max(...(await Promise.all(signs.map(changedAt))));
    mirrors.push({ gitDir, usedAt, mergeBase: await readFile(useFile(gitDir), 'utf8').catch(() => '') });
  }
  return mirrors.sort((a, b) => b.usedAt - a.usedAt);
}

const mostPacks = 40;
const abandonedAfterMs = 2 * 60 * 60_000;

/** Joins a mirror's packs once they are many, and removes what killed fetches left. Drops no object. */
async function tidyMirror(mirror: string): Promise<void> {
  const packs = join(mirror, 'objects', 'pack');
  const names = await readdir(packs);
  for (const name of names.filter((name) => /^\.?tmp|\.keep$/.test(name))) {
    const file = await stat(join(packs, name)).catch(() => undefined);
    if (file && Date.now() - file.mtimeMs > abandonedAfterMs) await rm(join(packs, name), { force: true });
  }
  if (names.filter((name) => name.endsWith('.pack')).length <= mostPacks) return;
  await git(mirror, ['repack', '-d', '-q', '-n', '--geometric=2', '--no-write-bitmap-index']);
}

/** Tidies each mirror, and removes the longest unused until the rest fit `mostBytes`. */
export async function tidyMirrors(dataDir: string, mostBytes: number): Promise<void> {
  const spent = join(mirrorsFolder(dataDir), 'spent');
  let keptBytes = 0;
  for (const { gitDir, usedAt } of await listMirrors(dataDir)) {
    keptBytes += await diskUsage(gitDir);
    if (keptBytes <= mostBytes || Date.now() - usedAt < inUseMs) await tidyMirror(gitDir);
    else {
      // Renamed first, so that nobody finds half a mirror.
      await mkdir(spent, { recursive: true });
      await rename(gitDir, join(spent, randomUUID()));
    }
  }
  if (existsSync(spent)) await removeTree(spent);
}
