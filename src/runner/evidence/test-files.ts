import { basename, dirname, extname, join } from 'node:path/posix';
import { pathMatcher } from '../../formats/paths.ts';
import { type Difference, diffEntries, type Entry, listEntries, modes } from '../../git/objects.ts';
import { readable } from '../../git/raw-path.ts';
import { listFiles } from '../../git/read.ts';
import { commitTree, editTree, standIn } from '../../git/write.ts';
import type { Rules } from '../../policy/rules.ts';
import { partRustFiles } from './rust-tests.ts';
import { NoAnswer } from './trials.ts';

/** Files that hold tests, as their runners find them. */
const caseFiles = [
  '**/*.{test,spec,test-d,tst}.*',
  '**/*[_-]{test,spec}.{js,cjs,mjs,ts,py,go,rs,rb,exs,dart,c,cc,cpp,sh}',
  '**/test{,s,[_-]*}.{js,cjs,mjs,ts,py,rs}',
  '**/*{Test,Tests,IT}.{java,kt,scala,cs,php,swift}',
];

/** Those, with their helpers, fixtures and snapshots. */
const usualTests = [
  ...caseFiles,
  '**/{test,tests,spec,e2e,test-d,testdata,test_data,fixtures,snapshots,expected,golden}/**',
  '**/__{tests,mocks,fixtures,snapshots}__/**',
  '**/*.{snap,golden,expected,bats,t,feature}',
  '**/{conftest.py,setupTests.*,jest.setup.*,vitest.setup.*}',
];

const holdsCases = pathMatcher(caseFiles);

/** By its name, data or a helper. */
export const isSupport = (path: string): boolean =>
  /(^|\/)_*(fixtures?|snapshots?|test_?data|mocks?|expected|golden)_*\/|\.(snap|golden|expected|json\w?|ya?ml|toml|xml|html?|csv|txt|md|out|png|jpg|svg)$/.test(
    path,
  ) ||
  (!holdsCases(path) && /helper|util|support|common|setup|conftest|__init__/i.test(path));

/** Of test files, those that hold tests. Where some are named as such, the like files in folders around them do not. */
export function casesAmong(paths: string[]): string[] {
  const code = paths.filter((path) => !isSupport(path));
  const named = code.filter(holdsCases);
  const isHelper = (path: string) =>
    named.some((one) => extname(one) === extname(path) && one.startsWith(`${dirname(path)}/`));
  return code.filter((path) => holdsCases(path) || !isHelper(path));
}

/** Code, as against docs, examples, settings, lockfiles, images and the files of CI. */
export const isSource = (path: string): boolean =>
  /\.([cm]?[jt]sx?|vue|svelte|py|go|rs|java|kt|scala|cs|fs|swift|dart|rb|php|exs?|erl|hs|lua|pl|pm|zig|[ch](pp|c|h|xx)?|(ba|z)?sh)$|(^|\/)bin\/[\w-]+$/.test(
    path,
  ) && !/^(ci|docs?|documentation|examples?|website)\/|(^|\/)(\.|docs\/)|\.config\.\w+$/.test(path);

export const testMatcher = ({ tests = usualTests }: Pick<Rules, 'tests'>) => pathMatcher(tests);

/** A change, parted into its tests and the rest. Renames are a deletion and an addition. */
export type PartedChange = {
  gitDir: string;
  base: string;
  commit: string;
  isTest(path: string): boolean;
  tests: Difference[];
  rest: Difference[];
};

export async function partChange(gitDir: string, rules: Rules, base: string, commit: string): Promise<PartedChange> {
  const matches = testMatcher(rules);
  const isTest = ({ after }: Difference) => matches(readable(after.path));
  const all = await diffEntries(gitDir, base, commit);
  if (rules.tests && !all.some(isTest) && !(await listFiles(gitDir, base)).some(matches))
    throw new NoAnswer('`tests` in the policy matches no file');
  const inline = await partRustFiles(
    gitDir,
    all.filter((difference) => !isTest(difference)),
  );
  return {
    gitDir,
    base,
    commit,
    isTest: matches,
    tests: [...all.filter(isTest), ...inline.tests],
    rest: inline.rest,
  };
}

export const isAdded = ({ before }: Difference): boolean => before.mode === modes.absent;

export const pathsOf = (differences: Difference[]): string[] => differences.map(({ after }) => readable(after.path));

/** Test files that say something new: neither deleted nor only moved. */
export function writtenTests({ tests }: PartedChange): Difference[] {
  const earlier = new Set(tests.map(({ before }) => before.id));
  return tests.filter(({ after }) => after.mode !== modes.absent && !earlier.has(after.id));
}

/** A child of the base that holds the files of `commit`, with `entries` set or removed. */
export async function commitWith({ gitDir, base }: PartedChange, commit: string, entries: Entry[]) {
  return commitTree(gitDir, { ...standIn, tree: await editTree(gitDir, commit, entries), parent: base });
}

/** The base with the change's tests, and without the rest of it. */
export const commitOfTests = (change: PartedChange): Promise<string> =>
  commitWith(
    change,
    change.base,
    change.tests.map(({ after }) => after),
  );

/** Removals of the files of tests that the change leaves alone. Their helpers stay, where names tell them apart. */
export async function withoutOtherTests(change: PartedChange): Promise<Entry[]> {
  const { gitDir, isTest } = change;
  const own = new Set(change.tests.map(({ after }) => after.path));
  const tests = (await listEntries(gitDir, change.commit)).filter(({ path }) => isTest(readable(path)));
  const named = tests.filter(({ path }) => holdsCases(readable(path)));
  const followsNames = named.some(({ path }) => own.has(path));
  return (followsNames ? named : tests)
    .filter(({ path }) => !own.has(path))
    .map((entry) => ({ ...entry, mode: modes.absent }));
}

/** The base's tests, to lay over the candidate. Those that moved together with the source beside them go where it went. */
export function oldTests({ tests, rest }: PartedChange): Entry[] {
  const isRemoved = ({ after }: Difference) => after.mode === modes.absent;
  const addedIn = new Map(rest.filter(isAdded).map(({ after: { path } }) => [basename(path), dirname(path)]));
  const wentTo = new Map(
    rest.filter(isRemoved).flatMap(({ before: { path } }) => {
      const folder = addedIn.get(basename(path));
      return folder ? [[dirname(path), folder]] : [];
    }),
  );
  const entries = new Map(tests.map(({ before }) => [before.path, before]));
  for (const { before } of tests.filter(isRemoved)) {
    const path = join(wentTo.get(dirname(before.path)) ?? dirname(before.path), basename(before.path));
    if (entries.get(path)?.mode !== modes.absent) continue;
    entries.delete(before.path);
    entries.set(path, { ...before, path });
  }
  return [...entries.values()];
}
