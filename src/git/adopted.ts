// The commits of an adoption need not follow one another, so each is compared with its own first parent.
import { createHash } from 'node:crypto';
import { limits } from '../formats/limits.ts';
import { sum } from '../formats/sum.ts';
import { type Artifact, type Change, looksLikeImage } from '../unit/manifest.ts';
import { compareTrees, diffText } from './diff.ts';
import { diffOfFile } from './file-diff.ts';
import { saveImages } from './images.ts';
import { type CommitInfo, readCommit, readCommits } from './read.ts';
import { editTree } from './write.ts';

type File = Change['files'][number];

export type CommitChange = CommitInfo & { from: string; files: File[] };

export async function changesOfCommits(gitDir: string, commits: readonly string[]): Promise<CommitChange[]> {
  const changes: CommitChange[] = [];
  for (const info of await readCommits(gitDir, commits)) {
    const from = info.parents[0] ?? (await editTree(gitDir, null, []));
    changes.push({ ...info, from, files: (await compareTrees(gitDir, from, info.commit)).files });
  }
  return changes;
}

const keyOf = ({ from, path }: File): string => JSON.stringify([from, path]);

/** One entry for each path, with all that any of the commits did to it. */
function combined(files: File[]): File[] {
  const byPath = new Map<string, File>();
  for (const file of files) {
    const before = byPath.get(keyOf(file));
    const both = before ? [before, file] : [file];
    const lines = (side: 'added' | 'removed') =>
      both.every((one) => one[side] === null) ? null : sum(both.map((one) => one[side]));
    const unseen = [...new Set(both.flatMap((one) => one.unseen ?? []))];
    byPath.set(keyOf(file), {
      ...file,
      status: before?.status === 'added' && file.status === 'modified' ? 'added' : file.status,
      added: lines('added'),
      removed: lines('removed'),
      ...(unseen.length > 0 && { unseen }),
    });
  }
  return [...byPath.values()];
}

/** Describes `head` by the patches of `commits`, oldest first. It adds no objects, so its pack is empty. */
export async function describeAdoption(
  gitDir: string,
  head: string,
  commits: readonly string[],
  save: (bytes: Buffer) => Promise<Artifact>,
): Promise<Change> {
  const changes = await changesOfCommits(gitDir, commits);
  let patch = Buffer.alloc(0);
  for (const { from, commit, files } of changes) {
    if (patch.length >= limits.patchPreviewBytes) break;
    const { text, truncated } = await diffText(gitDir, from, commit, limits.patchPreviewBytes, files);
    // Readers tell a patch that is cut by its size.
    patch = Buffer.concat([patch, Buffer.from(truncated ? text.padEnd(limits.patchPreviewBytes, '\n') : text)]);
  }
  const files = combined(changes.flatMap(({ files }) => files));
  const edits = files.filter(looksLikeImage).map((file) => {
    const touching = changes.filter((change) => change.files.some((one) => keyOf(one) === keyOf(file)));
    return { file, from: touching[0]?.from ?? head, to: touching.at(-1)?.commit ?? head };
  });
  return {
    commit: head,
    tree: (await readCommit(gitDir, head)).tree,
    patchId: createHash('sha256').update(commits.join()).digest('hex'),
    files,
    ...(await saveImages(gitDir, edits, save)),
    patch: await save(patch.subarray(0, limits.patchPreviewBytes)),
    pack: await save(Buffer.alloc(0)),
  };
}

/** What each of `commits` did to one file, as far as `maxBytes` allows. It may hold other files' patches too. */
export async function diffsOfFile(gitDir: string, commits: readonly string[], file: File, maxBytes: number) {
  let text = '';
  for (const { from, commit, files } of await changesOfCommits(gitDir, commits)) {
    const own = files.find((one) => keyOf(one) === keyOf(file));
    const part = own && (await diffOfFile(gitDir, { from, to: commit }, own, maxBytes));
    text += part?.text ?? '';
    if (part?.truncated || text.length > maxBytes) return { text, truncated: true };
  }
  return { text, truncated: false };
}
