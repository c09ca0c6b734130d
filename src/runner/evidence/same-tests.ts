import parseDiff from 'parse-diff';
import { isFileRow, type TestCase } from '../../formats/junit.ts';
import { testId } from '../verify/report.ts';

/** A word or a quoted title that was replaced in a line where nothing else was. */
export type Retitling = { from: string; to: string };

const mostRetitlings = 50;
const token = /"[^"]*"|'[^']*'|`[^`]*`|\w+/g;

/** Reads them from a patch. A test that has a new title and its old body is the same test. */
export function retitlingsIn(patch: string): Retitling[] {
  const found: Retitling[] = [];
  const tokensOf = (line = '') =>
    (line.slice(1, 500).match(token) ?? []).map((word) => word.replace(/^\W(.*)\W$/s, '$1'));
  for (const { changes } of parseDiff(patch).flatMap(({ chunks }) => chunks)) {
    for (const [at, { type, content }] of changes.entries()) {
      const around = [-1, 1, 2].map((offset) => changes[at + offset]?.type);
      if (type !== 'del' || around[0] === 'del' || around[1] !== 'add' || around[2] === 'add') continue;
      const [was, is] = [tokensOf(content), tokensOf(changes[at + 1]?.content)];
      const differing = was.flatMap((from, index) => (from === is[index] ? [] : { from, to: is[index] ?? '' }));
      if (was.length === is.length && differing.length === 1) found.push(...differing);
    }
  }
  return found.filter(({ from }) => from !== '').slice(0, mostRetitlings);
}

/** Without the suites that Vitest, and the modules that nextest, put in front. */
const title = ({ name }: TestCase): string => name.split(/ > |::/).at(-1) ?? '';

type Likeness = { old(test: TestCase): string[]; now(test: TestCase): string[] };

const alike = (key: (test: TestCase) => string): Likeness => ({
  old: (test) => [key(test)],
  now: (test) => [key(test)],
});

/** Ways to be the same test, the surest first. */
const likenesses = (retitlings: Retitling[], random: Likeness): Likeness[] => [
  alike(testId),
  alike(({ name }) => name),
  alike(title),
  {
    old: ({ name }) => retitlings.flatMap(({ from, to }) => (name.includes(from) ? name.replace(from, () => to) : [])),
    now: ({ name }) => [name],
  },
  // It has since got parameters or subtests.
  { old: (test) => [title(test)], now: ({ name, suites }) => [name.replace(/[[(/].*/s, ''), ...suites.slice(-1)] },
  // Its name holds a time, a port, an address or a line.
  alike((test) => testId(test).replace(/\d{4,}|0x[\da-f]+|line \d+/gi, '#')),
  random,
];

/** A name that differs between two runs of one tree is known by the words that both runs gave it. */
function randomNames(candidate: TestCase[], again: TestCase[]): Likeness {
  const only = (one: TestCase[], other: TestCase[]) => {
    const ids = new Set(other.map(testId));
    return new Set(one.filter((test) => !ids.has(testId(test))));
  };
  // Short words are left out, since pieces of random ids agree by chance.
  const wordsOf = ({ name }: TestCase) => name.split(/[^\p{L}\d]+/u).filter((word) => /^\D{3,}$/.test(word));
  const [random, second] = [only(candidate, again), new Set([...only(again, candidate)].flatMap(wordsOf))];
  const steady = new Set([...random].flatMap(wordsOf).filter((word) => second.has(word)));
  const key = (test: TestCase) => [
    wordsOf(test)
      .filter((word) => steady.has(word))
      .join(),
  ];
  return { old: key, now: (test) => (random.has(test) ? key(test) : []) };
}

/** Pairs tests off one to one. Returns those of each side that found no partner. */
function unpaired(old: TestCase[], now: TestCase[], ways: Likeness[]): [TestCase[], TestCase[]] {
  let left = old;
  const free = new Set(now);
  for (const likeness of ways) {
    if (left.length === 0 || free.size === 0) break;
    const byKey = new Map<string, TestCase[]>();
    for (const test of free) {
      for (const key of likeness.now(test)) byKey.get(key)?.push(test) ?? byKey.set(key, [test]);
    }
    const claim = (key: string): boolean => {
      for (let test = byKey.get(key)?.pop(); test; test = byKey.get(key)?.pop()) if (free.delete(test)) return true;
      return false;
    };
    left = left.filter((test) => !likeness.old(test).some(claim));
  }
  return [left, [...free]];
}

export const testsThatRan = (tests: TestCase[]): TestCase[] =>
  tests.filter((test) => test.status !== 'skipped' && !isFileRow(test));

/** What became of the tests that ran on the base, and which of the candidate's are new. `again` is a second run's. */
export function compareTests(base: TestCase[], candidate: TestCase[], retitlings: Retitling[], again = candidate) {
  const ways = likenesses(retitlings, randomNames(candidate, again));
  const skippedIn = (tests: TestCase[]) => tests.filter(({ status }) => status === 'skipped');
  const [missing, added] = unpaired(testsThatRan(base), testsThatRan(candidate), ways);
  const [, newlySkipped] = unpaired(skippedIn(base), skippedIn(candidate), ways);
  const [gone] = unpaired(missing, newlySkipped, ways);
  const isGone = new Set(gone);
  return { gone, skipped: missing.filter((test) => !isGone.has(test)), added };
}
