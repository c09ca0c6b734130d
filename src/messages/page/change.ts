import { html } from 'hono/html';
import { KiB, limits } from '../../formats/limits.ts';
import { looksGenerated, patchByFile, splitPatch } from '../../formats/patch.ts';
import type { Change } from '../../unit/manifest.ts';
import type { UnitView } from '../../unit/view.ts';
import { describeConflict, lineCounts, stat, unseenIn } from '../format.ts';
import { visible } from '../markdown/defuse.ts';
import { diffTable } from './diff.ts';
import { changedImages } from './pictures.ts';
import { card, type Frame, type Html, shell } from './shell.ts';

type File = Change['files'][number];

/** `token` is the link's, or empty for someone who is signed in and has none. */
export type UnitPlace = { frame: Frame; token: string; view: UnitView };

/** A path under the unit's own, for `frame.base`. */
export const unitPath = ({ token, view }: UnitPlace, below = '', query: Record<string, string> = {}): string =>
  `/units/${view.unit.id}${below}?${new URLSearchParams({ ...(token && { token }), ...query })}`.replace(/\?$/, '');

export const addressBelow = (place: UnitPlace) => (below: string) => `${place.frame.base}${unitPath(place, below)}`;

/** Looks up a file's diff in the stored patch. It is empty for one that the patch does not hold whole. */
export function storedDiffs({ unit, patch }: UnitView): (file: File) => string {
  const parts = splitPatch(patch);
  const isCut = (unit.manifest?.change?.patch.size ?? 0) >= limits.patchPreviewBytes;
  // Any file may come again in the part of an adoption's patch that is cut off.
  if (isCut && unit.terms.adopts) return () => '';
  return patchByFile(isCut ? parts.filter(({ names }) => names !== parts.at(-1)?.names) : parts);
}

const shownPath = (path: string): string => visible(path.replaceAll('\r', '␍').replaceAll('\n', '␊'));

const nameOf = ({ path, from }: File): string =>
  `${from === undefined ? '' : `${shownPath(from)} → `}${shownPath(path)}`;

/** `patch` tells the mode where the manifest, being of 0.1.0, does not. */
function factsOf(file: File, patch = ''): Html {
  const mode = !file.unseen && /\nnew (?:file )?mode (?!100644)(\d+)\n/.exec(patch)?.[1];
  const unseen = unseenIn(file) || (mode && `has mode ${mode}`);
  const facts = [
    file.added !== null && lineCounts([file]),
    { added: 'new', deleted: 'deleted', renamed: 'renamed', modified: '' }[file.status],
    looksGenerated(file.path) && 'named like a generated file',
  ];
  return html`<small>${facts.filter(Boolean).join(', ')}</small> ${unseen && html`<b class="wait">${unseen}</b>`}`;
}

/** A conflict that is settled by keeping what git left shows in no diff. */
function mergeNotes({ conflicts, files }: Change): Html | '' {
  if (!conflicts) return '';
  const lines = conflicts.map(
    (conflict) =>
      html`<li><b class="wait">Conflict</b> in <code>${shownPath(conflict.path)}</code>: ${visible(describeConflict(conflict))}</li>`,
  );
  return html`<p>${files.length > 0 ? 'Shown is what it adds' : 'It adds nothing'} to git's own merge. What the base branch brings is left out.</p>
    ${lines.length > 0 && html`<ul>${lines}</ul>`}`;
}

/** How much of a change comes with the page. The other diffs are loaded when they are opened. */
const inline = { bytes: 512 * KiB, lines: 12_000, fileBytes: 32 * KiB };

/** The smallest diffs that fit. The `commits` on one page share its room. */
function smallest(texts: string[], commits: number): Set<string> {
  let [bytes, lines] = [inline.bytes / commits, inline.lines / commits];
  const small = texts.filter(({ length }) => length > 0 && length <= inline.fileBytes);
  return new Set(
    small
      .sort((a, b) => a.length - b.length)
      .filter((text) => {
        bytes -= text.length;
        lines -= text.split('\n').length;
        return bytes >= 0 && lines >= 0;
      }),
  );
}

export function changeCard(place: UnitPlace): Html | '' {
  const { change, outcome } = place.view.unit.manifest ?? {};
  if (!change || outcome === 'unsafe-change') return '';
  const heading = outcome === 'verified' ? 'Change' : 'Change, which cannot be approved';
  return card('change', `${heading}: ${stat(change)}`, changedFiles(place, place.view));
}

/** `view` is the page's own unit, or one that it covers. */
export function changedFiles(place: UnitPlace, view: UnitView): Html | '' {
  const { frame } = place;
  const change = view.unit.manifest?.change;
  if (!change) return '';
  const diffOf = storedDiffs(view);
  const ordered = change.files
    .map((file, index) => ({ file, index, text: diffOf(file), generated: looksGenerated(file.path) }))
    .sort((a, b) => Number(a.generated) - Number(b.generated));
  const shown = smallest(
    ordered.flatMap(({ text, generated }) => (generated ? [] : text)),
    (place.view.beneath?.length ?? 0) + 1,
  );
  const files = ordered.map((one) => ({
    ...one,
    open: shown.has(one.text),
    id: `file-${change.commit.slice(0, 7)}-${one.index}`,
  }));
  const diffs = view.unit.purged ? [] : files.filter(({ file }) => file.added !== null);
  const list = files.map(({ file, text, id }) => {
    const name = html`<code>${nameOf(file)}</code>`;
    const hasDiff = !view.unit.purged && file.added !== null;
    return html`<li>${hasDiff ? html`<a href="#${id}">${name}</a>` : name} ${factsOf(file, text)}</li>`;
  });
  const folded = diffs.filter(({ open }) => !open).length;
  const blocks = diffs.map(({ file, index, text, open, id }) => {
    const url = `${frame.base}${unitPath(place, `/files/${change.commit}/${index}`)}`;
    return html`<details class="file" id="${id}" ${open && 'open'}><summary><code>${nameOf(file)}</code> ${factsOf(file, text)}</summary>
      ${open ? diffTable(view, { text, truncated: false }) : html`<p><a class="load" href="${url}">Show this diff</a></p>`}</details>`;
  });
  return html`${mergeNotes(change)}${(files.length > 1 || diffs.length < files.length) && html`<ul class="files">${list}</ul>`}
      ${view.unit.purged && html`<p class="soft">The patch is no longer kept.</p>`}
      ${(folded > 0 || diffs.length > 1) && html`<p class="folds"><button type="button" data-files="open">Open all</button> <button type="button" data-files="fold">Fold all</button> <b class="wait">${folded > 0 && `${folded} of ${diffs.length} diffs ${folded === 1 ? 'is' : 'are'} folded.`}</b></p>`}${blocks}
      ${changedImages(addressBelow(place), view, (file) => html`<code>${nameOf(file)}</code> ${factsOf(file)}`)}`;
}

export const renderFilePage = (place: UnitPlace, file: File, diff: Html): Html =>
  shell(
    place.frame,
    { title: nameOf(file) },
    html`<main><header><a href="${place.frame.base}${unitPath(place)}#change">Unit ${place.view.unit.id}</a>
      <h1>${nameOf(file)}</h1>${factsOf(file)}</header><div id="diff" class="file">${diff}</div></main>`,
  );
