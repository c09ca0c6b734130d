import { html } from 'hono/html';
import { plural } from '../../formats/text.ts';
import { type Change, looksLikeImage, type Picture, type PictureStatus, type Pictures } from '../../unit/manifest.ts';
import type { UnitView } from '../../unit/view.ts';
import { short } from '../format.ts';
import { visible } from '../markdown/defuse.ts';
import { pageBounds, pictureBounds, pictureTally } from '../unit/pictures.ts';
import { card, type Html } from './shell.ts';

/** Gives the address of a path below the unit's page. */
type Address = (below: string) => string;
type Pair = { path: string; status: PictureStatus; before: Picture | null; after: Picture | null };

function figure(address: Address, label: string, path: string, picture: Picture | null): Html {
  if (!picture) return html`<figure><figcaption>${label}</figcaption><p class="soft">Left out.</p></figure>`;
  const { width, height, content } = picture;
  const url = address(`/pictures/${content.sha256}`);
  return html`<figure><figcaption>${label} <small>${width} × ${height}</small></figcaption>
    <a href="${url}"><img src="${url}" width="${width}" height="${height}" loading="lazy" alt="${label}: ${visible(path)}. Opens at full size."></a></figure>`;
}

const sides = (address: Address, { path, status, before, after }: Pair): Html =>
  html`<div class="sides">${(status === 'changed' || status === 'gone') && figure(address, 'Before', path, before)}
    ${status !== 'gone' && figure(address, status === 'same' ? 'Before and after' : 'After', path, after)}</div>`;

const statusWords = { changed: 'changed', new: 'new', gone: 'gone', uncompared: 'not compared', same: 'unchanged' };

/** What the checks of `view` drew. It is the page's own unit, or one that it covers. */
export function checkPictures(address: Address, { unit }: UnitView): Html | '' {
  const { pictures, change } = unit.manifest ?? {};
  if (!pictures || !change) return '';
  if (unit.purged) return html`<p class="soft">The pictures are no longer kept.</p>`;
  const block = (pair: Pictures['shown'][number]) =>
    html`<div class="file"><p><code>${visible(pair.path)}</code> <small>${statusWords[pair.status]}, by the check ${pair.check}</small></p>${sides(address, pair)}</div>`;
  const same = pictures.shown.filter(({ status }) => status === 'same');
  return html`${pictures.notes.map((note) => html`<p>${visible(note)}</p>`)}
    ${pictures.shown.filter((pair) => !same.includes(pair)).map(block)}
    ${same.length > 0 && html`<details id="unchanged-${short(change.commit)}"><summary>${plural(same.length, 'unchanged picture')}</summary>${same.map(block)}</details>`}`;
}

export function picturesCard(address: Address, view: UnitView): Html | '' {
  const pictures = view.unit.manifest?.pictures;
  if (!pictures) return '';
  const origin = html`<p class="soft">From Countersign's own runs of the checks. Each opens at full size.</p>`;
  return card('pictures', pictureTally(pictures), [pictures.shown.length > 0 && origin, checkPictures(address, view)]);
}

const statusOfFile = { added: 'new', deleted: 'gone', modified: 'changed', renamed: 'changed' } as const;

/** The image files that a change touches, as its diff. `heading` names one as the other diffs are named. */
export function changedImages(
  address: Address,
  { unit }: UnitView,
  heading: (file: Change['files'][number]) => Html,
): Html | '' {
  const change = unit.manifest?.change;
  if (!change?.images || unit.purged) return '';
  const { files, images, commit } = change;
  let isWhole = files.filter(looksLikeImage).length === images.length;
  const blocks = images.map((image, index) => {
    const file = files.find(({ path }) => path === image.path);
    if (!file) return '';
    const isSame = image.after && image.before?.content.sha256 === image.after.content.sha256;
    const status = isSame ? 'same' : statusOfFile[file.status];
    isWhole &&= Boolean((image.before || status === 'new') && (image.after || status === 'gone'));
    return html`<details class="file" id="image-${short(commit)}-${index}" ${!isSame && 'open'}><summary>${heading(file)}</summary>${sides(address, { ...image, status })}</details>`;
  });
  return html`${blocks}${!isWhole && html`<p><b class="wait">Some images are left out:</b> any that is not PNG, JPEG, GIF or WebP, has over ${pictureBounds}, or comes after ${pageBounds}.</p>`}`;
}
