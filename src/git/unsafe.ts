import { limits, MiB } from '../formats/limits.ts';
import { plural } from '../formats/text.ts';
import { filtersOf } from './attributes.ts';
import { leavingLinks } from './links.ts';
import { type Difference, modes, readContents, readObjects } from './objects.ts';
import { quoted, type RawPath, readable } from './raw-path.ts';
import { findSecrets } from './secrets.ts';

export const tooLarge = `The change is larger than the limit of ${limits.changeBytes / MiB} MiB.`;

export function tooManyFiles(paths: readonly RawPath[]): string {
  const middle = paths[paths.length >> 1] ?? '';
  return (
    `The change has ${plural(paths.length, 'file')}, such as ${quoted(middle)}, and the limit is ` +
    `${limits.changeFiles.toLocaleString('en-US')}. If they are dependencies or build output, add them to .gitignore.`
  );
}

type Inspected = { base: string; tree: string; differences: Difference[] };

/** Why a change may not be offered, whatever its checks say. */
export async function unsafeReasons(gitDir: string, change: Inspected, signal?: AbortSignal): Promise<string[]> {
  const { tree, differences } = change;
  if (differences.length > limits.changeFiles) return [tooManyFiles(differences.map(({ after }) => after.path))];
  const submodules = differences.filter(({ before, after }) =>
    [before, after].some(({ mode, path }) => mode === modes.submodule || path === '.gitmodules'),
  );
  if (submodules.length > 0) return submodules.map(({ before }) => `${quoted(before.path)} changes a submodule.`);

  const written = differences.filter(({ before, after }) => after.mode !== modes.absent && after.id !== before.id);
  const ids = written.map(({ after }) => after.id);
  const [objects, filtered] = await Promise.all([
    readObjects(gitDir, ids, { maxBytes: limits.changeBytes, signal }),
    filteredEdits(gitDir, change),
  ]);
  if (objects.reduce((sum, object) => sum + (object?.size ?? 0), 0) > limits.changeBytes) return [tooLarge];

  const reasons = [...filtered, ...(await leavingLinks(gitDir, tree, differences))];
  for (const [n, difference] of written.entries()) {
    signal?.throwIfAborted();
    reasons.push(...(await newSecrets(gitDir, difference, String(objects[n]?.content ?? ''))));
  }
  return reasons;
}

/** The host runs no filter, so it would store in the clear what is meant to be encrypted, or kept elsewhere. */
async function filteredEdits(gitDir: string, { base, tree, differences }: Inspected): Promise<string[]> {
  const present = differences.filter(({ after }) => after.mode !== modes.absent && after.mode !== modes.symlink);
  const paths = present.flatMap(({ before, after }) => [before.path, after.path]);
  const editsAttributes = differences.some(({ before, after }) =>
    `${before.path}${after.path}`.includes('.gitattributes'),
  );
  const [earlier, now = earlier] = await Promise.all([
    filtersOf(gitDir, base, paths),
    editsAttributes ? filtersOf(gitDir, tree, paths) : undefined,
  ]);
  return present.flatMap(({ before, after }) => {
    const filter = now.get(after.path) ?? earlier.get(after.path);
    if (!filter || (before.id === after.id && earlier.get(before.path) === filter)) return [];
    const why = filter === 'lfs' ? 'belongs in Git LFS' : `is stored through the git filter ${quoted(filter)}`;
    return `${quoted(after.path)} ${why}, and such files cannot be edited or added.`;
  });
}

async function newSecrets(gitDir: string, { before, after }: Difference, text: string): Promise<string[]> {
  const secrets = await findSecrets(readable(after.path), text);
  if (secrets.length === 0) return [];
  const old = before.mode === modes.absent ? '' : String((await readContents(gitDir, [before]))[0]);
  const known = new Set((await findSecrets(readable(after.path), old)).map(({ value }) => value));
  return secrets
    .filter(({ value }) => !known.has(value))
    .slice(0, 100)
    .map(({ kind, line }) => `Line ${line} of ${quoted(after.path)} adds what looks like a secret (${kind}).`);
}
