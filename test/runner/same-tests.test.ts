import { expect, test } from 'vitest';
import { compareTests, retitlingsIn, testsThatRan } from '../../src/runner/evidence/same-tests.ts';

const passed = (name, more = {}) => ({ name, group: 'sums', suites: [], status: 'passed', message: '', ...more });
const skipped = (name, more = {}) => passed(name, { status: 'skipped', ...more });
const failed = (name) => passed(name, { status: 'failed' });

/** The names under each heading that has any. */
function compared(base, candidate, retitlings = []) {
  const found = Object.entries(compareTests(base, candidate, retitlings)).filter(([, tests]) => tests.length > 0);
  return Object.fromEntries(found.map(([heading, tests]) => [heading, tests.map(({ name }) => name)]));
}

test.each([
  ['is now skipped', [passed('a')], [skipped('a')], { skipped: ['a'] }],
  ['failed and is now skipped', [failed('a')], [skipped('a')], { skipped: ['a'] }],
  ['moved and is now skipped', [passed('a')], [skipped('a', { group: 'other' })], { skipped: ['a'] }],
  ['was skipped before', [skipped('a')], [skipped('a')], {}],
  ['was skipped and is deleted', [skipped('a')], [], {}],
  ['was skipped and now runs', [skipped('a')], [passed('a')], { added: ['a'] }],
  ['is new and skipped', [], [skipped('a')], {}],
  ['is deleted beside a namesake that stays skipped', [passed('a'), skipped('a')], [skipped('a')], { gone: ['a'] }],
  ['is deleted', [passed('a'), passed('b')], [passed('b')], { gone: ['a'] }],
  ['is replaced', [passed('a')], [passed('b')], { gone: ['a'], added: ['b'] }],
  ['lost its namesake', [passed('a'), passed('a')], [passed('a')], { gone: ['a'] }],
  ['is mended', [failed('a')], [passed('a')], {}],
  ['moved to another file', [passed('a')], [passed('a', { group: 'other' })], {}],
  ['moved to another suite', [passed('one > a')], [passed('two > a')], {}],
  ['got parameters', [passed('a')], [passed('a[1]'), passed('a[2]')], { added: ['a[1]'] }],
  ['got subtests', [passed('a')], [passed('first', { suites: ['a'] })], {}],
  ['has a port in its name', [passed('on 40123')], [passed('on 51234')], {}],
  ['has another small number in its name', [passed('to 1')], [passed('to 2')], { gone: ['to 1'], added: ['to 2'] }],
])('a test that %s', (_what, base, candidate, expected) => {
  expect(compared(base, candidate)).toEqual(expected);
});

test('a name is random only if two runs of one tree disagree on it', () => {
  const run = (id, ...names) => [`user ${id} logs in`, ...names].map((name) => passed(name));
  const gone = (again) =>
    compareTests(run('kqzx', 'sums'), run('wmbe', 'adds'), [], again).gone.map(({ name }) => name);
  expect(gone(run('t7-pa', 'adds'))).toEqual(['sums']);
  expect(gone(run('wmbe', 'adds'))).toEqual(['user kqzx logs in', 'sums']);
});

test('neither a skipped test nor the row of a whole file counts as a test that ran', () => {
  const tests = [passed('a'), failed('b'), skipped('c'), passed('test/sums.test.js', { group: 'test' })];
  expect(testsThatRan(tests).map(({ name }) => name)).toEqual(['a', 'b']);
});

test.each([
  ['only its title changed', ["-test('adds', () => {", "+test('sums', () => {", ' one();'], {}],
  [
    'its line changed further',
    ["-test('adds', one);", "+test('sums', two);", ' '],
    { gone: ['adds'], added: ['sums'] },
  ],
  [
    'its body changed too',
    ["-test('adds', () => {", '-one();', "+test('sums', () => {", '+two();'],
    { gone: ['adds'], added: ['sums'] },
  ],
])('a test with a new title, where %s', (_what, lines, expected) => {
  const patch = ['--- a/a.test.js', '+++ b/a.test.js', '@@ -1,2 +1,2 @@', ...lines].join('\n');
  expect(compared([passed('adds')], [passed('sums')], retitlingsIn(patch))).toEqual(expected);
});
