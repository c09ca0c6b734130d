import { createHash } from 'node:crypto';
import { createReadStream, lstatSync, readdirSync, realpathSync } from 'node:fs';
import { lstat } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { isAgentConfig } from '../formats/paths.ts';
import { withCheckedOut } from './attributes.ts';
import type { Workspace } from './clones.ts';
import { type GitOptions, git, gitFailure, tryGit } from './git.ts';
import { type Difference, modes, parseDifferences } from './objects.ts';
import { onDisk, quoted, type RawPath, readable, splitRaw } from './raw-path.ts';
import { listAdded, listIgnored, listWithin, within } from './untracked.ts';

/** Lists the paths in the clone's own index. That file is untrusted, so only a sandbox may read it. */
export type ListStaged = () => Promise<RawPath[]>;

const diffFiles = ['diff-files', '-z', '--ignore-submodules=all'];

/**
 * How a workspace differs from what the host handed over. `ignored` is what `git add -A` would leave behind, and
 * `amongSetup` what it would take, were that not kept out with setup's files.
 */
export async function findEdits(workspace: Workspace, options: GitOptions, listStaged?: ListStaged) {
  const { gitDir, dir, keptOut } = workspace;
  const [tracked, untracked, allIgnored, index] = await Promise.all([
    tryGit(gitDir, diffFiles, options),
    listAdded(gitDir, keptOut, options),
    listIgnored(gitDir, options),
    git(gitDir, ['ls-files', '-z', '--format=%(objectmode) %(path)'], options).then(splitRaw),
  ]);
  if (tracked.exitCode !== 0) throw gitFailure(diffFiles, tracked);
  // Git only warns about what it may not read, and would leave it out.
  const unreadable = `${tracked.stderr}${untracked.warnings}`
    .split('\n')
    .find((line) => line.endsWith('Permission denied'));
  const pathOf = (entry: string) => entry.slice(modes.submodule.length + 1);
  const problems = [
    ...(unreadable ? [`Part of the workspace cannot be read: ${unreadable}`] : []),
    ...index
      .filter((entry) => entry.startsWith(modes.submodule))
      .map(pathOf)
      .filter((path) => !workspace.submodules.has(path) && isFilled(dir, path))
      .map(changedSubmodule),
  ];

  const isKeptOut = within(keptOut);
  const ignored = allIgnored.filter((path) => !isKeptOut(path));
  const staged = listStaged && hasUsedIndex(workspace) ? await listStaged() : [];
  const known = new Set(staged.length > 0 ? index.map(pathOf) : []);
  const isHidden = within([...ignored, ...keptOut]);
  // As after `git mv` or `git add -f`.
  const forced = new Set(
    await writtenAfterSetup(
      workspace,
      staged.filter((path) => !known.has(path) && isHidden(path)),
    ),
  );
  const amongSetup = await writtenAfterSetup(workspace, await listWithin(gitDir, workspace.setup?.unignored, options));
  const removed = await removedFromIndex(gitDir, staged, options);

  const added = [...untracked.paths, ...forced];
  const differences = [
    ...parseDifferences(splitRaw(tracked.stdout)).differences.filter(({ before }) => !removed.has(before.path)),
    ...[...removed].map(deletionOf),
  ];
  const converts = workspace.lfs.size > 0 || [...index, ...added].some((path) => path.endsWith('.gitattributes'));
  const edited = converts && !unreadable ? await withoutTouched(workspace, differences, options) : differences;
  const isLeftOut = (path: RawPath) => !forced.has(path);
  return { edited, added, ignored: ignored.filter(isLeftOut), amongSetup: amongSetup.filter(isLeftOut), problems };
}

/** The same for some tracked files alone. */
export async function findEditsAmong(workspace: Workspace, paths: ReadonlySet<RawPath>, options: GitOptions) {
  const { differences } = parseDifferences(splitRaw(await git(workspace.gitDir, diffFiles, options)));
  const edited = differences.filter(({ before }) => paths.has(before.path));
  // A file that cannot be read is left for git to refuse.
  return withoutTouched(workspace, edited, options).catch((error) =>
    error.code === 'EACCES' ? edited : Promise.reject(error),
  );
}

