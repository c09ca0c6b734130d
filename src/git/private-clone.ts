import { chownSync, existsSync, mkdirSync, readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type GitOptions, git } from './git.ts';
import { writeGitDir } from './repository.ts';

/** The sandbox's user, when the App is root. */
export type Owner = { uid: number; gid: number };

type CloneContents = {
  head: string;
  /** The tree, or commit, to check out. */
  tree: string;
  /** Another tree whose objects the clone's index will name. */
  alsoTree?: string;
  /** Every commit that the clone gets, and those of them whose parents it does not get. */
  commits: readonly string[];
  shallow: readonly string[];
  /** With these, by ref name, it also gets all that lies behind `commits`. */
  tags?: ReadonlyMap<string, string>;
};

/** `from` is the commit that a spare holds. */
export type Filling = { owner?: Owner; signal?: AbortSignal; background?: boolean; from?: string };

/** Options for running git in a clone that has not been handed over yet. Afterwards, never. */
export const inClone = (dir: string, { owner, signal, background }: Filling): GitOptions => ({
  background,
  workTree: dir,
  user: owner,
  signal,
});

/**
 * Makes `dir` a clone that shares nothing, or brings a spare there up to date. The owner's own git writes the files,
 * so none needs a chown. `gitDir` must be on the same file system.
 */
export async function fillClone(gitDir: string, dir: string, contents: CloneContents, filling: Filling): Promise<void> {
  const { head, tree, alsoTree = tree, commits, shallow, tags } = contents;
  const { owner, signal, background, from } = filling;
  const dotGit = join(dir, '.git');
  const cutOff = from && !commits.includes(from) ? [...shallow, from] : shallow;
  mkdirSync(dir, { recursive: true });
  const made = writeGitDir(dotGit, {
    bare: false,
    sha256: head.length === 64,
    head,
    files: {
      'info/exclude': '',
      ...(tags ? fullHistoryFiles(gitDir, tags) : { shallow: cutOff.map((commit) => `${commit}\n`).join('') }),
    },
  });
  // Lets an agent commit, as many do by habit. Its commits are not used.
  writeFileSync(join(dotGit, 'config'), '[user]\n\tname = Agent\n\temail = agent@localhost\n[gc]\n\tauto = 0\n', {
    flag: 'a',
  });

  const packs = join(dotGit, 'objects', 'pack');
  if (![tree, ...commits].every((object) => object === from)) {
    // With every commit marked shallow, git sends exactly those and walks no further.
    const wanted = [
      ...(tags ? tags.values() : commits.map((commit) => `--shallow ${commit}`)),
      ...commits,
      `${tree}^{tree}`,
      `${alsoTree}^{tree}`,
    ];
    const input = `${[...wanted, ...(from ? [`^${from}^{tree}`] : [])].join('\n')}\n`;
    const flags = ['--revs', '--quiet', '--window=0', '--compression=1', '--delta-base-offset'];
    await git(gitDir, ['pack-objects', ...flags, join(packs, 'pack')], {
      input,
      signal,
      background,
      config: { 'core.fsync': 'none' },
    });
  }
  if (owner) {
    const all = [dir, ...made, ...readdirSync(packs).map((name) => join(packs, name))];
    for (const path of all) chownSync(path, owner.uid, owner.gid);
  }
  if (from) {
    // Nobody has touched a spare. An index newer than its files keeps git from reading them all to find that out.
    const later = new Date(Date.now() + 2000);
    utimesSync(join(dotGit, 'index'), later, later);
  }
  await git(dotGit, ['read-tree', '-m', '-u', ...(from ? [from] : []), tree], inClone(dir, filling));
}

/** A person's own repository may be shallow, and the history then ends where theirs does. */
const fullHistoryFiles = (gitDir: string, tags: ReadonlyMap<string, string>) => ({
  'packed-refs': [...tags].map(([ref, id]) => `${id} ${ref}\n`).join(''),
  ...(existsSync(join(gitDir, 'shallow')) && { shallow: readFileSync(join(gitDir, 'shallow')) }),
});
