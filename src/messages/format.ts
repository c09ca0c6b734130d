import { sum } from '../formats/sum.ts';
import { plural } from '../formats/text.ts';
import type { Change, MergeConflict, Unseen } from '../unit/manifest.ts';
import { dollars } from '../unit/spend/budget.ts';
import type { Usage } from '../unit/spend/usage.ts';
import { manifestsOf } from '../unit/state.ts';
import type { UnitView } from '../unit/view.ts';
import { bullets, link } from './markdown/markup.ts';
import { code, words } from './markdown/text.ts';
import { targetWords } from './target-words.ts';

export function duration(ms: number): string {
  if (ms < 9950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${seconds} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const moment = (time: string | number): string =>
  `${new Date(time).toISOString().slice(0, 16).replace('T', ' ')} UTC`;

export const short = (commit: string): string => commit.slice(0, 7);

/** `most` items or bytes on GitHub. The unit's page has room for all. */
export const roomIn = (view: UnitView | undefined, most: number): number => (view?.whole ? Infinity : most);

const others = (count: number, view?: UnitView): string => link(`${count} more`, view?.links.page ?? null);

/** "a, b and c", with a count in place of those past `most`. With a `view`, the count leads to its page, which has all. */
export function listed(items: readonly string[], joiner: 'and' | 'or' = 'and', most = 10, view?: UnitView): string {
  const shown =
    items.length > roomIn(view, most) ? [...items.slice(0, most), others(items.length - most, view)] : items;
  return shown.length > 1 ? `${shown.slice(0, -1).join(', ')} ${joiner} ${shown.at(-1)}` : shown.join('');
}

/** Like `listed`, with a line for each item. */
export function bulletsOf<Item>(
  items: readonly Item[],
  most: number,
  render: (item: Item) => string,
  view?: UnitView,
): string {
  const shown = items.slice(0, roomIn(view, most)).map(render);
  return bullets([...shown, items.length > shown.length && `and ${others(items.length - most, view)}`]);
}

/** A concern, a fact or a note. Where it names three of many, its count leads to the page, which has the names. */
export function storedSentence(view: UnitView, sentence: string, maxBytes: number): string {
  const text = words(sentence, roomIn(view, maxBytes));
  const isListed = !view.whole && view.unit.manifest?.wholeLists?.some((list) => list.sentence === sentence);
  return isListed ? text.replace(/(?<=[`"] and )(\d+) more/g, (_all, count) => others(count, view)) : text;
}

export const lineCounts = (files: Change['files']): string =>
  `+${sum(files.map(({ added }) => added))} −${sum(files.map(({ removed }) => removed))}`;

const unseenWords: Record<Unseen, string> = {
  executable: 'is now executable',
  'not-executable': 'is no longer executable',
  link: 'is a symbolic link',
  'not-link': 'is no longer a symbolic link',
  'line-ends': 'has changed line ends',
  'turned-binary': 'was text and now counts as binary',
  nul: "holds NUL bytes, so GitHub's own diff hides it",
};

/** What the file's diff does not make plain, as in "is now executable". Empty if there is nothing. */
export const unseenIn = ({ unseen = [], added }: Change['files'][number]): string =>
  listed([
    ...unseen.map((kind) => unseenWords[kind]),
    ...(added === null ? ['is binary, so it has no text diff'] : []),
  ]);

/** One line of plain text. */
export function describeFile(file: Change['files'][number]): string {
  const name = file.from === undefined ? file.path : `${file.from} → ${file.path}`;
  const facts = [file.added !== null && lineCounts([file]), unseenIn(file)].filter(Boolean).join(', ');
  return `${file.status.padEnd(8)}  ${name.replaceAll('\n', '␊')}  ${facts}`;
}

export function stat({ files, conflicts }: Change): string {
  if (conflicts?.length) return `a merge with ${plural(conflicts.length, 'conflict')} resolved`;
  const size = `${plural(files.length, 'file')} (${lineCounts(files)})`;
  if (!conflicts) return size;
  return files.length > 0 ? `a merge with edits to ${size}` : 'a clean merge';
}

const conflictKinds: Record<string, string> = {
  contents: 'both sides edited it',
  binary: 'both sides changed this binary file',
  'modify/delete': 'one side edited it, and the other deleted it',
  'rename/delete': 'one side renamed it, and the other deleted it',
  'rename/rename': 'the sides renamed one file in two ways',
};

const conflictResults: Record<MergeConflict['result'], string> = {
  ours: "it keeps the pull request's version, and drops the base branch's",
  theirs: "it takes the base branch's version, and drops the pull request's",
  deleted: 'it is deleted',
  edited: 'it is edited, as the diff shows',
};

/** Plain text to follow a conflict's path. */
export const describeConflict = ({ kind, result }: MergeConflict): string =>
  `${conflictKinds[kind] ?? `a conflict of the kind ${kind}`}. Now ${conflictResults[result]}.`;

/** A total is only a lower bound if one of its parts is unknown. */
function total(values: (number | null)[], render: (amount: number) => string): string | undefined {
  if (values.every((value) => value === null)) return undefined;
  return `${values.includes(null) ? 'at least ' : ''}${render(sum(values))}`;
}

export const cost = (usages: Usage[]): string =>
  total(
    usages.map(({ costUsd }) => costUsd),
    dollars,
  ) ?? 'cost unknown';

export function tokens(usages: Usage[]): string | undefined {
  const counts = usages.flatMap(({ inputTokens, outputTokens }) => [inputTokens, outputTokens]);
  return sum(counts) > 0 ? total(counts, (count) => plural(count, 'token')) : undefined;
}

/** Over every revision of the unit. */
export function effort({ unit }: UnitView) {
  const manifests = manifestsOf(unit);
  const usages = manifests.map(({ usage }) => usage);
  return {
    time: duration(sum(manifests.map(({ durationMs }) => durationMs))),
    cost: cost(usages),
    tokens: tokens(usages),
  };
}

export const targetUrl = ({ repository, unit }: UnitView): string =>
  `${repository.url}/${targetWords(unit).urlPath}/${unit.number}`;

export const commitLink = ({ repository }: UnitView, commit: string): string =>
  link(code(short(commit)), `${repository.url}/commit/${commit}`);

/** Null unless GitHub has the candidate. For a merge, GitHub would show all that the other branch brings. An adoption has no one diff. */
export function diffUrl({ unit, repository }: UnitView): string | null {
  const there = unit.state === 'landed' || (unit.candidate?.transportRef && !unit.purged);
  return there && unit.candidate && !unit.terms.other && !unit.terms.adopts
    ? `${repository.url}/commit/${unit.candidate.commit}`
    : null;
}

/** One of the App's commands for this unit, inside a sentence. */
export const command = ({ unit }: UnitView, verb: string, rest = ''): string =>
  `\`${`/agent ${verb} ${unit.id} ${rest}`.trim()}\``;
