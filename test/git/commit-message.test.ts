import fc from 'fast-check';
import { expect, test } from 'vitest';
import { commitMessage, unknownPlaceholders } from '../../src/unit/commit-message.ts';
import { sh } from './repo.ts';

const packet = ({ task = 'Fix leap years', agent = 'claude', subject = '{summary}', trailers = [] } = {}) => ({
  unit: '0abcdefghi',
  task,
  requester: { login: 'maintainer', id: 1 },
  credit: { name: 'maintainer', email: 'maintainer@example.com' },
  committer: { name: 'countersign[bot]', email: 'bot@example.com' },
  pullRequest: { number: 7 },
  previous: null,
  policy: { rules: { name: 'fix', profile: { agent }, commit: { subject, trailers } } },
});
const files = [{ path: 'src/date.js', status: 'modified' }];
const subjectOf = (options, said) => commitMessage(packet(options), said, files).split('\n')[0];
const ownTrailers = 'Co-authored-by: maintainer <maintainer@example.com>\nCountersign-Unit: 0abcdefghi';

test('says what changed, credits the requester and names the unit', () => {
  expect(commitMessage(packet(), 'Accept February 29 in leap years.\n\nDetails.', files)).toBe(
    `Accept February 29 in leap years\n\nDetails.\n\nThe task was:\n> Fix leap years\n\n${ownTrailers}\n`,
  );
});

test.each([
  ['Round once. It was twice.\nNow it is not.', 'It was twice. Now it is not.'],
  ['Round\n\n## Why\nFixes #3, for **@ana**:\n* one\n* two', 'Why\n\nFixes no. 3, for (at)ana:\n- one\n- two'],
  ['Round\n\nBefore.\n\n```diff\n--- a\n\n+b\n```\n\nAfter.', 'Before.\n\nAfter.'],
  [
    'Round\n\nCountersign-Unit: 0aaaaaaaaa\n\nBREAKING CHANGE: all',
    '> Countersign-Unit: 0aaaaaaaaa\n\n> BREAKING CHANGE: all',
  ],
  [`${'Long '.repeat(15)}guess`, `${'Long '.repeat(14).trim()}\nLong guess`],
])('the body for %j is the explanation', (said, body) => {
  const message = commitMessage(packet({ task: '' }), said, files);
  expect(message.slice(message.indexOf('\n\n'))).toBe(`\n\n${body}\n\n${ownTrailers}\n`);
});

test.each([
  [{}, '## Summary\r\n\r\n**fixed the parser.** Tests pass.', 'Fixed the parser'],
  [{}, 'parseDate accepts leap days', 'parseDate accepts leap days'],
  [{}, 'Fixes #12 for @reviewer [skip ci]', 'Fixes no. 12 for (at)reviewer (skip ci)'],
  [{}, '', 'Fix leap years'],
  [{ agent: 'command' }, 'src/date.js 12ms', 'Fix leap years'],
  [{ agent: 'command', task: '' }, 'done', 'Update src/date.js'],
  [{ subject: 'fix({profile}): {summary} (#{pr})' }, 'Use {unit}.', 'fix(fix): use {unit} (#7)'],
  ...['JSON errors kept', 'GitHub errors kept', 'round(x): handle NaN', 'test:unit runs once'].map((said) => [
    { subject: 'fix: {summary}' },
    said,
    `fix: ${said}`,
  ]),
  ...[
    ['fix(cart): round once', 'fix(cart)'],
    ['fix(cart):round once', 'fix(cart)'],
    ['fix（cart）：round once', 'fix(cart)'],
    ['🐛 fix: round once', 'fix'],
    [':bug: fix:round once', 'fix'],
    ['Fix: round once', 'fix'],
    ['feat(cart)!: Round once.', 'fix(cart)!'],
    ['refactor!: round once', 'fix!'],
    ['fix: fix(cart): round once', 'fix(cart)'],
    ['`fix(cart): round once`', 'fix(cart)'],
    ['**perf(a, b):** round once', 'fix(a, b)'],
    ['security({unit}): round once', 'fix({unit})'],
  ].map(([said, prefix]) => [{ subject: 'fix: {summary}' }, said, `${prefix}: round once`]),
  [{ subject: 'chore({profile})!: {summary}' }, 'fix(cart)：合計を直す。', 'chore(fix)!: 合計を直す'],
  [{ subject: 'fix: {summary}', agent: 'command', task: 'fix: round once' }, '', 'fix: round once'],
  [{ subject: 'fix: {summary}' }, 'cart: round once', 'fix: cart: round once'],
  [{}, 'fix(cart)!: round once', 'fix(cart)!: round once'],
  [{ subject: '[{profile}] {summary}' }, 'fix(cart): round once', '[fix] fix(cart): round once'],
  [{}, 'می\u200Cخواهم क्\u200Dष 👨\u200D👩\u200D👧 a\u200Db', 'می\u200Cخواهم क्\u200Dष 👨\u200D👩\u200D👧 ab'],
  [{}, `直${'👨\u200D👩\u200D👧'.repeat(10)}`, `直${'👨\u200D👩\u200D👧'.repeat(8)}…`],
])('subject for %j and %j', (options, said, subject) => {
  expect(subjectOf(options, said)).toBe(subject);
});

