import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { stat, writeFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { limits } from '../formats/limits.ts';
import { looksGenerated } from '../formats/patch.ts';
import type { Artifact, Change } from '../unit/manifest.ts';
import { compareTrees, patternOf, showingText } from './diff.ts';
import { type GitOptions, git } from './git.ts';
import { saveImages } from './images.ts';
import { readCommit } from './read.ts';
import { makePack, withScratchFile } from './write.ts';

/** Describes `commit`, which has `tree`, as a change to `base`. `files` saves a spawn where a snapshot has listed them. */
export async function describeChange(
  gitDir: string,
  { base, commit, tree, files }: { base: string; commit: string; tree: string; files?: Change['files'] },
  save: (bytes: Buffer) => Artifact | Promise<Artifact>,
): Promise<Change> {
  const listed = files ?? (await compareTrees(gitDir, base, tree)).files;
  const [{ preview, patchId }, pack] = await Promise.all([
    readPatch(gitDir, base, tree, listed),
    makePack(gitDir, commit),
  ]);
  const edits = listed.map((file) => ({ file, from: base, to: tree }));
  const images = await saveImages(gitDir, edits, save);
  return { commit, tree, patchId, files: listed, ...images, patch: await save(preview), pack: await save(pack) };
}

/** The patch id of a commit, against its first parent. Null if it has none. */
export async function patchIdOfCommit(gitDir: string, commit: string): Promise<string | null> {
  const { parents, tree } = await readCommit(gitDir, commit);
  const [base] = parents;
  if (!base) return null;
  const { files } = await compareTrees(gitDir, base, tree);
  return (await readPatch(gitDir, base, tree, files)).patchId;
}

/** The patch between two trees up to the preview limit, and its id. */
export const readPatch = (gitDir: string, base: string, tree: string, files: Change['files']) =>
  showingText(gitDir, files, (options) => readPatchWith(gitDir, base, tree, files, options));

const readPatchWith = (gitDir: string, base: string, tree: string, files: Change['files'], options: GitOptions) =>
  withScratchFile(gitDir, async (file) => {
    // The id of a binary file's edit rests on the full object ids.
    const writePatch = (...flags: string[]) =>
      git(gitDir, ['diff-tree', '-r', '-M', '-p', '--full-index', ...flags, `--output=${file}`, base, tree], options);
    await writePatch();
    const patchId = await patchIdOf(file);
    const sources = files.filter(({ path }) => !looksGenerated(path));
    if (sources.length < files.length && (await stat(file)).size > limits.patchPreviewBytes) {
      // Only the start is kept, and a lockfile must not crowd the source out of it.
      await withScratchFile(gitDir, async (order) => {
        await writeFile(order, sources.map(({ path }) => `${patternOf(path)}\n`).join(''));
        await writePatch(`-O${order}`);
      });
    }
    return { preview: await buffer(createReadStream(file, { end: limits.patchPreviewBytes - 1 })), patchId };
  });

/**
 * A digest of a patch without its line numbers and its text files' object ids. `git patch-id` will not do: it misses
 * the name of a file that follows a binary one.
 */
async function patchIdOf(file: string): Promise<string> {
  const hash = createHash('sha256');
  let unfinished = '';
  let previous = '';
  for await (const chunk of createReadStream(file, 'latin1')) {
    const lines: string[] = chunk.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    for (const line of lines) {
      if (line.startsWith('Binary files ')) hash.update(previous);
      if (!/^(index|similarity index) /.test(line)) hash.update(line.startsWith('@@') ? '@@\n' : `${line}\n`, 'latin1');
      previous = line;
    }
  }
  return hash.digest('hex');
}
