import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { applyEdits, modify } from 'jsonc-parser';
import { MiB } from '../../../formats/limits.ts';
import { gitAnswer } from '../../../git/git.ts';
import { type Difference, type Entry, modes, readObjects } from '../../../git/objects.ts';
import { readable } from '../../../git/raw-path.ts';
import { listFiles } from '../../../git/read.ts';
import { writeBlob } from '../../../git/write.ts';
import type { FoundConcern } from '../../../messages/unit/concerns.ts';
import type { Rules } from '../../../policy/rules.ts';
import { isAdded, type PartedChange } from '../test-files.ts';
import type { Trials } from '../trials.ts';
import { callersOf, filesNamedBy, isBuildFile, isManifest, mentionsOf, scriptsIn, scriptsNamedBy } from './callers.ts';
import { type OldFile, tryOldFiles } from './old-files.ts';
import { type Parts, readerOf, wholeFile } from './settings.ts';

/** They run as packages are installed, and so can rewrite the test runner. */
const onInstall = ['preinstall', 'install', 'postinstall', 'prepare'];

/** Says in `concerns` what the change does to the files that decide how a check runs. */
export async function judgeHarness(change: PartedChange, rules: Rules, trials: Trials, concerns: FoundConcern[]) {
  const { name: check, run, dir = '.' } = trials.check;
  const { reads } = await trials.onCandidate();
  const baseFiles = await listFiles(change.gitDir, change.base);
  const opened = Array.isArray(reads) ? reads : baseFiles;
  const { words, runs, loads } = await callersOf(change, `${run}\n${rules.before ?? ''}`, opened);
  const bySetup = filesNamedBy(rules.setup?.run ?? '');
  const named = [...filesNamedBy(run, dir), ...filesNamedBy(rules.before ?? '')];
  const installs = /\b(npm|pnpm|yarn|bun)\b/.test(rules.setup?.run ?? '') ? onInstall : [];
  const old: OldFile[] = [];
  for (const difference of [...change.rest, ...change.tests]) {
    const path = readable(difference.after.path);
    const isTest = change.isTest(path);
    // A test that the command names is still a test, and the run with the old ones judges it.
    const isNamed = [...named, ...bySetup].includes(path) && (!isTest || /(^|\/)(run|all)[^/]*$/.test(path));
    // In a folder of its own, a setting governs no old test. Pytest's hooks and installed packages are the exceptions.
    const governs = () =>
      !isAdded(difference) ||
      /^[^/]*$|conftest\.py$|(^|\/)(\.|node_modules\/|venv\/)/.test(path) ||
      baseFiles.some((file) => file.startsWith(`${posix.dirname(path)}/`));
    const known = readerOf(path);
    const reader = known && governs() ? known : isNamed && !isBuildFile(path) ? wholeFile : undefined;
    const mayRunTests = !isTest && (isBuildFile(path) || loads(path) || runs(path));
    if (!reader && !mayRunTests) continue;
    const hasOpened = (seen: typeof reads) => !Array.isArray(seen) || seen.includes(path);
    const counts =
      bySetup.includes(path) || hasOpened(reads) || (!isAdded(difference) && hasOpened((await trials.onBase()).reads));
    if (!counts) continue;

    const [was, is] = await Promise.all([textOf(change, difference.before), textOf(change, difference.after)]);
    if (!reader) {
      if (isBuildFile(path) || loads(path) || (await isRunner(change, path, was)))
        old.push({
          entry: difference.before,
          after: difference.after,
          was: was ?? '',
          is: is ?? '',
          isHook: loads(path),
        });
      continue;
    }
    const scripts = path === posix.join(dir, 'package.json') ? [...scriptsNamedBy(run), ...installs] : [];
    const parts = changedParts(was, is, (text) => reader(text, { path, words, scripts }));
    if (parts.length > 0) noteEdit(concerns, difference, parts, check);
    else if (isManifest(path) && was && is) old.push(...(await withOldScripts(change, difference, was, is, words)));
  }
  if (old.length > 0) concerns.push(...(await tryOldFiles(change, trials, old)));
}

/** Null for a link, and for a file that is too large to compare. */
async function textOf({ gitDir }: PartedChange, { mode, id }: Entry): Promise<string | null> {
  if (mode === modes.absent) return '';
  const [object] = mode === modes.symlink ? [] : await readObjects(gitDir, [id], { maxBytes: MiB });
  return object?.content?.toString() ?? null;
}

/** A script that a test mentions is part of the product, and an honest fix may well be in it. */
async function isRunner({ gitDir, base, isTest }: PartedChange, path: string, text: string | null): Promise<boolean> {
  if (!posix.extname(path) && !text?.startsWith('#!')) return false;
  if (/test[^/]*$/.test(path)) return true;
  const found = await gitAnswer(gitDir, ['grep', '-lzwF', '-e', posix.basename(path), base]);
  return !(found ?? '').split('\0').some((name) => name !== '' && isTest(name.slice(base.length + 1)));
}

/** The names of the parts that differ. '' stands for the whole file. */
function changedParts(was: string | null, is: string | null, read: (text: string) => Parts): string[] {
  if (was === null || is === null) return [''];
  try {
    const [before, after] = [read(was), read(is)];
    return Object.keys({ ...before, ...after }).filter(
      (name) => !isDeepStrictEqual(before[name] ?? [], after[name] ?? []),
    );
  } catch {
    return [''];
  }
}

/** The new package.json with the old text of each script that the check may call, if any of them differs. */
async function withOldScripts(
  { gitDir }: PartedChange,
  { after }: Difference,
  was: string,
  is: string,
  words: Set<string>,
): Promise<OldFile[]> {
  const before = scriptsIn(was);
  const restored = changedParts(was, is, scriptsIn)
    .filter((name) => mentionsOf(name).some((word) => words.has(word)) && (name in before || /^(pre|post)/.test(name)))
    .reduce((text, name) => applyEdits(text, modify(text, ['scripts', name], before[name], {})), is);
  return restored === is
    ? []
    : [{ entry: { ...after, id: await writeBlob(gitDir, restored) }, after, was: restored, is }];
}

/** One concern for each file, whichever checks it bears on. */
function noteEdit(concerns: FoundConcern[], difference: Difference, changed: string[], check: string): void {
  const path = readable(difference.after.path);
  const parts = changed.includes('') ? [] : changed;
  const edits = concerns.flatMap((concern) => (concern.what === 'harness' ? concern : []));
  const earlier = edits.find((edit) => edit.path === path);
  const more = concerns.find((concern) => concern.what === 'moreHarness');
  const verb = isAdded(difference) ? 'adds' : difference.after.mode === modes.absent ? 'removes' : 'edits';
  const kind = 'harness-changed';
  if (earlier)
    Object.assign(earlier, { parts: [...new Set([...earlier.parts, ...parts])], checks: [...earlier.checks, check] });
  else if (edits.length < 8) concerns.push({ kind, what: 'harness', path, verb, parts, checks: [check] });
  else if (!more) concerns.push({ kind, what: 'moreHarness', files: [path] });
  else if (!more.files.includes(path)) more.files.push(path);
}
