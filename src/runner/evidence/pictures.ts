import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { limits } from '../../formats/limits.ts';
import { sum } from '../../formats/sum.ts';
import { type PictureNote, pictureNoteText } from '../../messages/unit/pictures.ts';
import { type Check, checkNamed } from '../../policy/schema.ts';
import { type CheckResult, type Picture, PictureStatus, type Pictures } from '../../unit/manifest.ts';
import { Halt } from '../attempt/halt.ts';
import type { Resources } from '../attempt/resources.ts';
import type { Setup } from '../setup/setup.ts';
import type { Checker } from '../verify/checker.ts';
import type { CheckRun } from '../verify/checks.ts';
import type { TakenFile } from '../verify/pictures.ts';
import { reasonOf } from './gather.ts';
import { NoAnswer, trialsOf } from './trials.ts';

type Side = TakenFile & { folder: string };
type Pair = { check: string; path: string; status: PictureStatus; before: Side | undefined; after: Side | undefined };

const isFit = (side?: Side): boolean => typeof side?.raster === 'object';

/** Sets what the checks drew on a change beside what they draw without it, and stores the pictures that are shown. */
export async function comparePictures(
  { host, limit }: Pick<Resources, 'host' | 'limit'>,
  checker: Checker,
  ran: { commit: string; checks: CheckResult[]; setup(): Promise<Setup> },
): Promise<{ pictures?: Pictures }> {
  const checks = ran.checks
    .flatMap(({ name, skipped }) => (skipped ? [] : checkNamed(checker.rules, name)))
    .filter(({ pictures }) => pictures);
  if (checks.length === 0) return {};
  const notes: PictureNote[] = [];

  /** Undefined if nothing is known of that side's pictures. */
  async function sideOf({ name: check }: Check, isBase: boolean, running: Promise<CheckRun>) {
    const run = await running.catch((error) => {
      host.signal.throwIfAborted();
      host.interrupt.throwIfAborted();
      if (!(error instanceof NoAnswer || error instanceof Halt)) throw error;
      notes.push({ what: 'noRun', check, isBase, reason: reasonOf(limit.signal, error) });
    });
    if (!run?.pictures) return undefined;
    const { files, folder, stale } = run.pictures;
    if (!files) return void notes.push({ what: 'tooMany', check, isBase });
    if (!run.result.passed) notes.push({ what: 'failed', check, isBase });
    if (!isBase && files.length === 0) notes.push({ what: 'none', check });
    if (!isBase && stale.length > 0) notes.push({ what: 'stale', check, paths: stale });
    return new Map(files.map((file) => [file.path, { ...file, folder }]));
  }

  const pairs: Pair[] = [];
  for (const check of checks) {
    const trials = trialsOf(checker, check, { ...ran, setup: await ran.setup() });
    const after = await sideOf(check, false, trials.onCandidate());
    // A merge's base is the merge itself, so its pictures are compared with the pull request's.
    const before = after && (await sideOf(check, true, trials.on(checker.head, 'base', 'for its pictures')));
    for (const path of new Set([...(after?.keys() ?? []), ...(before?.keys() ?? [])])) {
      const sides = { before: before?.get(path), after: after?.get(path) };
      pairs.push({ check: check.name, path, status: before ? statusOf(sides) : 'uncompared', ...sides });
    }
  }
  const sides = pairs.flatMap(({ before, after }) => [after, before].filter((side) => side !== undefined));
  for (const why of ['not-raster', 'too-large', 'unreadable'] as const) {
    const paths = [...new Set(sides.filter(({ raster }) => raster === why).map(({ path }) => path))];
    if (paths.length > 0) notes.push({ what: why, paths });
  }

  const rank = ({ status }: Pair) => PictureStatus.options.indexOf(status);
  const all = pairs
    .filter(({ before, after }) => [before, after].some((side) => side && side.raster !== 'not-raster'))
    .sort((a, b) => rank(a) - rank(b));
  const { kept, dropped } = withinLimits(all.filter(({ before, after }) => isFit(before) || isFit(after)));
  if (dropped.length > 0)
    notes.push({ what: 'noRoom', paths: dropped.map(({ path }) => path), changed: dropped.filter(differs).length });

  const save = async (side?: Side): Promise<Picture | null> =>
    side && typeof side.raster === 'object'
      ? { ...side.raster, content: await host.save(await readFile(join(side.folder, side.content.sha256))) }
      : null;
  const shown: Pictures['shown'] = [];
  for (const { before, after, ...pair } of kept)
    shown.push({ ...pair, before: pair.status === 'same' ? null : await save(before), after: await save(after) });
  const counts = {
    total: all.length,
    changed: all.filter(differs).length,
    uncompared: all.filter(({ status }) => status === 'uncompared').length,
  };
  return { pictures: { ...counts, shown, notes: notes.map(pictureNoteText) } };
}

function statusOf({ before, after }: Pick<Pair, 'before' | 'after'>): PictureStatus {
  if (!before || !after) return before ? 'gone' : 'new';
  if (before.raster === 'unreadable' || after.raster === 'unreadable') return 'uncompared';
  return before.content.sha256 === after.content.sha256 ? 'same' : 'changed';
}

const differs = ({ status }: Pair): boolean => status !== 'same' && status !== 'uncompared';

function withinLimits(pairs: readonly Pair[]) {
  const [kept, dropped]: [Pair[], Pair[]] = [[], []];
  let room = limits.shownPicturesBytes;
  for (const pair of pairs) {
    const sides = pair.status === 'same' ? [pair.after] : [pair.before, pair.after];
    const bytes = sum(sides.filter(isFit).map((side) => side?.content.size ?? 0));
    const fits = kept.length < limits.shownPictures && bytes <= room;
    (fits ? kept : dropped).push(pair);
    if (fits) room -= bytes;
  }
  return { kept, dropped };
}