/** Reading the clone's index takes a sandbox, which an index that nobody wrote to does not earn. */
function hasUsedIndex({ dir, index }: Workspace): boolean {
  if (!isFolderIn(dir, '.git')) return false;
  const found = lstatSync(join(dir, '.git', 'index'), { throwIfNoEntry: false });
  return found !== undefined && found.ctimeMs !== index.changedAtMs;
}

/** As after `git rm --cached`. `git add -A` would take such a file back, unless it is ignored. */
async function removedFromIndex(gitDir: string, staged: RawPath[], options: GitOptions): Promise<Set<RawPath>> {
  if (staged.length === 0) return new Set();
  const kept = new Set(staged);
  const ignored = splitRaw(
    await git(gitDir, ['ls-files', '-z', '--cached', '--ignored', '--exclude-standard'], options),
  );
  return new Set(ignored.filter((path) => !kept.has(path) && !isAgentConfig(readable(path))));
}

function deletionOf(path: RawPath): Difference {
  const absent = { path, mode: modes.absent, id: '' };
  return { status: 'D', before: absent, after: absent };
}

/** Those of `paths` that are files, and not merely setup's. */
async function writtenAfterSetup({ dir, setup, keptOut }: Workspace, paths: RawPath[]): Promise<RawPath[]> {
  const isKeptOut = within(keptOut);
  const written: RawPath[] = [];
  for (const path of paths) {
    const found = await lstat(onDisk(dir, path)).catch(() => undefined);
    if (!found || (isKeptOut(path) && found.mtimeMs <= (setup?.endedAtMs ?? 0))) continue;
    const isReached = !path.includes('/') || isFolderIn(dir, posix.dirname(path));
    if (isReached && (found.isFile() || found.isSymbolicLink())) written.push(path);
  }
  return written;
}

export const changedSubmodule = (path: RawPath): string => `The submodule ${quoted(path)} was changed.`;

/** A submodule that was not fetched is checked out as an empty folder. */
function isFilled(dir: string, path: RawPath): boolean {
  try {
    return !lstatSync(onDisk(dir, path)).isDirectory() || readdirSync(onDisk(dir, path)).length > 0;
  } catch {
    return false;
  }
}

/** Whether `path` is a real folder of `dir`, with no link on the way. */
export function isFolderIn(dir: string, path: RawPath): boolean {
  try {
    const folder = onDisk(realpathSync(dir), path);
    return realpathSync.native(folder, 'buffer').equals(folder) && lstatSync(folder).isDirectory();
  } catch {
    return false;
  }
}

/** Leaves out files that still hold what was handed over. Git would store some of them anew, with other line ends. */
async function withoutTouched({ gitDir, dir, lfs }: Workspace, edited: Difference[], options: GitOptions) {
  const paths = edited
    .filter(({ status, before, after }) => status === 'M' && before.mode === after.mode && after.mode.startsWith('100'))
    .map(({ before }) => before.path);
  if (paths.length === 0) return edited;
  return withCheckedOut(gitDir, paths, options, async (fresh) => {
    const same = new Set<RawPath>();
    for (const path of paths) {
      if (await haveSameBytes(onDisk(dir, path), lfs.get(path) ?? onDisk(fresh, path))) same.add(path);
    }
    return edited.filter(({ before }) => !same.has(before.path));
  });
}

async function haveSameBytes(one: Buffer, other: Buffer | string): Promise<boolean> {
  const [first, second] = await Promise.all([lstat(one), lstat(other)]);
  return first.isFile() && first.size === second.size && (await digestOfFile(one)) === (await digestOfFile(other));
}

export async function digestOfFile(path: Buffer | string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(path), hash);
  return hash.digest('hex');
}
