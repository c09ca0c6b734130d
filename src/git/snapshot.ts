import { lstatSync } from 'node:fs';
import { utimes, writeFile } from 'node:fs/promises';
import { limits } from '../formats/limits.ts';
import { isAgentConfig } from '../formats/paths.ts';
import { run } from '../process/run.ts';
import { isOutOfResources } from '../process/shortage.ts';
import type { Change } from '../unit/manifest.ts';
import type { Workspace } from './clones.ts';
import { compareTrees } from './diff.ts';
import { changedSubmodule, findEdits, findEditsAmong, isFolderIn, type ListStaged } from './edits.ts';
import { type GitOptions, git, gitFailure, gitText, tryGit } from './git.ts';
import { type Difference, diffEntries, modes, readObjects } from './objects.ts';
import { joinRaw, onDisk, quoted, type RawPath, readable, splitRaw } from './raw-path.ts';
import { tooLarge, tooManyFiles, unsafeReasons } from './unsafe.ts';
import { listIgnored, listUntracked } from './untracked.ts';
import { editTree, reapply, withScratchFile } from './write.ts';

type Snapshot = {
  /** Agent configuration that is not as the host left it, and that the profile may not change. It is in no tree. */
  tampered: string[];
} & (
  | {
      ok: true;
      tree: string;
      /** Against the base. Empty if nothing changed. */
      files: Change['files'];
      /** What is new and in no tree, because an ignore file covers it. */
      ignored: string[];
      /** The same, because it lies among what setup left. */
      amongSetup: string[];
    }
  /** An `unsafe-change`. Each reason is a sentence. */
  | { ok: false; reasons: string[] }
);

type SnapshotOptions = {
  /** Asked about agent configuration only. Pass the profile's `writeScope`. */
  mayChange?: (path: string) => boolean;
  listStaged?: ListStaged;
  signal?: AbortSignal;
};

/**
 * What `git add -A` would make of the workspace, as a tree in the host's git directory. The host never reads the
 * clone's `.git`. Stop the sandbox's processes first. It changes nothing, so it can be taken again.
 */
export const snapshot = (workspace: Workspace, given: SnapshotOptions = {}): Promise<Snapshot> =>
  withHostIndex(workspace, given.signal, async (options) => {
    const { mayChange, listStaged, signal } = given;
    const { gitDir, base } = workspace;
    const traps = await unreadableRuleFiles(workspace.dir, signal);
    if (traps.length > 0) return { ok: false, reasons: traps, tampered: [] };
    const found = await findEdits(workspace, options, listStaged);
    const isBarred = (path: RawPath) => isAgentConfig(readable(path)) && !mayChange?.(readable(path));
    const barred = found.edited.filter(({ before }) => isBarred(before.path));
    const tampered = [...(await reallyChanged(gitDir, barred, options)), ...found.added.filter(isBarred)].map(readable);
    const edited = found.edited.filter(({ before }) => !isBarred(before.path));
    const added = found.added.filter((path) => !isBarred(path));

    const obstacles = [
      ...found.problems,
      ...(await changedSubmodules(workspace, signal)),
      ...(await obstaclesTo(workspace, edited, added)),
    ];
    if (obstacles.length > 0) return { ok: false, reasons: obstacles, tampered };
    const refused = await record(gitDir, edited, added, options);
    if (refused) return { ok: false, reasons: [`Git cannot store a file: ${refused}`], tampered };

    const tree = await undoSwaps(workspace, await gitText(gitDir, ['write-tree'], options));
    const { differences, files } = await compareTrees(gitDir, base, tree, { signal });
    const reasons = await unsafeReasons(gitDir, { base, tree, differences }, signal);
    if (reasons.length > 0) return { ok: false, reasons, tampered };
    return {
      ok: true,
      tree,
      files,
      tampered,
      ignored: found.ignored.map(readable),
      amongSetup: found.amongSetup.map(readable),
    };
  });

/** The tree that was handed over, with `paths` as they are now. Null if one has become something that git cannot store. */
export const snapshotOf = (workspace: Workspace, paths: RawPath[], signal?: AbortSignal): Promise<string | null> =>
  withHostIndex(workspace, signal, async (options) => {
    if ((await unreadableRuleFiles(workspace.dir, signal)).length > 0) return null;
    const edited = await findEditsAmong(workspace, new Set(paths), options);
    if ((await obstaclesTo(workspace, edited, [])).length > 0) return null;
    if (await record(workspace.gitDir, edited, [], options)) return null;
    return gitText(workspace.gitDir, ['write-tree'], options);
  });

/** What is in a workspace and its submodules but in none of their trees. A folder has its end slash. */
type Leftovers = { all: RawPath[]; ignored: RawPath[]; unignored: RawPath[] };

export async function listLeftovers(workspace: Workspace, signal?: AbortSignal): Promise<Leftovers> {
  const { gitDir, dir, submodules } = workspace;
  if ((await unreadableRuleFiles(dir, signal)).length > 0) return { all: [], ignored: [], unignored: [] };
  const found = await withHostIndex(workspace, signal, async (options) => ({
    ...(await listUntracked(gitDir, options)),
    ignored: await listIgnored(gitDir, options),
  }));
  for (const [folder, submodule] of submodules) {
    if (!isFolderIn(dir, folder)) continue;
    const inner = await listLeftovers(submodule, signal);
    for (const kind of ['all', 'ignored', 'unignored'] as const) {
      found[kind] = found[kind].concat(inner[kind].map((path) => `${folder}/${path}`));
    }
  }
  return found;
}

