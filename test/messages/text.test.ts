import fc from 'fast-check';
import MarkdownIt from 'markdown-it';
import { describe, expect, test } from 'vitest';
import { block, code, login, prose, words } from '../../src/messages/markdown/text.ts';
import { markdown as onPage } from '../../src/messages/page/cards.ts';
import { signingCommand, statementLine } from '../../src/unit/statement.ts';
import { history } from '../support/history.ts';

/** Unlike markdown-it, GitHub shows an address as it was written. */
const parserWith = (options) =>
  Object.assign(new MarkdownIt({ html: true, linkify: true, ...options }), { normalizeLinkText: (address) => address });
const github = parserWith({});
const [statement] = history().offer().unit.statements;

const pieces = [
  ...['\n', '\n', '\n\n', '\r\n', '\r', ' ', '  ', '    ', '\t', 'word', 'é', '😀', '\ud83d', '\\', '&'],
  ...['`', '``', '```', '````', '`'.repeat(300), '~~~', '~~', '```math', '```mermaid', '```suggestion', '`a`'],
  ...['> ', '- ', '* ', '1. ', '7) ', '# ', '---', '===', '*', '**', '_', '|', '| a | b |\n|---|---|\n', ':-'],
  ...['@octocat', '@', 'org/team', '&#64;octocat', '&commat;x', '&#10;', '&#x202E;', '&lt;b&gt;', '$', '$$'],
  ...['![x](https://example.com/x.png)', '![x][r]', '[r]: https://example.com/x.png', '[', ']', '(', ')', '!'],
  ...[
    '[safe](https://example.com/a_b "title")',
    '[`a`](x)',
    'https://example.com/@a',
    '<https://example.com>',
    'www.example.com',
    'https:',
    '//a.com',
  ],
  ...['<img src=x>', '<details>', '</details>', '</blockquote>', '<!--', '-->', '<', '>', '[!NOTE]', '[^1]'],
  ...['<!-- countersign:action:e30= -->', '<!-- counter', 'sign:status -->', '/agent approve', '&#47;agent', '/'],
  ...[signingCommand(statement), statementLine(statement).replace('approval', '**approval**'), "printf %s '"],
  ...['\u001B[31m', '\u001B]8;;x\u0007', '\u202E', '\u2066', '\u200B', '\u2028', '\u0085', '\u0000', '\u{E0041}'],
];
const foreign = fc.array(fc.constantFrom(...pieces), { maxLength: 24, size: 'max' }).map((parts) => parts.join(''));
const limit = fc.constantFrom(60, 200, 5000);

const renderers = {
  code: (text, maxBytes) => `See ${code(text, maxBytes - 4)}`,
  words: (text, maxBytes) => words(text, maxBytes),
  block: (text, maxBytes) => block(text, { maxBytes }),
  tail: (text, maxBytes) => block(text, { maxBytes, keep: 'tail' }),
  diff: (text, maxBytes) => block(text, { maxBytes, language: 'diff' }),
  prose,
};
const containers = { block: 'fence', tail: 'fence', diff: 'fence', prose: 'blockquote_open' };

