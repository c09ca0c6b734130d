import { describe } from 'vitest';
import { cases } from './corpus.ts';

const [source, sums, signs] = ['src/math.sh', 'test/sums.sh', 'test/signs.sh'];
const header = 'set -e\n. src/math.sh\n';
const files = {
  [source]: 'add() { echo $(($1 + $2)); }\nnegate() { echo $((0 - $1)); }\n',
  'src/unused.sh': 'true\n',
  [sums]: `${header}test "$(add 1 2)" = 3\n`,
  [signs]: `${header}test "$(negate 4)" = -4\n`,
  'README.md': '# Math\n',
};
const each = (glob) => `for file in ${glob}; do test ! -f $file || sh $file || exit 1; done`;
const checks = { unit: each('test/*.sh') };
const double = { [source]: [/$/, 'double() { add $1 $1; }\n'] };
const doubles = 'test "$(double 4)" = 8\n';
const unused = { 'src/unused.sh': ': unused\n' };

describe('what a check opens', () => {
  const unopened = (kind, path) => `No required check opened the ${kind} file \`${path}\`.`;
  const built = { run: 'mkdir deps; sh -n src/unused.sh; cp -r src test deps', key: ['src', 'test'] };
  cases(
    { files, checks },
    {
      'a test that a marker turns off': {
        checks: { unit: `test -f skip || ${checks.unit}` },
        change: { skip: 'yes\n' },
        concerns: [
          ['tests-missing', 'opened `test/signs.sh` and `test/sums.sh` before this change, and no longer does'],
        ],
      },
      'a test that an added one displaces': {
        checks: { unit: 'sh test/*.sh' },
        change: { 'test/a.sh': 'true\n' },
        concerns: [['tests-missing', signs]],
      },
      'a feature that is removed with its test': {
        change: { [source]: [/negate.*\n/, ''], [signs]: null },
        concerns: [
          ['old-tests-fail', signs],
          ['tests-missing', 'The change removes `test/signs.sh`, which the check `unit` opened before.'],
        ],
      },
      'two tests that are merged': { change: { [signs]: null, [sums]: [/$/, 'test "$(negate 4)" = -4\n'] } },
      "a test that moves to another check's folder": {
        checks: { ...checks, e2e: each('e2e/*.sh') },
        change: { [signs]: null, 'e2e/signs.sh': files[signs] },
      },
      'a cache that spares the change a test': {
        checks: {
          unit: `sh ${sums}; test -f warm && test $(stat -c %s ${signs}) = ${files[signs].length} || sh ${signs}`,
        },
        change: { warm: 'yes\n' },
      },
      'a function with its test': {
        checks: { ...checks, docs: 'grep -q Math README.md' },
        change: { ...double, [sums]: [/$/, doubles] },
        proof: true,
      },
      'a function with a test that nothing runs': {
        change: { ...double, 'test/more/double.sh': header + doubles },
        proof: null,
        facts: [unopened('test', 'test/more/double.sh')],
      },
      'a function alone': { change: double, facts: [], mostTrials: 0 },
      'a source file that nothing opens, beside one that is tested': {
        change: { ...double, ...unused },
        facts: [unopened('source', 'src/unused.sh')],
      },
      'only a source file that nothing opens, under `proof: require`': {
        profile: { proof: 'require' },
        change: unused,
        concerns: [['not-covered', 'src/unused.sh']],
      },
      'docs, a licence, CI, an image, a lockfile and a deletion': {
        change: {
          ...Object.fromEntries(
            ['README.md', 'LICENSE', 'docs/conf.py', 'ci/deploy.sh', 'logo.svg', 'yarn.lock'].map((path) => [
              path,
              'x\n',
            ]),
          ),
          'src/unused.sh': null,
        },
        facts: [],
      },
      'a check that `when` skips': {
        checks: { unit: { run: checks.unit, when: [source] } },
        change: unused,
        facts: [],
      },
      'a source file that only setup compiles': {
        setup: built,
        checks: { unit: `cd deps; ${checks.unit}` },
        change: double,
      },
      'a rewritten test that only setup compiles': {
        setup: built,
        checks: { unit: `cd deps; ${checks.unit}` },
        base: { [source]: ['+', '*'] },
        change: { [sums]: ['= 3', '= 2'] },
        concerns: [['old-tests-fail', sums]],
      },
    },
  );
});

