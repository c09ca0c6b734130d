import { randomUUID } from 'node:crypto';
import { existsSync, rmSync } from 'node:fs';
import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ObjectId } from '../formats/json.ts';
import { tryGit } from './git.ts';
import { type Remote, remoteError, talk } from './remote.ts';
import { initBare } from './repository.ts';
import { importPack } from './write.ts';

export const mirrorsFolder = (dataDir: string): string => join(dataDir, 'mirrors');

export const mirrorPath = (dataDir: string, repositoryId: number): string =>
  join(mirrorsFolder(dataDir), `${repositoryId}.git`);

/** The git directory of a repository's mirror, made if need be. */
export function openMirror(dataDir: string, repositoryId: number): string {
  const dir = mirrorPath(dataDir, repositoryId);
  if (existsSync(dir) && !existsSync(join(dir, 'HEAD'))) rmSync(dir, { recursive: true });
  return initBare(dir);
}

type FetchOptions = {
  signal?: AbortSignal;
  /** Only for a repository that is thrown away afterwards. */
  depth?: number;
};

const running = new Map<string, Promise<unknown>>();

/** Makes sure that a mirror holds `commits` and their history. Throws `RemoteError`. */
export async function fetchCommits(
  mirror: string,
  remote: Remote,
  commits: readonly string[],
  options: FetchOptions = {},
): Promise<void> {
  const wanted = [...new Set(commits)].map((commit) => ObjectId.parse(commit));
  if ((await unpinned(mirror, wanted)).length === 0) return;
  // Fetches at the same time would be safe, but each would download the same history.
  const fetchRest = async () => fetchAndPin(mirror, remote, await unpinned(mirror, wanted), options);
  const turn = (running.get(mirror) ?? Promise.resolve()).then(fetchRest, fetchRest);
  running.set(mirror, turn);
  try {
    await turn;
  } finally {
    if (running.get(mirror) === turn) running.delete(mirror);
  }
}

/** Refs tell the server what we have. 256 slots keep that talk short however many commits pass through. */
const pinOf = (mirror: string, commit: string): string => join(mirror, 'refs', 'seen', commit.slice(0, 2));

async function unpinned(mirror: string, commits: string[]): Promise<string[]> {
  const pins = await Promise.all(commits.map((commit) => readFile(pinOf(mirror, commit), 'utf8').catch(() => '')));
  return commits.filter((commit, n) => pins[n] !== `${commit}\n`);
}

async function fetchAndPin(mirror: string, remote: Remote, commits: string[], { signal, depth }: FetchOptions) {
  if (commits.length === 0) return;
  const flags = ['--quiet', '--no-tags', '--no-write-fetch-head', '--no-recurse-submodules', '--no-auto-gc', '--stdin'];
  // Git skips the network by itself if it has them all. It is given no ref to write, so a kill leaves no lock.
  const fetched = await talk(
    mirror,
    remote,
    ['fetch', ...flags, ...(depth ? [`--depth=${depth}`] : []), '--', remote.url],
    {
      input: commits.map((commit) => `${commit}\n`).join(''),
      signal,
      // A pack arrives whole or not at all, unlike loose objects.
      config: { 'fetch.unpackLimit': '1' },
      // A pin that a power cut left empty must not stop every later fetch.
      env: { GIT_REF_PARANOIA: '0' },
    },
  );
  if (!fetched.ok) throw remoteError('fetch', fetched.stderr);
  await pin(mirror, commits);
}

/** Makes sure that a mirror holds a commit that a runner made. `pack` is asked for only if it does not. */
export async function importCommit(mirror: string, commit: string, pack: () => Promise<Uint8Array>): Promise<void> {
  if ((await unpinned(mirror, [ObjectId.parse(commit)])).length === 0) return;
  await importPack(mirror, await pack());
  await pin(mirror, [commit]);
}

async function pin(mirror: string, commits: string[]): Promise<void> {
  await mkdir(join(mirror, 'refs', 'seen'), { recursive: true });
  for (const commit of commits) {
    const draft = join(mirror, `tmp_pin_${randomUUID()}`);
    await writeFile(draft, `${commit}\n`);
    await rename(draft, pinOf(mirror, commit));
  }
}

const examining = new Map<string, Promise<boolean>>();

/** Reads every object, and empties the mirror if one is missing or wrong. All that it held can be fetched again. */
export function rebuildIfDamaged(mirror: string): Promise<boolean> {
  const examine = async () => {
    const args = ['rev-list', '--objects', '--all', '--verify-objects', '--quiet'];
    const { exitCode, stderr } = await tryGit(mirror, args, { timeoutMs: 30 * 60_000 });
    // A git that was killed has found nothing.
    if (exitCode === 0 || exitCode === null || /out of memory|too many open files/i.test(stderr)) return false;
    const aside = `${mirror}.damaged-${randomUUID()}`;
    await rename(mirror, aside);
    initBare(mirror);
    await rm(aside, { recursive: true, force: true });
    return true;
  };
  const verdict = examining.get(mirror) ?? examine().finally(() => examining.delete(mirror));
  examining.set(mirror, verdict);
  return verdict;
}
