import { NotYet } from '../formats/errors.ts';
import { MiB } from '../formats/limits.ts';
import { messageOf } from '../formats/text.ts';
import { patchIdOfCommit } from '../git/change.ts';
import { diffText } from '../git/diff.ts';
import { gitMerge } from '../git/merge.ts';
import { readSquash } from '../git/merge-record.ts';
import { fetchCommits, importCommit, rebuildIfDamaged } from '../git/mirror.ts';
import { pushRefs, type RefUpdate } from '../git/push.ts';
import {
  type CommitInfo,
  commitsBetween,
  latestCommits,
  mergeBase,
  pathsChanged,
  readCommit,
  readCommits,
  readFileAt,
  readInEach,
} from '../git/read.ts';
import { type EarlierMerge, remerge } from '../git/remerge.ts';
import { listRemoteRefs, type Remote, RemoteError } from '../git/remote.ts';
import { otherCiFile, workflowOnCreate } from '../git/workflows.ts';
import { commitFiles, commitTree, reapply } from '../git/write.ts';
import type { TokenCache } from '../github/app/tokens.ts';
import { GitHubError } from '../github/errors.ts';
import { isShortage } from '../process/shortage.ts';
import type { PushRefusal } from '../unit/events.ts';
import type { GitIdentity } from '../unit/packet.ts';
import type { CommitCaches } from './commit-caches.ts';

export type Mirror = ReturnType<typeof mirrorOf>;
export type PushOutcome = { kind: 'pushed' | 'stale' } | PushRefusal;