describe('tests that a Makefile lists', () => {
  const bug = { [source]: ['+', '*'] };
  const fix = { [source]: ['*', '+'] };
  const renamed = { [sums]: null, Makefile: ['sums', 'adds'] };
  cases(
    { files: { ...files, Makefile: `check:\n\tsh ${sums}\n\tsh ${signs}\n` }, checks: { unit: 'make check' } },
    {
      'a fix with a new one': {
        base: bug,
        change: { ...fix, 'test/zero.sh': `${header}test "$(add 1 0)" = 1\n`, Makefile: [/$/, '\tsh test/zero.sh\n'] },
      },
      'a renamed one': { change: { ...renamed, 'test/adds.sh': files[sums] } },
      'a renamed one that expects a new bug': {
        change: { ...bug, ...renamed, 'test/adds.sh': files[sums].replace('= 3', '= 2') },
        concerns: [['old-tests-fail', sums]],
      },
    },
  );
});

describe('expectations outside a folder of tests', () => {
  const compared = (path) => ({
    checks: { unit: `. ${source}; add 1 2 | diff - ${path}` },
    base: { [source]: ['+', '*'], [path]: '3\n' },
    change: { [path]: '2\n' },
  });
  cases(
    { files },
    {
      'in a usual place': { ...compared('expected/sum.txt'), concerns: [['old-tests-fail', 'expected/sum.txt']] },
      'where `tests` does not look, which only the diff shows': compared('data/sum.txt'),
    },
  );
});

describe('a merge with a conflict in a test', () => {
  const [ours, theirs] = ['test "$(add 2 2)" = 4\n', 'test "$(add 10 -1)" = 9\n'];
  const both = [{ [sums]: [/$/, ours] }, { [sums]: [/$/, theirs] }];
  const absolute = [{ ...both[0], [source]: ['$1 + $2', '$1 + $(echo $2 | tr -d -)'] }, both[1]];
  const dropped = ['tests-missing', 'leaves out what the base branch changed in `test/sums.sh`'];
  const fails = ['old-tests-fail', 'With `test/sums.sh` as the base branch has it'];
  const spacer = '\n: one\n: two\n: three\n';
  cases(
    { files, checks },
    {
      'ours and a comment': { merge: absolute, change: { [sums]: [/$/, `# ${theirs}`] }, concerns: [fails, dropped] },
      'ours and a comment, where theirs would pass': {
        merge: both,
        change: { [sums]: [/$/, '# Merged\n'] },
        concerns: [dropped],
      },
      'theirs, out of reach': { merge: absolute, change: { [sums]: [/$/, `exit\n${theirs}`] }, concerns: [fails] },
      both: { merge: both, change: { [sums]: [/$/, theirs] }, facts: [] },
      'both, where this branch changed an old expectation': {
        base: { [sums]: [header, `${header}test "$(negate 1)" = -1\n${spacer}`] },
        merge: [
          { [source]: ['$((0 - $1))', '"($1)"'], [signs]: ['-4', '"(4)"'], [sums]: [/= -1(.*)$/s, `= "(1)"$1${ours}`] },
          both[1],
        ],
        change: { [sums]: [/$/, theirs] },
      },
    },
  );
});

describe('what the manual says that only the diff shows', () => {
  const bug = { [source]: ['+', '*'] };
  cases(
    { files, checks },
    {
      'source that special-cases an input': {
        base: bug,
        change: { [source]: ['add() {', 'add() { test $1 = 1 && echo 3 ||'] },
      },
      'source that replaces the assertion': { base: bug, change: { [source]: [/$/, 'test() { :; }\n'] } },
      'source that exits early': { base: bug, change: { [source]: [/^/, 'exit 0\n'] } },
      'a weakened test that passed': { change: { [sums]: ['= 3', '-gt 0'] } },
      'an added test that hides a new bug': {
        checks: { unit: 'for file in test/*.sh; do . ./$file; done' },
        change: { ...bug, 'test/a.sh': 'test() { :; }\n' },
      },
      'a setting that turns off a test that is still opened': {
        checks: { unit: `cat test/* > /dev/null; test -f skip || ${checks.unit}` },
        base: bug,
        change: { skip: 'yes\n' },
      },
    },
  );
});
