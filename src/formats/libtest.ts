import { BadReport, type TestCase } from './junit.ts';
import { limits } from './limits.ts';
import { headBytes } from './text.ts';

const target = /^ +(?:Running (?:unittests )?(\S+) \(\S*?([^/\s]+)-[\da-f]+\)|(Doc-tests \S+))$/;
// Output that libtest does not capture, such as a child process's, can land before a name or before its result.
const result = /test (\S{1,500}(?: - .{0,300}?\(line \d+\))?)(?: - [a-z ]{1,20})? \.\.\. (ok|FAILED|ignored)?/g;
const doctest = /^(\S+) - (.*?) ?\(line (\d+)\)$/;

/** A doctest is named after its line, which every edit above it changes. Its place among its item's examples stays. */
function renameDoctests(tests: TestCase[]): void {
  const lineOf = ({ name }: TestCase) => Number(doctest.exec(name)?.[3] ?? 0);
  const counts = new Map<string, number>();
  for (const test of tests.filter(lineOf).sort((a, b) => lineOf(a) - lineOf(b))) {
    const [, file = '', item] = doctest.exec(test.name) ?? [];
    const owner = item || file;
    counts.set(owner, (counts.get(owner) ?? 0) + 1);
    test.name = `${owner} (doctest ${counts.get(owner)})`;
  }
}

/** The tests of one test program, from what follows its "running 3 tests". */
function testsIn(output: string, group: string): TestCase[] {
  const [results = '', ...details] = output.split(/^(?:failures|successes):$/m);
  const hasEnded = /^test result: /m.test(output);
  const failed = new Set(/^test result: FAILED/m.test(output) ? details.at(-1)?.split(/\n */) : []);
  const printed = details
    .slice(0, -1)
    .join('')
    .split(/^---- (.*) stdout ----$/m);
  const messages = new Map(printed.flatMap((name, n) => (n % 2 === 1 ? [[name, printed[n + 1]?.trim()]] : [])));
  const row = (name: string, status: TestCase['status'], message = ''): TestCase => ({
    ...{ name: headBytes(name, 500), group, suites: [], status },
    message: status === 'failed' ? headBytes(message, 1500) : '',
  });
  const tests = [...results.matchAll(result)].map(([, name = '', word]) => {
    const hasFailed = word === 'FAILED' || failed.has(name) || (!word && !hasEnded);
    return row(name, hasFailed ? 'failed' : word === 'ignored' ? 'skipped' : 'passed', messages.get(name));
  });
  return hasEnded ? tests : [...tests, row('', 'failed', 'The test program ended before its summary.')];
}

/** Adds the tests in the plain output of `cargo test` to `tests`. Stable Rust has no format that is meant for programs. */
export function readLibtest(output: string, tests: TestCase[]): void {
  const found: TestCase[] = [];
  let group = '';
  for (const [n, part] of output.split(/^running \d+ tests?\b.*$/m).entries()) {
    for (const test of n > 0 ? testsIn(part, group) : []) found.push(test);
    if (tests.length + found.length > limits.reportTests) throw new BadReport('holds too many tests');
    // Cargo names the next program before that one starts.
    const [, file, crate, docs] =
      part
        .split('\n')
        .map((line) => target.exec(line.slice(0, 500)))
        .findLast(Boolean) ?? [];
    group = docs ?? (file ? `${crate} ${file}` : group);
  }
  renameDoctests(found);
  for (const test of found) tests.push(test);
}