function withHostIndex<T>(
  workspace: Workspace,
  signal: AbortSignal | undefined,
  use: (options: GitOptions) => Promise<T>,
) {
  return withScratchFile(workspace.gitDir, async (index) => {
    const { bytes, savedAt } = workspace.index;
    await writeFile(index, bytes);
    // Git reads any file as new as the index, since an edit within that second may not show in its times. The
    // margin covers the file system's clock, which lags ours by a tick.
    const time = new Date(savedAt.getTime() - 20);
    await utimes(index, time, time);
    return use({ index, workTree: workspace.dir, signal });
  });
}

/** Git reads ignore and attribute files whatever they are: it would wait for ever at a pipe, and load a huge one whole. */
async function unreadableRuleFiles(dir: string, signal?: AbortSignal): Promise<string[]> {
  const tests = '( -name .gitignore -o -name .gitattributes ) ( -type p -o -size +16M ) -printf %y%P\\0';
  const { stdout } = await run('find', [dir, ...tests.split(' ')], { signal });
  return splitRaw(stdout).map(
    (found) => `${quoted(found.slice(1))} is ${found.startsWith('p') ? 'a pipe, not a file' : 'larger than 16 MiB'}.`,
  );
}

async function changedSubmodules({ dir, submodules, keptOut }: Workspace, signal?: AbortSignal): Promise<string[]> {
  const reasons: string[] = [];
  for (const [folder, submodule] of submodules) {
    const inner = keptOut.flatMap((path) => (path.startsWith(`${folder}/`) ? path.slice(folder.length + 1) : []));
    const taken = isFolderIn(dir, folder) ? await snapshot({ ...submodule, keptOut: inner }, { signal }) : undefined;
    if (!taken?.ok || taken.files.length + taken.tampered.length > 0) reasons.push(changedSubmodule(folder));
  }
  return reasons;
}

/** Leaves out files that were only touched. */
async function reallyChanged(gitDir: string, edited: Difference[], options: GitOptions): Promise<RawPath[]> {
  if (edited.length === 0) return [];
  const modified = new Set(splitRaw(await git(gitDir, ['ls-files', '-z', '--modified'], options)));
  return edited
    .filter(({ status, before }) => status !== 'M' || modified.has(before.path))
    .map(({ before }) => before.path);
}

/** What must be refused before git reads any of it. */
async function obstaclesTo({ dir, gitDir }: Workspace, edited: Difference[], added: RawPath[]): Promise<string[]> {
  if (added.length > limits.changeFiles) return [tooManyFiles(added)];
  const present = edited.filter(({ status }) => status !== 'D');
  const nested = [
    ...added.filter((path) => path.endsWith('/')),
    ...present.filter(({ after }) => after.mode === modes.submodule).map(({ after }) => after.path),
  ];
  if (nested.length > 0) return nested.map((path) => `${quoted(path)} is a nested git repository.`);

  const stat = (path: RawPath) => lstatSync(onDisk(dir, path));
  const kept = present.map(({ before }) => ({ ...before, stat: stat(before.path) }));
  const special = kept.filter(({ stat }) => !stat.isFile() && !stat.isSymbolicLink());
  if (special.length > 0)
    return special.map(({ path }) => `${quoted(path)} is now a pipe, socket or device, not a file.`);

  let grownBytes = added.reduce((sum, path) => sum + stat(path).size, 0);
  for (const { id, stat } of kept.filter(({ stat }) => stat.size > limits.changeBytes)) {
    const [old] = await readObjects(gitDir, [id], { maxBytes: 0 });
    if (old?.size !== stat.size) grownBytes += stat.size;
  }
  return grownBytes > limits.changeBytes ? [tooLarge] : [];
}

/** Puts the edits in the index. Returns git's complaint, if it has one about a file. */
async function record(gitDir: string, edited: Difference[], added: RawPath[], options: GitOptions): Promise<string> {
  const pathsOf = (deleted: boolean) =>
    edited.filter(({ status }) => (status === 'D') === deleted).map(({ before }) => before.path);
  // Deletions go by name alone, because their folder may since have become a link to somewhere else.
  const steps = [
    { flags: ['--force-remove'], paths: pathsOf(true) },
    { flags: ['--add', '--replace'], paths: [...pathsOf(false), ...added] },
  ];
  for (const { flags, paths } of steps.filter(({ paths }) => paths.length > 0)) {
    const args = ['update-index', '-z', ...flags, '--stdin'];
    const result = await tryGit(gitDir, args, {
      ...options,
      input: joinRaw(paths),
      config: { 'core.safecrlf': 'false' },
    });
    const { exitCode, stderr } = result;
    if (exitCode !== 0 && isOutOfResources(stderr)) throw gitFailure(args, result);
    if (exitCode !== 0 || stderr.includes('Ignoring path')) return stderr.trim();
  }
  return '';
}

/** Gives the pull request its own agent configuration back, with any edits that the profile was allowed to make. */
async function undoSwaps({ gitDir, tree, handedTree, swaps }: Workspace, final: string): Promise<string> {
  if (swaps.length === 0) return final;
  const edited = new Set((await diffEntries(gitDir, handedTree, final)).map(({ after }) => after.path));
  const untouched = swaps.map(({ before }) => before).filter(({ path }) => !edited.has(path));
  if (untouched.length < swaps.length) {
    const merged = await reapply(gitDir, { base: handedTree, commit: final, onto: tree, asText: true });
    if (merged.ok) return merged.tree;
  }
  return editTree(gitDir, final, untouched);
}
