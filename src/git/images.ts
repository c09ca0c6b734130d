import { limits } from '../formats/limits.ts';
import { judgePicture } from '../formats/picture.ts';
import { type Artifact, type Change, looksLikeImage, type Picture } from '../unit/manifest.ts';
import { readObjects } from './objects.ts';

/** A changed file, and the commits or trees that hold it before and after. */
type Edit = { file: Change['files'][number]; from: string; to: string };

/** Stores both versions of a change's images, as far as the limits allow. */
export async function saveImages(
  gitDir: string,
  edits: readonly Edit[],
  save: (bytes: Buffer) => Artifact | Promise<Artifact>,
): Promise<Pick<Change, 'images'>> {
  let room = limits.shownPicturesBytes;
  async function version(name: string): Promise<Picture | null> {
    const [object] = await readObjects(gitDir, [name], { maxBytes: Math.min(room, limits.pictureBytes) });
    if (!object?.content || object.size > room) return null;
    const raster = await judgePicture(object.content);
    if (typeof raster === 'string') return null;
    room -= object.size;
    return { ...raster, content: await save(object.content) };
  }
  const images: Change['images'] = [];
  for (const { file, from, to } of edits.filter(({ file }) => looksLikeImage(file)).slice(0, limits.shownPictures)) {
    const { path, status } = file;
    const before = status === 'added' ? null : await version(`${from}:${file.from ?? path}`);
    const after = status === 'deleted' ? null : await version(`${to}:${path}`);
    images.push({ path, before, after });
  }
  return images.length > 0 ? { images } : {};
}
