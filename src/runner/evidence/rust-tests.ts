import { type Difference, diffEntries, type Entry, modes, readContents } from '../../git/objects.ts';
import { writeBlob } from '../../git/write.ts';

/** `name` is the path of its modules and its own kind and name. `body` ends with the last item inside a module. */
type Item = { name: string; scope: string; start: number; end: number; isTest: boolean; runs: boolean; body?: number };

const token =
  /\/\/.*|\/\*|[bc]?r(#*)"[\s\S]*?(?:"\1|$)|"(?:[^"\\]+|\\[\s\S])*(?:"|$)|'(?:[^'\\]|\\.[^'\n]{0,8})'|\w+|\S/gu;
const marksTest =
  /#\[ ?(cfg\((all\(([^()]*,)?)?test[,)]|(\w+::)*(test|rstest|test_case|quickcheck)[(\]])|^(proptest|quickcheck)!/;

/** Rust's tokens, without comments. An inner doc comment stays, since it belongs to no item. */
function* tokensOf(text: string): Generator<{ word: string; end: number }> {
  const [next, edge] = [new RegExp(token), /\/\*|\*\/|$/g];
  for (let match = next.exec(text); match; match = next.exec(text)) {
    edge.lastIndex = next.lastIndex;
    for (let open = Number(match[0] === '/*'); open > 0; next.lastIndex = edge.lastIndex) {
      const found = edge.exec(text)?.[0];
      open = found ? open + (found === '/*' ? 1 : -1) : 0;
    }
    const isInner = /^\/[/*]!/.test(text.slice(match.index, match.index + 3));
    if (isInner || !/^\/[/*]/.test(match[0])) yield { word: isInner ? '//!' : match[0], end: next.lastIndex };
  }
}

/** The items of a file and of its inline modules, each with the space, comments and attributes before it. */
function itemsOf(text: string): Item[] {
  const items: Item[] = [];
  const modules: Item[] = [];
  let [start, depth, head, isInBody] = [0, 0, '', false];
  for (const { word, end } of tokensOf(text)) {
    const closed = depth === 0 && word === '}' && modules.pop();
    if (closed) items.push({ ...closed, end, body: start });
    isInBody ||= depth === 0 && word === '{';
    if (!isInBody && head.length < 2000 && !word.includes('"')) head += /^\w/.test(word) ? `${word} ` : word;
    if (!closed) depth += Number(/^[{[(]$/.test(word)) - Number(/^[}\])]$/.test(word));
    const opens = depth === 1 && word === '{' && /\bmod \w+ $/.test(head);
    const ends = depth === 0 && (/^([;}]|\/\/!)$/.test(word) || (word === ']' && head.startsWith('#!')));
    if (!closed && !opens && !ends) continue;
    const scope = modules.at(-1)?.name ?? '';
    const name = `${scope}/${/\b(mod|fn) \w+/.exec(head)?.[0] ?? head}`;
    const item = {
      name,
      scope,
      start,
      end,
      runs: /#\[(\w+ ::)*test [(\]]/.test(head) && !head.includes('#[ignore '),
      isTest: marksTest.test(head.replaceAll(' ', '')),
    };
    const last = items.at(-1);
    // As after `use a::{b, c}`.
    if (head === ';' && last) last.end = end;
    else if (opens) modules.push(item);
    else if (!closed) items.push(item);
    [start, depth, head, isInBody] = [end, 0, '', false];
  }
  return items;
}

const holds = (outer: Item, inner: Item): boolean =>
  outer !== inner && outer.start <= inner.start && inner.end <= outer.end;

const outermost = (items: Item[]): Item[] => {
  const modules = items.filter(({ body }) => body !== undefined);
  return items.filter((item) => !modules.some((outer) => holds(outer, item)));
};

/** The Rust file `source`, with the tests of the file `other` in place of its own. */
export function withTestsOf(source: string, other: string): string {
  const own = itemsOf(source);
  const wanted = new Set(outermost(itemsOf(other).filter(({ isTest }) => isTest)));
  const names = new Set([...wanted].map(({ name }) => name));
  const textOf = (item?: Item) => (item && wanted.delete(item) ? other.slice(item.start, item.end) : '');
  // A module whose `#[cfg(test)]` is gone is replaced too.
  const replaced = outermost(own.filter(({ isTest, name, body }) => isTest || (body !== undefined && names.has(name))));
  const edits = replaced.map(({ name, start, end }) => ({
    ...{ start, end },
    text: textOf([...wanted].find((item) => item.name === name)),
  }));
  for (const item of wanted) {
    const module = own.find(
      (one) => one.name === item.scope && !replaced.some((gone) => gone === one || holds(gone, one)),
    );
    const at = module?.body ?? own.at(-1)?.end ?? 0;
    edits.push({ start: at, end: at, text: textOf(item) });
  }
  edits.sort((a, b) => a.start - b.start);
  const pieces = edits.map(({ start, text }, n) => source.slice(edits[n - 1]?.end ?? 0, start) + text);
  return pieces.join('') + source.slice(edits.at(-1)?.end ?? 0);
}

const isRust = ({ path, mode }: Entry): boolean => path.endsWith('.rs') && mode.startsWith('100');

const testNames = (text: string): string[] =>
  itemsOf(text).flatMap(({ isTest, name }) => (isTest && name.includes('/fn ') ? name : []));

/**
 * Parts the changes of Rust source files, which hold their own tests. In `tests`, `before` is the new source with the
 * old tests, to lay over the candidate, and `after` is the old source with the new tests, to lay over the base.
 */
export async function partRustFiles(gitDir: string, differences: Difference[]) {
  const entries = differences.flatMap(({ before, after }) => [before, after]).filter(isRust);
  const texts = new Map((await readContents(gitDir, entries)).map((content, n) => [entries[n], content.toString()]));
  const textOf = (entry: Entry) => texts.get(entry) ?? '';
  const added = differences.flatMap(({ before, after }) =>
    before.mode === modes.absent && isRust(after) ? after : [],
  );
  const addedWith = new Map(added.flatMap((entry) => testNames(textOf(entry)).map((name) => [name, entry])));
  const holding = async (entry: Entry, text: string) => ({ ...entry, id: await writeBlob(gitDir, text) });
  const tests: Difference[] = [];
  const onlyTests = new Set<Difference>();
  for (const difference of differences.filter(({ before }) => isRust(before))) {
    const { before } = difference;
    const was = textOf(before);
    // A file that moved is known by the names of its tests.
    const after = isRust(difference.after)
      ? difference.after
      : testNames(was).flatMap((name) => addedWith.get(name) ?? [])[0];
    if (!after) {
      if (testNames(was).length > 0) tests.push({ status: 'M', before, after: before });
      continue;
    }
    const is = textOf(after);
    const [oldOnNew, newOnOld] = [withTestsOf(is, was), withTestsOf(was, is)];
    if (oldOnNew === is) continue;
    if (newOnOld === is && after === difference.after) onlyTests.add(difference);
    tests.push({ status: 'M', before: await holding(after, oldOnNew), after: await holding(before, newOnOld) });
  }
  return { tests, rest: differences.filter((difference) => !onlyTests.has(difference)) };
}

/** The test functions that a change removes or ignores, unless it writes as many others. */
export async function lostRustTests(gitDir: string, base: string, commit: string): Promise<string[]> {
  const differences = await diffEntries(gitDir, base, commit);
  const namesOn = async (side: 'before' | 'after') =>
    (await readContents(gitDir, differences.map((one) => one[side]).filter(isRust)))
      .flatMap((content) => itemsOf(content.toString()))
      .flatMap(({ name, runs }) => (runs && /\/fn (\w+)$/.exec(name)?.[1]) || []);
  const [was, is] = await Promise.all([namesOn('before'), namesOn('after')]);
  return is.length < was.length ? was.filter((name) => !is.includes(name)) : [];
}
