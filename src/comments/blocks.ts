import MarkdownIt, { type Token } from 'markdown-it';

/** A run of source lines that Markdown treats alike. `markup` is blank lines, rules and bare list or quote marks. */
export type Block = {
  kind: 'prose' | 'html' | 'fence' | 'code' | 'definition' | 'markup';
  text: string;
  quoted: boolean;
};

const kinds: Record<string, Block['kind']> = {
  paragraph_open: 'prose',
  heading_open: 'prose',
  html_block: 'html',
  fence: 'fence',
  code_block: 'code',
  reference_definition: 'definition',
};

const parser = new MarkdownIt('commonmark');
parser.core.ruler.enableOnly(['block']);

// A comment is split several times, and making the library's tokens is most of the cost: nested lists have four for
// every two characters. So tokens are plain objects, and only those that `blocksOf` reads are kept.
parser.block.State = class extends parser.block.State {
  override push(type: string, _tag: string, nesting: Token['nesting']): Token {
    const token = { type, nesting, map: null } as Token;
    this.level += nesting;
    if (type in kinds || type.startsWith('blockquote_')) this.tokens.push(token);
    return token;
  }
};

// Each quote looks ahead over every unmarked line that might continue it, which is quadratic when quotes and such lines
// alternate. Far past what anyone types, an unmarked line simply ends the quote.
const maxLookAheads = 20_000;
parser.block.ruler.before(
  'code',
  'bounded_quote',
  ({ env }, _start, _end, isLookAhead) => isLookAhead && ++(env as { lookAheads: number }).lookAheads > maxLookAheads,
  { alt: ['blockquote'] },
);

/** Splits a comment so that every line is in exactly one block. */
export function blocksOf(markdown: string): Block[] {
  const lines = markdown.replace(/^\uFEFF/, '').split(/\r\n?|\n/);
  const blocks: Block[] = [];
  let next = 0;
  let quotes = 0;
  const take = (kind: Block['kind'], end: number, quoted: boolean) => {
    if (end > next) blocks.push({ kind, text: lines.slice(next, end).join('\n'), quoted });
    next = Math.max(next, end);
  };
  for (const { type, map, nesting } of parser.parse(lines.join('\n'), { lookAheads: 0 })) {
    if (type.startsWith('blockquote_')) quotes += nesting;
    const kind = kinds[type];
    if (!kind || !map) continue;
    take('markup', map[0], false);
    take(kind, map[1], quotes > 0);
  }
  take('markup', lines.length, false);
  return blocks;
}
