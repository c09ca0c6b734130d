import { limits, MiB } from '../../formats/limits.ts';
import { plural, someOf } from '../../formats/text.ts';
import type { Pictures } from '../../unit/manifest.ts';
import { hasRefusedSecret } from '../../unit/state.ts';
import type { UnitView } from '../../unit/view.ts';
import { link } from '../markdown/markup.ts';
import { type DataOf, wordedBy } from '../worded.ts';

type Run = { check: string; isBase: boolean };
type Paths = { paths: string[] };

const side = (isBase: boolean): string => (isBase ? 'without the change' : 'with the change');

export const pictureBounds = `${limits.pictureBytes / MiB} MiB or ${limits.picturePixels / 1e6} million pixels`;
export const pageBounds = `${limits.shownPictures} pictures and ${limits.shownPicturesBytes / MiB} MiB`;

const noteTexts = {
  noRun: ({ check, isBase, reason }: Run & { reason: string }) =>
    `The check ${check} gave no pictures ${side(isBase)}, because ${reason}.`,
  tooMany: ({ check, isBase }: Run) =>
    `The check ${check} wrote over ${limits.takenPictures} pictures or ${limits.takenPicturesBytes / MiB} MiB ${side(isBase)}, so none was read. Narrow its \`pictures\`.`,
  failed: ({ check, isBase }: Run) =>
    `The check ${check} failed ${side(isBase)}, so a picture that is ${isBase ? 'new' : 'gone'} may be one that it did not get to.`,
  none: ({ check }: { check: string }) => `The check ${check} wrote no file that its \`pictures\` matches.`,
  stale: ({ check, paths }: Paths & { check: string }) =>
    `The commit holds other versions than the check ${check} drew of ${someOf(paths)}.`,
  'not-raster': ({ paths }: Paths) => `Left out for not being PNG, JPEG, GIF or WebP: ${someOf(paths)}.`,
  'too-large': ({ paths }: Paths) => `Left out for having over ${pictureBounds}: ${someOf(paths)}.`,
  unreadable: ({ paths }: Paths) => `Left out for being unreadable: ${someOf(paths)}.`,
  noRoom: ({ paths, changed }: Paths & { changed: number }) =>
    `At most ${pageBounds} are kept. That leaves out ${paths.length}, of which ${changed} changed: ${someOf(paths)}.`,
};

export type PictureNote = DataOf<typeof noteTexts>;
export const pictureNoteText = (note: PictureNote): string => wordedBy(noteTexts, note);

/** New and gone pictures count as changed. */
export function pictureTally({ total, changed, uncompared }: Pictures): string {
  if (total === 0) return 'No pictures to show';
  if (uncompared === total) return `${plural(total, 'picture')}, not compared`;
  return `${changed} of ${plural(total, 'picture')} changed${uncompared > 0 ? `, ${uncompared} not compared` : ''}`;
}

/** For the comment and the check. */
export function picturesLink({ unit, links }: UnitView): string | null {
  const pictures = unit.manifest?.pictures;
  if (!pictures || hasRefusedSecret(unit)) return null;
  return links.page && !unit.purged ? link(pictureTally(pictures), `${links.page}#pictures`) : pictureTally(pictures);
}
