import MarkdownIt from 'markdown-it';
import { expect, test } from 'vitest';
import { describeResult } from '../../src/cli/run/result.ts';
import { endingStory } from '../../src/messages/unit/endings.ts';
import { renderAnswer, renderReview } from '../../src/messages/unit/review.ts';
import { Review } from '../../src/unit/manifest.ts';
import { patch } from '../support/history.ts';
import { reporting } from './scenes.ts';

const finding = (fields) => ({ path: 'src/cart.js', line: 9, severity: 'info', message: 'Look.', ...fields });
const cart = `${'\n'.repeat(6)}export function total(items, discount) {
  const sum = items.reduce((cents, item) => cents + item.cents * item.count, 0);
  // Round once, after the discount.
  return Math.round(sum * (1 - discount));
}
`;
const [opening, summing, remark] = cart.split('\n').slice(6);
const viewOf = (findings, more) =>
  reporting('review', { review: { version: 1, verdict: 'comment', findings, ...more } }).view();
const reviewOf = (findings, diff = patch) => renderReview(viewOf(findings), diff, new Map([['src/cart.js', cart]]));
const suggested = (suggestion, lines) =>
  new MarkdownIt()
    .parse(reviewOf([finding({ suggestion, ...lines })]).comments[0].body, {})
    .find(({ info }) => info === 'suggestion')?.content;

test('only lines of the diff get an inline comment, and the others are told in the body', () => {
  const { comments, body } = reviewOf(
    [7, 8, 12, 13].map((line) => finding({ line })).concat(finding({ path: 'a b.js' })),
  );
  expect(comments.map(({ line }) => line)).toEqual([8, 12]);
  for (const place of ['src/cart.js:7', 'src/cart.js:13', '/a%20b.js#L9']) expect(body).toContain(place);
});

test.each([
  ['a space', 'a b.js', 'diff --git a/a b.js b/a b.js\n--- a/a b.js\t\n+++ b/a b.js\t\n'],
  [
    'a new name',
    'new.js',
    'diff --git a/old.js b/new.js\nrename from old.js\nrename to new.js\n--- a/old.js\n+++ b/new.js\n',
  ],
  ['a folder called b', 'b/x.js', 'diff --git a/b/x.js b/b/x.js\n--- a/b/x.js\n+++ b/b/x.js\n'],
])('a file with %s takes inline comments', (_what, path, header) => {
  expect(reviewOf([finding({ path, line: 1 })], `${header}@@ -1 +1 @@\n-a\n+b\n`).comments).toMatchObject([
    { path, line: 1 },
  ]);
});

test('a deleted file takes none', () => {
  const diff = 'diff --git a/x b/x\ndeleted file mode 100644\n--- a/x\n+++ /dev/null\n@@ -1 +0,0 @@\n-a\n';
  expect(reviewOf([finding({ path: 'x', line: 1 })], diff).comments).toEqual([]);
});

test('a suggestion is committable only if it can be shown whole and exactly', () => {
  expect(suggested('\tconst fence = "```"; // @a\n')).toBe('\tconst fence = "```"; // @a\n');
  expect(suggested('a\r\nb', { startLine: 9 })).toBe('a\nb\n');
  expect(suggested('')).toBe('');
  expect(suggested('admin\u202E = true')).toBeUndefined();
  expect(suggested('x'.repeat(20_000))).toBeUndefined();
});

test('a suggestion spans lines within one hunk, and is only shown if its range leaves that', () => {
  const two =
    'diff --git a/src/cart.js b/src/cart.js\n--- a/src/cart.js\n+++ b/src/cart.js\n@@ -7,2 +7,2 @@\n-a\n+b\n c\n@@ -9,2 +9,2 @@\n-a\n+b\n c\n';
  const ranges = [
    [9, 10],
    [10, 10],
    [8, 10],
    [6, 8],
    [10, 11],
  ];
  const { comments, body } = reviewOf(
    ranges.map(([startLine, line]) => finding({ startLine, line, suggestion: 'x' })),
    two,
  );
  expect(comments.map(({ startLine, line, body }) => [startLine, line, body.includes('```suggestion')])).toEqual([
    [9, 10, true],
    [undefined, 10, true],
    [undefined, 10, false],
    [undefined, 8, false],
  ]);
  expect(comments[2].body).toContain('src/cart.js:8-10');
  expect(body).toContain('cart.js#L10-L11');
  expect(body).not.toContain('```suggestion');
});

test.each([
  ['has several lines and no start', '  const net = 1;\n  return net;', { line: 10 }],
  ['ends with the line after its range', '  return sum;\n}', { startLine: 9, line: 10 }],
  ['begins with the lines before its range', `${opening}\n${summing}\n  return sum;`, { startLine: 9, line: 10 }],
  ['holds a line from before its range', `  const sum = 0;\n${remark}\n  return sum;`, { startLine: 10, line: 10 }],
  ['is the next line', remark, { line: 8 }],
  ['leaves lines out', '  const sum = 0;\n  // ... as before', { startLine: 8, line: 10 }],
])('a suggestion that %s is shown but cannot be committed', (_what, suggestion, lines) => {
  expect(suggested(suggestion, lines)).toBeUndefined();
  expect(reviewOf([finding({ suggestion, ...lines })]).comments[0].body).toContain(suggestion);
});

test('a suggestion may keep lines of its own range, and add a block', () => {
  const text = `${summing}\n  if (!discount) {\n    return sum;\n  }\n  return f({\n    ...rest,\n  });\n}\n`;
  expect(suggested(text, { startLine: 8, line: 11 })).toBe(text);
});

test("the summary comes first, as the agent's words, in the review, the check and a terminal", () => {
  const view = viewOf([finding({ startLine: 8 })], { summary: 'Sound, @team.' });
  expect(renderReview(view, patch).body).toMatch(
    /^The agent's summary:\n\n> Sound, @&#8203;team\.\n\nThe agent reviewed/,
  );
  expect(endingStory(view, { cause: 'reported' }).lead).toMatch(/^The agent's summary:/);
  expect(describeResult(view.unit.manifest, {})).toContain(
    'Review: comment\n  Sound, @team.\n\n  src/cart.js:8-9: info',
  );
});

test('a range that runs backwards goes back to the agent', () => {
  const review = { version: 1, verdict: 'comment', findings: [finding({ startLine: 10 })] };
  expect(() => Review.parse(review)).toThrow('must not be greater than `line`');
});

test('a flood of findings fits, gravest first, and says how many were left out', () => {
  const flood = Array.from({ length: 500 }, () => finding({ message: '語'.repeat(1000) }));
  const { body, comments } = reviewOf([...flood, finding({ severity: 'error' })]);
  expect(comments).toHaveLength(30);
  expect(comments[0].body).toContain('**Error**');
  expect(Buffer.byteLength(body)).toBeLessThan(65_000);
  const shown = body.match(/\*\*Note\*\* at/g).length;
  expect(body).toContain(`[${471 - shown} more findings](${reporting('review', {}).view().links.page}) did not fit.`);
});

test('a huge answer fits in a comment', () => {
  const answer = renderAnswer(reporting('answer', { answer: '@a 語\n'.repeat(50_000) }).view());
  expect(Buffer.byteLength(answer)).toBeLessThan(65_000);
  expect(answer).toContain('the rest is cut');
});