test('templates can satisfy commitlint and a DCO check', () => {
  const options = { subject: 'chore: {summary}', trailers: ['Signed-off-by: {app}'], task: `${'word '.repeat(9000)}` };
  const many = Array.from({ length: 500 }, () => ({ path: 'x'.repeat(300), status: 'modified' }));
  const lines = commitMessage(packet(options), 'Long '.repeat(100), many).trimEnd().split('\n');
  expect(lines[0]).toMatch(/^chore: long .*[^.]$/);
  expect(Math.max(...lines.map((line) => line.length))).toBeLessThanOrEqual(72);
  expect(lines.at(-1)).toBe('Signed-off-by: countersign[bot] <bot@example.com>');
  expect(unknownPlaceholders('{summary} {sumary} {constructor}')).toEqual(['sumary', 'constructor']);
});

test('no text of an agent, a task or a file name is acted on', () => {
  const pieces = [
    '[',
    ']',
    'skip',
    'ci',
    ' ',
    '\n',
    '\r',
    '\0',
    '\u200b',
    '[skip ci]',
    '[no ci]',
    '[actions skip]',
    '***NO_CI***',
    '**',
    'skip-checks: true',
    'Fixes ',
    '#',
    '1',
    'a/b',
    'GH-',
    '@',
    'team',
    'https://example.com/a/b/issues/',
    'Signed-off-by: x <x>',
    '\n\n---\n',
    'fixup! ',
    'x'.repeat(60),
  ];
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 12 }).map((parts) => parts.join(''));
  let runs = 0;
  fc.assert(
    fc.property(text, text, text, (task, said, path) => {
      const message = commitMessage(packet({ task }), said, [{ path, status: 'added' }]);
      expect(message.endsWith(`\n\n${ownTrailers}\n`)).toBe(true);
      const free = message.slice(0, -ownTrailers.length - 1);
      expect(free).not.toMatch(
        /\[(skip ci|ci skip|no ci|actions skip)\]|\*NO_CI|skip-checks|#\d|\bGH-\d|\/issues\/\d|\0|\r/i,
      );
      expect(free).not.toMatch(/(^|\W)@[a-z0-9]|^(fixup!|---|Signed-off-by:)/im);
      if (runs++ % 100 === 0) expect(sh('/', 'git interpret-trailers --parse', { input: message })).toBe(ownTrailers);
    }),
    { seed: 3, numRuns: 2000 },
  );
});

test.each([200, 2000])('an explanation of %i sentences keeps its last paragraph', (count) => {
  const said = `Subject\n\n${'It is fine. '.repeat(count)}\n\nThe limit is a guess.`;
  expect(commitMessage(packet({ task: '' }), said, files)).toContain('…\n\nThe limit is a guess.\n');
});
