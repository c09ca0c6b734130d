import { mkdir, readFile, realpath, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { sha256 } from '../../formats/json.ts';
import { limits } from '../../formats/limits.ts';
import { judgePicture, type Raster, type Unfit } from '../../formats/picture.ts';
import { isShortage } from '../../process/shortage.ts';
import type { Artifact } from '../../unit/manifest.ts';
import { isMisread, type Written } from './written.ts';

/** `path` is from the repository's root. */
export type TakenFile = { path: string; content: Artifact; raster: Raster | Unfit };

/** What one run drew. `folder` holds each picture that is fit to show, named by its digest. */
export type TakenPictures = {
  folder: string;
  /** Null if the run wrote more than is read. */
  files: TakenFile[] | null;
  /** Pictures that are committed too, with other content than the run gave them. */
  stale: string[];
};

/** Copies a run's pictures out of its workspace, which is about to be removed. */
export async function takePictures(
  workspace: string,
  { paths, count, bytes }: Written,
  rewritten: readonly { path: string }[],
  folder: string,
): Promise<TakenPictures> {
  await mkdir(folder);
  if (count > limits.takenPictures || bytes > limits.takenPicturesBytes) return { folder, files: null, stale: [] };
  const root = await realpath(workspace);
  const files: TakenFile[] = [];
  for (const path of paths) {
    const read = isMisread(path)
      ? null
      : await readFile(path).catch((error) => (isShortage(error) ? Promise.reject(error) : null));
    const raster = read ? await judgePicture(read) : 'unreadable';
    const content = { sha256: sha256(read ?? ''), size: read?.length ?? 0 };
    if (read && typeof raster !== 'string') await writeFile(join(folder, content.sha256), read);
    files.push({ path: relative(root, path), content, raster });
  }
  const drawn = new Set(files.filter(({ raster }) => typeof raster !== 'string').map(({ path }) => path));
  return { folder, files, stale: rewritten.map(({ path }) => path).filter((path) => drawn.has(path)) };
}