describe.each(Object.entries(renderers))('%s', (name, render) => {
  const always = (check) =>
    fc.assert(
      fc.property(foreign, limit, (text, maxBytes) => {
        const markdown = render(text, maxBytes);
        const tokens = github.parse(`${markdown}\n\nThe App again.`, {});
        check({ markdown, maxBytes, tokens, inline: tokens.flatMap(({ children }) => children ?? []) });
      }),
      { seed: 8, numRuns: 300 },
    );

  test('stays inside its one block and its byte limit', () =>
    always(({ markdown, maxBytes, tokens }) => {
      expect(Buffer.byteLength(markdown)).toBeLessThanOrEqual(maxBytes);
      const outermost = tokens.filter(({ level, nesting }) => level === 0 && nesting >= 0).map(({ type }) => type);
      expect(outermost).toEqual([...(markdown ? [containers[name] ?? 'paragraph_open'] : []), 'paragraph_open']);
      expect(tokens.at(-2).content).toBe('The App again.');
    }));

  test('mentions nobody, loads nothing, and makes no HTML, heading, formula or disguised link', () =>
    always(({ tokens, inline }) => {
      expect(tokens.filter(({ type }) => ['html_block', 'heading_open', 'hr'].includes(type))).toEqual([]);
      expect(tokens.filter(({ info }) => /math|mermaid|suggestion/.test(info))).toEqual([]);
      for (const [index, { type, content, info }] of inline.entries()) {
        const before = inline[index - 1];
        expect(type).not.toBe('image');
        if (type === 'link_open') expect(info).toBe('auto');
        if (type === 'html_inline') expect(content).toMatch(/^<\/?span>$/);
        if (type !== 'text' || before?.type === 'link_open') continue;
        expect(content).not.toMatch(/@\w/);
        if (content.includes('$')) expect([before?.content, content]).toEqual(['<span>', '$']);
      }
    }));

  test('holds no command, statement, marker or unseen character, before or after rendering', () =>
    always(({ markdown }) => {
      const rendered = github
        .render(markdown)
        .replace(/<[^>]*>/g, '')
        .replaceAll('&lt;', '<');
      for (const text of [markdown, rendered]) {
        expect(text).not.toMatch(/^\s*(printf %s '|\/agent)/m);
        expect(text).not.toContain(statement.type);
        expect(text).not.toContain('<!-- countersign:');
        expect(text.replace(/(?<=[@:])\u200B/g, '')).not.toMatch(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Cs}]/u);
      }
      expect(markdown).not.toMatch(/`{80}/);
    }));
});

test('ordinary Markdown keeps its lists, code and tables', () => {
  const text = [
    'I changed two things in `cart_total`:',
    '1. Rounding\n   - once\n   - last\n2. Tests',
    '```js\nconst a = `b` < 3;\n\nrun(a);\n```',
    '| File | Lines |\n| --- | --- |\n| a.js | 3 |',
    'See https://example.com/a_b & snake_case.',
  ].join('\n\n');
  expect(github.render(prose(text, 5000))).toBe(`<blockquote>\n${github.render(text)}</blockquote>\n`);
});

const typed = [
  ...[
    'src/__init__.py',
    'a*b*c',
    '**/*.ts',
    '**bold**',
    '_x_',
    '<T>',
    'C:\\dir\\_x',
    '\\',
    '\\*',
    '&amp;',
    '&#65;',
    '~~',
  ],
  ...['~~no~~', '$x$', ':smile:', 'a.js:100:4', '@octocat', '#', '>', '>>>', '---', '===', '+', '7)', '[a](b)', '![a]'],
  ...['[x]:', '<!--', '<br>', 'a|b', 'https://example.com/a%20b_', 'www.example.com', 'word', 'é', '日本語'],
];
const typedLine = fc
  .tuple(
    fc.constantFrom('', '', ' ', '  ', '    ', '        '),
    fc.array(fc.constantFrom(...typed), { minLength: 1, maxLength: 5 }),
    fc.constantFrom(' ', '   ', 'x'),
  )
  .map(([indent, parts, gap]) => indent + parts.join(gap));

/** The text that a browser shows, in which a line end in the HTML is only a space. */
const seen = (page) =>
  github.utils.unescapeAll(
    String(page)
      .replace(/<br>\n/g, '\r')
      .replace(/<\/p>\n<p>/g, '\r\r')
      .replace(/\n?<\/?(blockquote|p)>\n?|<[^>]*>|\u200B/g, '')
      .replace(/[ \n]+/g, ' ')
      .replaceAll('\r', '\n')
      .replaceAll('\u00A0', ' ')
      .replaceAll('\\', '\\\\'),
  );

test.each([
  ['the page', onPage],
  ['a comment', (text) => parserWith({ breaks: true }).render(text)],
  ['a check', (text) => github.render(text)],
])('%s shows every line, indentation and character of what was typed', (_place, render) => {
  const lines = fc.array(fc.tuple(typedLine, fc.constantFrom('\n', '\n', '\n\n')), { minLength: 1, maxLength: 6 });
  const gapless = (text) => text.replace(/\n+/g, '\n').trimEnd();
  fc.assert(
    fc.property(lines, (parts) => {
      const text = parts.flat().join('');
      const markdown = prose(text, 50_000);
      // Markdown leaves a gap around what it takes for a list.
      expect(gapless(seen(render(markdown)))).toBe(gapless(text));
      expect(markdown).not.toMatch(/:(smile|100):/);
    }),
    { seed: 34, numRuns: 300 },
  );
});

test.each(['- old\n+ new', '1. a\n1. b', '007. Bond', '* * *', 'Title\n~~~~~\ntext', '``` a b', 'a|b\n-|-\n1|2|3'])(
  '%j stays text, since its markup would lose characters',
  (text) => expect(seen(onPage(prose(text, 500))).replaceAll('\n\n', '\n')).toBe(text),
);

test('what Markdown would hide is shown', () => {
  const shown = github.render(
    prose('a <!-- secret -->\n\n[ref]: https://example.com/hidden\n\n[here](https://example.com/there)', 500),
  );
  expect(shown).toContain('&lt;!-- secret --&gt;');
  expect(shown).toContain('[ref]: ');
  expect(shown).toContain('[here](<a href="https://example.com/there">https://example.com/there</a>)');
});

test('output loses its colours, and a diff shows every escape and direction change', () => {
  expect(block('\u001B[31mred\u001B[0m\r\nnext')).toBe('```\nred\nnext\n```');
  expect(block('+a\u001B[8m\u202Eb', { language: 'diff' })).toContain('+a‹U+001B›[8m‹U+202E›b');
});

test('emoji and scripts that need joiners come through whole', () => {
  const text = '👩🏽‍💻 ❤️ 1️⃣ می‌خواهم 日本語';
  expect(prose(text, 500)).toBe(`> ${text}`);
});

test('a cut block keeps whole lines from the chosen end, and says that it was cut', () => {
  const lines = Array.from({ length: 1000 }, (_, index) => `line ${index}`).join('\n');
  expect(block(lines, { maxBytes: 200 })).toMatch(/^```\nline 0\n(line \d+\n)+… \(the rest is cut\)\n```$/);
  expect(block(lines, { maxBytes: 200, keep: 'tail' })).toMatch(
    /^```\n… \(the start is cut\)\n(line \d{3}\n)+line 999\n```$/,
  );
});

test.each(['>', '[', '*a', '- ', '`', '<', '@', '\u202E'])('a flood of %j is still bounded', (piece) => {
  expect(Buffer.byteLength(prose(piece.repeat(100_000), 60_000))).toBeLessThanOrEqual(60_000);
});

test('a login is named without a mention', () => {
  expect(github.renderInline(login('@renovate[bot]'))).toBe('<strong>renovate[bot]</strong>');
});

test.each([
  ['nested lists', '- - - - - - a\n'.repeat(1000)],
  ['lines', 'a\n'.repeat(3000)],
  ['cells that a table leaves out', `${'|a'.repeat(200)}\n${'|-'.repeat(200)}\n${'a\n'.repeat(200)}`],
])('a flood of %s becomes one block of code, with every character', (_, text) => {
  expect(prose(text, 60_000).replace(/^> /gm, '')).toBe(`\`\`\`\n${text}\`\`\``);
});
