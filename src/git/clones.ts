import { mkdirSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { removeTree } from '../process/files.ts';
import { agentConfigSwaps, hideSwaps } from './agent-config.ts';
import { type BaseRules, installBaseRules } from './base-rules.ts';
import { gitLines } from './git.ts';
import type { Difference } from './objects.ts';
import { fillClone, inClone, type Owner } from './private-clone.ts';
import { isAncestor } from './read.ts';
import { borrowObjects } from './repository.ts';
import type { Spares } from './spares.ts';
import { editTree } from './write.ts';

export type CloneOptions = {
  /** The git directory of a mirror or of a person's repository. It is only read. */
  source: string;
  /** A new folder for this attempt's clones, for the caller to remove. Mount only a workspace's own `dir` in a sandbox. */
  dir: string;
  base: string;
  mergeBase: string;
  owner?: Owner;
  spares?: Spares;
  signal?: AbortSignal;
};

export type Checkout = {
  /** A child of the base to have as HEAD, such as the candidate for its checks. Default: the base. */
  commit?: string;
  /** The files to start from, which show as staged changes. Default: HEAD's. */
  tree?: string;
  /** The default branch's commit. Its instruction files, skills and agent configuration replace the tree's own. */
  agentConfigFrom?: string;
};

/** A private clone, and what the host noted before it handed the clone over. */
export type Workspace = {
  dir: string;
  /** The host's git directory for the attempt, never the clone's own. */
  gitDir: string;
  base: string;
  /** What was asked for, and what was checked out once the agent configuration was swapped. */
  tree: string;
  handedTree: string;
  swaps: Difference[];
  index: { bytes: Buffer; savedAt: Date };
  rules: () => Promise<BaseRules>;
};

export type Clones = ReturnType<typeof openClones>;

/** One attempt's private clones. Nothing is spawned until the first `checkout`. */
export function openClones({ source, dir: given, base, mergeBase, owner, spares, signal }: CloneOptions) {
  const dir = resolve(given);
  mkdirSync(dir, { recursive: true, mode: 0o711 });
  mkdirSync(join(dir, 'host'), { mode: 0o700 });
  const gitDir = borrowObjects(source, join(dir, 'host'));
  const history = once(() => readHistory(gitDir, base, mergeBase, signal));
  const rules = once(() => installBaseRules(gitDir, base));
  const maySee = async (commit: string) =>
    (await history()).commits.includes(commit) || isAncestor(gitDir, commit, base);
  let count = 0;

  async function checkout({ commit = base, tree = commit, agentConfigFrom }: Checkout = {}): Promise<Workspace> {
    const clone = join(dir, `clone-${++count}`);
    try {
      const [{ commits, shallow }, swaps] = await Promise.all([
        history(),
        agentConfigFrom ? agentConfigSwaps(gitDir, tree, agentConfigFrom, signal) : [],
      ]);
      const trusted = swaps.map(({ after }) => after);
      const handedTree = swaps.length > 0 ? await editTree(gitDir, tree, trusted, { signal }) : tree;
      const filling = { owner, signal, from: await spares?.take(source, clone, maySee) };
      const objects = { commits: [...new Set([commit, ...commits])], shallow, alsoTree: tree };
      await fillClone(gitDir, clone, { head: commit, tree: handedTree, ...objects }, filling);
      const index = { bytes: await readFile(join(clone, '.git', 'index')), savedAt: new Date() };
      if (swaps.length > 0) await hideSwaps(clone, swaps, inClone(clone, filling));
      signal?.throwIfAborted();
      // The merge base is on the target branch, so other pull requests are likely to have it in their history too.
      spares?.warmSoon(source, mergeBase);
      return { dir: clone, gitDir, base, tree, handedTree, swaps, index, rules };
    } catch (error) {
      await removeTree(clone);
      throw error;
    }
  }

  return {
    /** Reads the source's objects and holds the attempt's own. Use it for every other git function. */
    gitDir,
    checkout,
  };
}

/** The commits from the merge base to the base, and those of them at which the history is cut. */
async function readHistory(gitDir: string, base: string, mergeBase: string, signal?: AbortSignal) {
  const args = ['rev-list', '--parents', base, `^${mergeBase}`];
  const lines = base === mergeBase ? [] : await gitLines(gitDir, args, { signal });
  const withParents = new Set(lines.filter((line) => line.includes(' ')).map((line) => line.split(' ')[0]));
  const commits = [...new Set([base, mergeBase, ...lines.flatMap((line) => line.split(' '))])];
  return { commits, shallow: commits.filter((commit) => !withParents.has(commit)) };
}

export function once<T>(compute: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () => {
    result ??= compute();
    return result;
  };
}
