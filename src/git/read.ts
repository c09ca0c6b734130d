import { GitError, git, gitAnswer, gitLines, gitText, tryGit } from './git.ts';
import { diffEntries, readObjects } from './objects.ts';
import { readable } from './raw-path.ts';

/** `content` is null if the file is larger than was allowed. */
type FileAt = { path: string; size: number; content: Buffer | null };

/** The first of `paths` that is a file at `commit`, or null if none is. */
export async function readFileAt(
  gitDir: string,
  commit: string,
  paths: string | readonly string[],
  maxBytes: number,
): Promise<FileAt | null> {
  const candidates = [paths].flat();
  const names = [`${commit}^{tree}`, ...candidates.map((path) => `${commit}:${path}`)];
  const roomForFolders = 16 * 1024 * 1024;
  const [tree, ...objects] = await readObjects(gitDir, names, { maxBytes: maxBytes + roomForFolders });
  // Otherwise a commit that was never fetched would look like one without the file.
  if (!tree) throw new GitError(`The repository has no commit ${commit}.`);
  const found = objects.findIndex((object) => object?.type === 'blob');
  const [object, path] = [objects[found], candidates[found]];
  // An object that is damaged reads as missing too, but its name is then in the tree.
  const missed = candidates.filter((_path, index) => objects[index] === null && (found < 0 || index < found));
  const listed = missed.length > 0 ? await gitLines(gitDir, ['ls-tree', '--full-tree', commit, '--', ...missed]) : [];
  if (listed.some((line) => line.includes(' blob '))) throw new GitError(`A file of ${commit} cannot be read.`);
  if (!object || path === undefined) return null;
  return { path, size: object.size, content: object.size > maxBytes ? null : object.content };
}

/** The text of the file `path` in each of `commits` that has one. Files that do not fit in `maxBytes` are left out. */
export async function readInEach(gitDir: string, commits: readonly string[], path: string, maxBytes: number) {
  const texts: string[] = [];
  for (let names = commits.map((commit) => `${commit}:${path}`); names.length > 0; ) {
    const objects = await readObjects(gitDir, names, { maxBytes });
    const whole = objects.filter((object) => object?.content !== null);
    texts.push(...whole.flatMap((object) => (object?.type === 'blob' ? String(object.content) : [])));
    names = names.slice(Math.max(whole.length, 1));
  }
  return texts;
}

export type CommitInfo = {
  commit: string;
  tree: string;
  parents: string[];
  committedAt: string;
  message: string;
};

/** Throws if one of them is missing. */
export async function readCommits(gitDir: string, commits: readonly string[]): Promise<CommitInfo[]> {
  if (commits.length === 0) return [];
  const fields = ['%H', '%T', '%P', '%cI', '%B'];
  const args = [
    'rev-list',
    '--no-walk=unsorted',
    '--no-commit-header',
    `--format=%x00${fields.join('%x00')}`,
    '--stdin',
  ];
  const values = (await gitText(gitDir, args, { input: `${commits.join('\n')}\n` })).split('\0').slice(1);
  return Array.from({ length: values.length / fields.length }, (_, n) => {
    const [commit = '', tree = '', parents = '', committedAt = '', message = ''] = values.slice(
      n * fields.length,
      (n + 1) * fields.length,
    );
    return {
      commit,
      tree,
      parents: parents.split(' ').filter((parent) => parent !== ''),
      committedAt,
      message: message.trimEnd(),
    };
  });
}

export async function readCommit(gitDir: string, commit: string): Promise<CommitInfo> {
  const [info] = await readCommits(gitDir, [commit]);
  if (!info) throw new GitError(`${commit} is not a commit.`);
  return info;
}

/** The commits that `head` has and `base` lacks, parents first. */
export const commitsBetween = async (gitDir: string, base: string, head: string): Promise<CommitInfo[]> =>
  readCommits(gitDir, await gitLines(gitDir, ['rev-list', '--topo-order', '--reverse', head, `^${base}`, '--']));

/** The latest `most` commits of the branch whose tip is `commit`, newest first. With `paths`, those that changed one. */
export const latestCommits = (gitDir: string, commit: string, most: number, paths: readonly string[] = []) =>
  gitLines(gitDir, ['rev-list', '--first-parent', `--max-count=${most}`, commit, '--', ...paths]);

/** The commit that a revision names, or null if there is none here. */
export async function resolveCommit(gitDir: string, revision: string): Promise<string | null> {
  const verify = async (name: string) =>
    /^[0-9a-f]+$/.exec(
      (await tryGit(gitDir, ['rev-parse', '--verify', '--quiet', '--end-of-options', name])).stdout.toString().trim(),
    )?.[0] ?? null;
  // In `:/text`, a suffix would become part of the text.
  return revision.startsWith(':/') ? verify(revision) : verify(`${revision}^{commit}`);
}

/** The commits of a range such as `main..topic`, oldest first, or the one that a revision names. Null if unknown. */
export async function resolveRange(gitDir: string, range: string): Promise<string[] | null> {
  const args = ['rev-list', '--no-walk', '--reverse', '--end-of-options', range, '--'];
  const { exitCode, stdout } = await tryGit(gitDir, args);
  return exitCode === 0 ? (stdout.toString().match(/\w+/g) ?? []) : null;
}

/** Null if they share no history. */
export const mergeBase = async (gitDir: string, a: string, b: string): Promise<string | null> =>
  gitAnswer(gitDir, ['merge-base', '--end-of-options', a, b]);

/** A commit counts as its own ancestor. Throws if either is missing. */
export const isAncestor = async (gitDir: string, ancestor: string, descendant: string): Promise<boolean> =>
  ancestor === descendant ||
  (await gitAnswer(gitDir, ['merge-base', '--is-ancestor', '--end-of-options', ancestor, descendant])) !== null;

/** Both ends of a rename count. */
export const pathsChanged = async (gitDir: string, from: string, to: string): Promise<string[]> =>
  (await diffEntries(gitDir, from, to)).map(({ after }) => readable(after.path));

export async function listFiles(gitDir: string, tree: string): Promise<string[]> {
  const listing = await git(gitDir, ['ls-tree', '-r', '-z', '--name-only', '--full-tree', '--end-of-options', tree]);
  return listing.toString().split('\0').slice(0, -1);
}

/** Commits by full ref name, for the refs at or below `prefix`. */
export async function listRefs(gitDir: string, prefix: string): Promise<Map<string, string>> {
  const lines = await gitLines(gitDir, ['for-each-ref', '--format=%(refname) %(objectname)', '--', prefix]);
  return new Map(lines.map((line) => line.split(' ') as [string, string]));
}