/** A repository's git objects on this node. It reads only commits that were fetched or imported. */
export function mirrorOf(gitDir: string, cloneUrl: string, token: TokenCache, caches: CommitCaches) {
  /** The first path that `search` finds in any of several commits. */
  const inAny =
    (search: typeof otherCiFile, cache: CommitCaches['otherCiFiles']) => async (commits: readonly string[]) => {
      const searches = [...new Set(commits)].map((commit) => cache.get(commit, () => search(gitDir, commit)));
      return (await Promise.all(searches)).find(Boolean);
    };
  const withRemote = <Result>(work: (remote: Remote) => Promise<Result>, url = cloneUrl): Promise<Result> =>
    token.use(
      (password) => work({ url, token: password }),
      (error) => error instanceof RemoteError && error.kind === 'auth',
    );
  const work = {
    fetch: (commits: readonly string[]) => withRemote((remote) => fetchCommits(gitDir, remote, commits)),
    /** Where git itself says that a ref is on GitHub now. */
    refAt: async (ref: string) =>
      (await withRemote((remote) => listRemoteRefs(gitDir, remote, [ref]))).get(ref) ?? null,
    /** The same for every ref that fits a pattern with a `*`. */
    refsMatching: (pattern: string) => withRemote((remote) => listRemoteRefs(gitDir, remote, [pattern])),
    /** For whoever fetches by themselves: a token that git has seen GitHub accept, which a new one may not be. */
    provenRemote: () =>
      withRemote(async (remote) => {
        await listRemoteRefs(gitDir, remote, ['refs/heads/*']);
        return remote;
      }),
    importChange: (commit: string, pack: () => Promise<Uint8Array>) => importCommit(gitDir, commit, pack),
    readCommit: (commit: string) => readCommit(gitDir, commit),
    readCommits: (commits: readonly string[]) => readCommits(gitDir, commits),
    readSquash: (commit: CommitInfo, record: string) => readSquash(gitDir, commit, record),
    /** The first of `paths` that exists. Its text is null if it is too large. */
    async readFile(commit: string, paths: readonly string[], maxBytes: number) {
      const file = await readFileAt(gitDir, commit, paths, maxBytes);
      return file && { path: file.path, text: file.content?.toString() ?? null };
    },
    readInEach: (commits: readonly string[], path: string) => readInEach(gitDir, commits, path, 4 * MiB),
    commitsBetween: (base: string, head: string) => commitsBetween(gitDir, base, head),
    latestCommits: (commit: string, most: number, paths?: readonly string[]) =>
      latestCommits(gitDir, commit, most, paths),
    patchId: (commit: string) => patchIdOfCommit(gitDir, commit),
    mergeBase: (one: string, other: string) => mergeBase(gitDir, one, other),
    diff: (from: string, to: string, maxBytes: number) => diffText(gitDir, from, to, maxBytes),
    changedPaths: (from: string, to: string) => pathsChanged(gitDir, from, to),
    mergeConflicts: async (ours: string, theirs: string) =>
      (await mergeBase(gitDir, ours, theirs)) !== null && (await gitMerge(gitDir, ours, theirs)).conflicts.length > 0,
    otherCiFile: inAny(otherCiFile, caches.otherCiFiles),
    workflowOnCreate: inAny(workflowOnCreate, caches.workflowsOnCreate),
    /** The files in which a change conflicts with `onto`, or else the tree, and whether it would change nothing there. */
    async tryReapply(change: { base: string; commit: string }, onto: string) {
      const result = await reapply(gitDir, { ...change, onto });
      if (!result.ok) return { conflicts: result.conflicts, empty: false };
      return { conflicts: [], tree: result.tree, empty: result.tree === (await readCommit(gitDir, onto)).tree };
    },
    /** The files that keep an earlier merge's work from finishing a merge of `theirs` into `ours`. */
    async tryRemerge(earlier: EarlierMerge, ours: string, theirs: string) {
      const result = await remerge(gitDir, earlier, await gitMerge(gitDir, ours, theirs));
      return result.ok ? [] : result.conflicts;
    },
    /** A commit on `parent` with its tree, or else a parentless one that holds `files`. The same input gives the same id. */
    commit: (
      content: { parent: string | string[]; tree: string } | { files: Record<string, string> },
      message: string,
      identity: GitIdentity,
      date: string,
    ) =>
      'files' in content
        ? commitFiles(gitDir, { ...content, message, identity, date })
        : commitTree(gitDir, { ...content, message, identity, date }),
    async push({ url, ...update }: RefUpdate & { url?: string }, ...along: RefUpdate[]): Promise<PushOutcome> {
      const result = await withRemote((remote) => pushRefs(gitDir, remote, [update, ...along]), url).catch((error) => {
        // A fork that the App's token does not reach looks missing, or asks for another login.
        const shutOut = error instanceof RemoteError && (error.kind === 'auth' || error.kind === 'not-found');
        if (!shutOut || (url ?? cloneUrl) === cloneUrl) throw error;
        return { ok: false, reason: 'forbidden', message: error.message } as const;
      });
      if (result.ok) return { kind: 'pushed' };
      // The permission may have been granted since this token was made, so the next try gets a new one.
      if (result.reason === 'workflows' || result.reason === 'workflows-timeout') token.drop();
      return result.reason === 'stale' ? { kind: 'stale' } : { kind: result.reason, message: result.message };
    },
  };
  /** Damage shows in too many ways to recognise, so the mirror itself is examined. */
  async function explain(error: unknown): Promise<never> {
    const fromOutside =
      error instanceof GitHubError ||
      (error instanceof RemoteError && error.kind !== 'other' && !/index-pack|corrupt|bad object/.test(error.message));
    if (!fromOutside && !isShortage(error) && (await rebuildIfDamaged(gitDir)))
      throw new NotYet(`The mirror was damaged, and is fetched anew. ${messageOf(error)}`);
    throw error;
  }
  const guarded = Object.entries(work).map(([name, method]) => [
    name,
    (...args: never[]) => (method as (...args: never[]) => Promise<unknown>)(...args).catch(explain),
  ]);
  return { ...(Object.fromEntries(guarded) as typeof work), gitDir, rebuildIfDamaged: () => rebuildIfDamaged(gitDir) };
}
