import { appendFileSync, lstatSync, lutimesSync, type Stats, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { inBatches } from '../process/batches.ts';
import type { Workspace } from './clones.ts';
import { git } from './git.ts';
import { listEntries, modes } from './objects.ts';
import { type Filling, inClone } from './private-clone.ts';
import { onDisk, type RawPath } from './raw-path.ts';

/**
 * Readies a clone, before it is handed over, so that git opens none of its files unless they change. Git compares times
 * in whole seconds, and `git status` reads every file that is as new as the index. So this second's files are dated back.
 *
 * `touched` later tells which tracked files may have changed, without starting git.
 */
export async function settle({ dir, gitDir, handedTree }: Workspace, notBefore: number, filling: Filling) {
  const entries = await listEntries(gitDir, handedTree);
  const paths = entries.filter(({ mode }) => mode !== modes.submodule).map(({ path }) => path);
  const justBefore = new Date(Math.floor(Date.now() / 1000) * 1000 - 1);
  // A file older than what setup built would leave a stale build in use. Then the index is dated ahead instead.
  const mayDateBack = justBefore.getTime() > notBefore + 1;
  let isStale = false;
  const inodes = await inBatches(paths, (path) => {
    const found = statOf(dir, path);
    if (found && mayDateBack && found.mtimeMs > justBefore.getTime()) {
      lutimesSync(onDisk(dir, path), justBefore, justBefore);
      isStale = true;
    }
    return found?.ino;
  });
  if (isStale) await git(join(dir, '.git'), ['update-index', '-q', '--refresh'], inClone(dir, filling));
  // The index names each file's owner, who has another id in the sandbox.
  appendFileSync(join(dir, '.git', 'config'), '[core]\n\tcheckStat = minimal\n');
  const index = join(dir, '.git', 'index');
  const written = new Date(Date.now() + (mayDateBack ? 0 : 1000));
  utimesSync(index, written, written);
  const settledAtMs = statSync(index).ctimeMs;

  async function touched(): Promise<RawPath[]> {
    const now = await inBatches(paths, (path) => statOf(dir, path));
    return paths.filter((_, n) => now[n]?.ino !== inodes[n] || (now[n]?.ctimeMs ?? 0) >= settledAtMs);
  }
  return { entries, touched };
}

function statOf(dir: string, path: RawPath): Stats | undefined {
  try {
    return lstatSync(onDisk(dir, path));
  } catch {
    return undefined;
  }
}
