import type { Workspace } from '../../git/clones.ts';
import { linksAmong } from '../../git/links.ts';
import { modes } from '../../git/objects.ts';
import { foldersOf, onDisk, type RawPath, readable } from '../../git/raw-path.ts';
import { settle } from '../../git/settle.ts';
import { snapshotOf } from '../../git/snapshot.ts';
import { CannotWatch, watchOpens } from '../../sandbox/opens.ts';
import { sandboxOwner } from '../../sandbox/owner.ts';
import { type Rewrite, rewritesBetween } from '../setup/rewrites.ts';

/** What a check did to the tracked files. */
export type Observed = {
  /**
   * Those that it opened or removed, as `readable` paths from the repository's root. A link counts when what it leads
   * to does, and a submodule when any of its files does. `unknown` continues "because".
   */
  reads: string[] | { unknown: string };
  /** Those whose content or mode differed from the commit's when it ended, removed ones included. */
  rewritten: Rewrite[];
};

/** Every watched script opens this first. A watcher that misses it is blind, and its silence means nothing. */
const canary = '.git/HEAD';

/** The clone and its submodules at any depth, each with the path that leads to it. */
const clonesIn = (clone: Workspace, prefix: RawPath = ''): { clone: Workspace; prefix: RawPath }[] => [
  { clone, prefix },
  ...[...clone.submodules].flatMap(([path, inner]) => clonesIn(inner, `${prefix}${path}/`)),
];

/** Has `run` run a script in `workspace`, which no sandbox has had yet. The script must begin with `prologue`. */
export async function observe<T>(
  workspace: Workspace,
  signal: AbortSignal,
  run: (prologue: string) => Promise<T>,
): Promise<T & Observed> {
  const clones = [];
  for (const { clone, prefix } of clonesIn(workspace).reverse()) {
    const settled = await settle(clone, workspace.setup?.endedAtMs ?? 0, { owner: sandboxOwner, signal });
    clones.push({ clone, prefix, ...settled });
  }
  const files = clones.flatMap(({ prefix, entries }) =>
    entries.filter(({ mode }) => mode.startsWith('100')).map(({ path }) => prefix + path),
  );
  const { result, opened } = await watchOpens(
    [...files, canary].map((path) => onDisk(workspace.dir, path)),
    () => run(`true 2>/dev/null <${canary} || :; `),
  );

  const rewritten: Rewrite[][] = [];
  for (const { clone, prefix, touched } of clones) {
    const rewrites = await rewritesAmong(clone, await touched(), signal);
    rewritten.push(rewrites.map(({ path, patch }) => ({ path: readable(prefix) + path, patch })));
  }
  const ended = { ...result, rewritten: rewritten.flat() };
  if (opened instanceof CannotWatch) return { ...ended, reads: { unknown: opened.message } };
  if (!opened.at(-1)) {
    const unknown =
      "the runner saw no file being opened (the check's command did not start, or COUNTERSIGN_DATA_DIR must move to a local file system)";
    return { ...ended, reads: { unknown } };
  }

  const seen = new Set(files.filter((_, n) => opened[n]));
  const folders = foldersOf([...seen]);
  const entries = clones.at(-1)?.entries ?? [];
  const links = await linksAmong(workspace.gitDir, entries);
  const reads = entries.filter(({ mode, path }) => {
    const target = mode === modes.symlink ? links.follow(path).to : path;
    return target && (seen.has(target) || folders.has(`${target}/`));
  });
  return { ...ended, reads: reads.map(({ path }) => readable(path)) };
}

async function rewritesAmong(clone: Workspace, touched: RawPath[], signal: AbortSignal): Promise<Rewrite[]> {
  if (touched.length === 0) return [];
  const tree = await snapshotOf(clone, touched, signal);
  if (tree) return rewritesBetween(clone.gitDir, clone.handedTree, tree);
  return touched.map((path) => ({ path: readable(path), patch: '' }));
}
