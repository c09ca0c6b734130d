import { z } from 'zod';
import { limits } from './limits.ts';

/** The types that every browser shows, and that can hold no script. */
export const RasterType = z.enum(['image/png', 'image/apng', 'image/jpeg', 'image/gif', 'image/webp']);
export type Raster = { type: z.infer<typeof RasterType>; width: number; height: number };

/** Tells a binary file's type by its content. `raster` is absent unless it is such an image and its header can be read. */
export async function identify(bytes: Buffer): Promise<{ mime: string; ext: string; raster?: Raster } | undefined> {
  const [{ fileTypeFromBuffer }, { imageSize }] = await Promise.all([import('file-type'), import('image-size')]);
  const found = await fileTypeFromBuffer(bytes).catch(() => undefined);
  if (!found) return undefined;
  try {
    const type = RasterType.parse(found.mime);
    const { width, height } = imageSize(bytes);
    return width > 0 && height > 0 ? { ...found, raster: { type, width, height } } : found;
  } catch {
    return found;
  }
}

/** Why a file is not shown. */
export type Unfit = 'not-raster' | 'too-large' | 'unreadable';

/** Whether untrusted bytes may be handed to a reviewer's browser. */
export async function judgePicture(bytes: Buffer): Promise<Raster | Unfit> {
  if (bytes.length > limits.pictureBytes) return 'too-large';
  const raster = (await identify(bytes))?.raster;
  if (!raster) return 'not-raster';
  return raster.width * raster.height > limits.picturePixels ? 'too-large' : raster;
}
