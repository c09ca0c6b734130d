import type { Conflict } from '../../git/merge.ts';
import { readable } from '../../git/raw-path.ts';
import type { Rules } from '../../policy/rules.ts';
import { type Inquiry, textsOf } from './inquiry.ts';
import type { OldTests } from './old-tests.ts';
import { commitWith, isAdded, oldTests, type PartedChange, partChange } from './test-files.ts';

const wordsOf = (text: string): string[] => text.match(/\w+/g) ?? [];
const linesOf = (text = ''): string[] => text.split('\n').filter((line) => !/^\s*(\/\/|\/?\*|#(?!\[)|$)/.test(line));

/** Whether the merge lacks a line that `side` added. It may be wrapped anew, or joined with one of the other side's. */
async function drops(change: PartedChange, conflict: Conflict, side: 'ours' | 'theirs'): Promise<boolean> {
  const isEdited = change.tests.some(({ after }) => after.path === conflict.path);
  const merged = [...change.tests.map(({ after }) => after), ...(isEdited ? [] : [conflict.ours])];
  const other = conflict[side === 'ours' ? 'theirs' : 'ours'];
  const texts = await textsOf(change, [conflict.base, conflict[side], other, ...merged]);
  const [base, others, result] = [
    new Set(linesOf(texts[0])),
    new Set(linesOf(texts[2])),
    texts.slice(3).flatMap(linesOf),
  ];
  const added = linesOf(texts[1]).filter((line) => !base.has(line));
  const whole = ` ${wordsOf(result.join('\n')).join(' ')} `;
  const fresh = result.filter((line) => !others.has(line)).map((line) => new Set(wordsOf(line)));
  const isKept = (words: string[]) =>
    words.length === 0 ||
    whole.includes(` ${words.join(' ')} `) ||
    fresh.some((line) => words.every((word) => line.has(word)));
  return added.length === 0 ? side === 'theirs' && !isEdited : !added.map(wordsOf).every(isKept);
}

/** Says what a merge drops from the base branch's tests, and returns each side's tests, to be run on it. */
export async function sidesOf({ change, concerns }: Inquiry, rules: Rules, conflicts: Conflict[]): Promise<OldTests[]> {
  async function testsOf(side: 'base' | 'theirs'): Promise<PartedChange> {
    const from = await commitWith(
      change,
      change.commit,
      conflicts.map((conflict) => conflict[side]),
    );
    const { tests } = await partChange(change.gitDir, rules, from, change.commit);
    return { ...change, tests: tests.filter((difference) => !isAdded(difference)) };
  }
  const disputed = conflicts.filter(({ path }) => change.isTest(readable(path)));
  const files: string[] = [];
  let keepsOurs = change.tests.every(({ after }) => conflicts.some(({ path }) => path === after.path));
  for (const conflict of disputed) {
    if (await drops(change, conflict, 'theirs')) files.push(readable(conflict.path));
    keepsOurs &&= !(await drops(change, conflict, 'ours'));
  }
  if (files.length > 0) concerns.push({ kind: 'tests-missing', what: 'droppedInMerge', files });
  const ancestors = oldTests(await testsOf('base'));
  return [
    { ...change, ancestors: keepsOurs ? ancestors : undefined },
    { ...(await testsOf('theirs')), ancestors, theirs: true },
  ];
}
