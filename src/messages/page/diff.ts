import { html } from 'hono/html';
import { KiB } from '../../formats/limits.ts';
import { headBytes, plural } from '../../formats/text.ts';
import type { UnitView } from '../../unit/view.ts';
import { diffUrl } from '../format.ts';
import { visible, withLineEnds } from '../markdown/defuse.ts';
import { highlighter } from './colours.ts';
import type { Html } from './shell.ts';

/** One file's patch. `truncated` if git had more to say. */
export type FileDiff = { text: string; truncated: boolean };

export const fileDiffBytes = 512 * KiB;
const mostLines = 10_000;
const colouredBytes = 128 * KiB;

type Row = { kind: 'hunk' | 'same' | 'added' | 'removed'; before?: number; after?: number; text: string };

/** Git's own lines about modes are kept, and so is its note on a missing last line end. */
function rowsOf(lines: readonly string[]): Row[] {
  const rows: Row[] = [];
  let at: { before: number; after: number } | undefined;
  for (const line of lines) {
    const [, before, after] = /^@@ -(\d+)\S* \+(\d+)/.exec(line) ?? [];
    const text = line.slice(1);
    if (line.startsWith('diff --git ')) at = undefined;
    if (before) at = { before: Number(before), after: Number(after) };
    if (!at && !/^(old|new|new file|deleted file) mode (?!100644$)/.test(line)) continue;
    if (at && line.startsWith('+')) rows.push({ kind: 'added', after: at.after++, text });
    else if (at && line.startsWith('-')) rows.push({ kind: 'removed', before: at.before++, text });
    else if (at && line.startsWith(' ')) rows.push({ kind: 'same', before: at.before++, after: at.after++, text });
    else rows.push({ kind: 'hunk', text: line });
  }
  return rows;
}

/** For each line of a run that was replaced line for line, the one on the other side. */
function counterparts(rows: readonly Row[]): Map<Row | undefined, Row | undefined> {
  const pairs = new Map<Row | undefined, Row | undefined>();
  const kinds = rows.map(({ kind }) => kind[0]).join('');
  for (const { index, 1: removed = '', 2: added = '' } of kinds.matchAll(/(r+)(a*)/g)) {
    for (let n = index; removed.length === added.length && n < index + added.length; n++) {
      pairs.set(rows[n], rows[n + added.length]).set(rows[n + added.length], rows[n]);
    }
  }
  return pairs;
}

/** What opened the block comment or the docstring in which a hunk starts, where its end shows that. */
function openerOf(text: string): string {
  const found = /\/\*|\s\*\/$|""".?/m.exec(text);
  const first = found?.[0];
  if (first?.endsWith('*/')) return '/*';
  const before = text.slice(0, found?.index).trimEnd();
  return first === '"""' && before && !/([:=(,]|\b([rfb]{1,2}|return))$/.test(before) ? first : '';
}

/** Each row's classes. Each side of a hunk is read as one text, so that strings and comments may span lines. */
async function coloursOf(header: string, rows: readonly Row[]): Promise<Map<Row | undefined, string>> {
  const hunks: Row[][] = [];
  for (const row of rows) {
    if (row.kind !== 'hunk') hunks.at(-1)?.push(row);
    else if (row.text.startsWith('@@')) hunks.push([]);
  }
  const sides = hunks.flatMap((hunk) =>
    ['added', 'removed'].map((other) => {
      const own = hunk.filter(({ kind }) => kind !== other);
      const text = own.map((row) => row.text.replace(/␍$/, '')).join('\n');
      return { own, text, opener: own[0]?.before === 1 || own[0]?.after === 1 ? '' : openerOf(text) };
    }),
  );
  // The library knows languages by their extensions, and by names such as `Dockerfile`.
  const language = header.replace(/"$/, '').split(/[./]/).at(-1) ?? '';
  const masks = await highlighter.masks(
    language,
    sides.map(({ opener, text }) => `${opener}\n${text}`),
  );
  return new Map(
    sides.flatMap(({ own }, side) =>
      (masks[side]?.split('\n').slice(1) ?? []).map((mask, n) => [own[n], mask] as const),
    ),
  );
}

/** `text` in spans of the classes in `mask`. What stands for an unseen character has a class of its own. */
function coloured(text: string, mask: string): (Html | string)[] {
  const whole = mask.padEnd(text.length);
  const classes = text.replace(/(‹(?:U\+|0x)[\dA-F]+›|␍)|[^‹␍]+|‹/g, (found, unseen, at: number) =>
    unseen ? 'u'.repeat(found.length) : whole.slice(at, at + found.length),
  );
  return [...classes.matchAll(/(.)\1*/g)].map(({ 0: run, 1: name, index }) => {
    const part = text.slice(index, index + run.length);
    return name === ' ' ? part : html`<span class="${name}">${part}</span>`;
  });
}

/** Where the stretch starts and ends in which `text` differs from `other`. */
function difference(text: string, other: string | undefined): [number, number] | undefined {
  if (other === undefined || text.length + other.length > 2000) return undefined;
  const [own = [], theirs = []] = [text, other].map((line): string[] => line.match(/\w+|‹[^›]*›|.\p{M}*/gsu) ?? []);
  const shorter = Math.min(own.length, theirs.length);
  let [start, end] = [0, 0];
  while (start < shorter && own[start] === theirs[start]) start++;
  while (start + end < shorter && own.at(-1 - end) === theirs.at(-1 - end)) end++;
  if (start + end === 0 || start + end === own.length) return undefined;
  return [own.slice(0, start).join('').length, own.slice(0, own.length - end).join('').length];
}

function marked(text: string, other: string | undefined, mask: string | undefined): Html | string {
  const part = (from: number, to?: number) =>
    mask === undefined ? text.slice(from, to) : coloured(text.slice(from, to), mask.slice(from, to));
  const [start, end] = difference(text, other) ?? [];
  return start === undefined || end === undefined
    ? html`${part(0)}`
    : html`${part(0, start)}<mark>${part(start, end)}</mark>${part(end)}`;
}

const signs = { hunk: '', same: '', added: '+', removed: '−' };

export function diffTable(view: UnitView, { text, truncated }: FileDiff): Html {
  const start = headBytes(text, fileDiffBytes);
  const shown = visible(withLineEnds(start));
  const lines = shown.replace(/\n$/, '').split('\n');
  const rows = rowsOf(lines.slice(0, mostLines));
  const pairs = counterparts(rows);
  const url = diffUrl(view);
  const elsewhere = html`Read it ${url && html`<a href="${url}">on GitHub</a> or `}in a clone before you sign.`;
  if (text === '') return html`<p><b class="wait">This file's diff could not be found.</b> ${elsewhere}</p>`;
  const cut =
    (truncated || start.length < text.length || lines.length > mostLines) &&
    html`<p><b class="wait">This diff is cut after ${plural(rows.length, 'line')}.</b> ${elsewhere}</p>`;
  if (rows.length === 0) return html`<p class="soft">No line changes.</p>`;
  const table = (colours?: Map<Row | undefined, string>) => {
    const cells = (row: Row) =>
      html`<tr class="${row.kind}"><td>${row.before}</td><td>${row.after}</td><td>${signs[row.kind]}</td><td>${marked(row.text, pairs.get(row)?.text, colours && (colours.get(row) ?? ''))}</td></tr>`;
    return html`${cut}<table class="diff">${rows.map(cells)}</table>${cut}`;
  };
  return shown.length <= colouredBytes ? coloursOf(lines[0] ?? '', rows).then(table) : table();
}
