import { randomUUID } from 'node:crypto';
import { mkdir, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { blocksRef, flatName } from '../unit/names.ts';
import type { GitIdentity } from '../unit/packet.ts';
import { type GitOptions, git, gitFailure, gitText, tryGit } from './git.ts';
import { mergeTree } from './merge-tree.ts';
import { type Entry, modes, setEntries } from './objects.ts';
import { readable } from './raw-path.ts';

/** `date` is ISO 8601. */
type Authorship = { message: string; identity: GitIdentity; date: string };

/** The same arguments always give the same commit. `tree` may also be a commit, whose tree is then meant. */
export function commitTree(
  gitDir: string,
  { tree, parent, message, identity, date }: Authorship & { tree: string; parent: string | string[] | null },
): Promise<string> {
  const when = `@${Math.floor(Date.parse(date) / 1000)} +0000`;
  const env = Object.fromEntries(
    ['AUTHOR', 'COMMITTER'].flatMap((role) => [
      [`GIT_${role}_NAME`, identity.name],
      [`GIT_${role}_EMAIL`, identity.email],
      [`GIT_${role}_DATE`, when],
    ]),
  );
  const args = [
    'commit-tree',
    '--no-gpg-sign',
    ...[parent ?? []].flat().flatMap((one) => ['-p', one]),
    `${tree}^{tree}`,
  ];
  return gitText(gitDir, args, { env, input: `${message.trimEnd()}\n` });
}

export const writeBlob = (gitDir: string, input: string | Uint8Array): Promise<string> =>
  gitText(gitDir, ['hash-object', '-w', '--stdin'], { input });

/** `tree`, or an empty one, with `files` written into it. */
export async function treeWithFiles(
  gitDir: string,
  tree: string | null,
  files: readonly { path: string; content: string | Uint8Array; executable?: boolean }[],
): Promise<string> {
  const entries: Entry[] = [];
  for (const { path, content, executable } of files) {
    const id = await writeBlob(gitDir, content);
    entries.push({ mode: executable ? modes.executable : '100644', id, path: Buffer.from(path).toString('latin1') });
  }
  return editTree(gitDir, tree, entries);
}

/** A commit with no parent that holds exactly `files`. */
export async function commitFiles(
  gitDir: string,
  { files, ...authorship }: Authorship & { files: Record<string, string | Uint8Array> },
): Promise<string> {
  const listed = Object.entries(files).map(([path, content]) => ({ path, content }));
  return commitTree(gitDir, { ...authorship, tree: await treeWithFiles(gitDir, null, listed), parent: null });
}

export async function withScratchFile<T>(gitDir: string, use: (path: string) => Promise<T>): Promise<T> {
  const path = join(gitDir, `tmp_${randomUUID()}`);
  try {
    return await use(path);
  } finally {
    await rm(path, { force: true });
  }
}

/** `tree`, or an empty one, with `entries` set or removed. */
export const editTree = (gitDir: string, tree: string | null, entries: readonly Entry[], options?: GitOptions) =>
  withScratchFile(gitDir, async (index) => {
    if (tree) await git(gitDir, ['read-tree', tree], { ...options, index });
    await setEntries(gitDir, entries, { ...options, index });
    return gitText(gitDir, ['write-tree'], { ...options, index });
  });

/** Every file in a trusted folder, ignored or not, as a tree. */
export const treeOfFolder = (gitDir: string, dir: string): Promise<string> =>
  withScratchFile(gitDir, async (index) => {
    await git(gitDir, ['add', '--all', '--force'], { index, workTree: dir });
    return gitText(gitDir, ['write-tree'], { index });
  });

/** Writes the files of a commit, or of one of its folders, into `dir`. False if there is no such folder. */
export async function exportTree(
  gitDir: string,
  commit: string,
  dir: string,
  { folder = '', signal }: { folder?: string; signal?: AbortSignal } = {},
): Promise<boolean> {
  const tree = `${commit}:${folder}`;
  if (folder !== '' && (await tryGit(gitDir, ['cat-file', '-t', tree])).stdout.toString() !== 'tree\n') return false;
  await mkdir(dir, { recursive: true });
  const config = { 'core.sparseCheckout': 'false' };
  await withScratchFile(gitDir, (index) =>
    git(gitDir, ['read-tree', '--reset', '-u', tree], { index, workTree: resolve(dir), config, signal }),
  );
  return true;
}

/** The objects that `commit` adds to its parents. */
export const makePack = (gitDir: string, commit: string): Promise<Buffer> =>
  git(gitDir, ['pack-objects', '--revs', '--stdout', '--quiet'], { input: `${commit}^!\n` });

/** Refuses a pack with a malformed object, or with a link to an object that is neither in it nor here. */
export async function importPack(gitDir: string, pack: Uint8Array): Promise<void> {
  await git(gitDir, ['index-pack', '--stdin', '--strict'], { input: pack });
}

/** False if the branch exists and is elsewhere. It is then left alone. */
export async function createBranch(gitDir: string, name: string, commit: string): Promise<boolean> {
  const args = ['update-ref', `refs/heads/${name}`, commit, ''];
  const result = await tryGit(gitDir, args);
  if (result.exitCode === 0) return true;
  const existing = await tryGit(gitDir, ['rev-parse', '--verify', '--quiet', `refs/heads/${name}`]);
  if (existing.exitCode !== 0) throw gitFailure(args, result);
  return existing.stdout.toString().trim() === commit;
}

/** `name`, or its flat form if a branch such as `countersign` blocks it. */
export async function unblockedName(gitDir: string, name: string): Promise<string> {
  const near = await git(gitDir, ['for-each-ref', '--format=%(refname)', `refs/heads/${name.split('/', 1)[0]}`]);
  return near
    .toString()
    .split('\n')
    .some((ref) => blocksRef(ref, `refs/heads/${name}`))
    ? flatName(name)
    : name;
}

export type Reapplied = { ok: true; tree: string } | { ok: false; conflicts: string[] };

/** For commits that the host needs only for a while. */
export const standIn: Authorship = {
  message: 'Snapshot',
  identity: { name: 'Countersign', email: 'countersign@localhost' },
  date: '2000-01-01T00:00:00Z',
};

/**
 * Makes the change from `base` to `commit` on `onto`, by the merge drivers of `onto` unless `asText`. The three need
 * share no history, and may be trees. After a conflict, the tree has git's markers.
 */
export async function reapply(
  gitDir: string,
  { base, commit, onto, asText }: { base: string; commit: string; onto: string; asText?: boolean },
): Promise<Reapplied & { tree: string }> {
  // Git 2.39 has no `--merge-base`, so both sides get a parent that makes `base` the only choice.
  const parent = await commitTree(gitDir, { ...standIn, tree: base, parent: null });
  const side = (tree: string) => commitTree(gitDir, { ...standIn, tree, parent });
  const sides = await Promise.all([side(onto), side(commit)]);
  const { tree, isClean, records: paths } = await mergeTree(gitDir, ...sides, ['--name-only', '--no-messages'], asText);
  if (isClean) return { ok: true, tree };
  // Where a file meets a folder, git names the file after the side that it came from.
  const sideSuffix = new RegExp(`~(${sides.join('|')})$`);
  return { ok: false, tree, conflicts: [...new Set(paths.map((path) => readable(path).replace(sideSuffix, '')))] };
}
