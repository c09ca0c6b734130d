import MarkdownIt, { type Token } from 'markdown-it';
import { defuse, visible } from './defuse.ts';
import { escaped, fence, span } from './markup.ts';

// People and agents write paths, globs and formulas without escaping them, so every other construct is read as text.
const parser = new MarkdownIt('zero').enable(['fence', 'list', 'table']).disable('inline');

// The parser trims a paragraph, so the indentation of its first line is noted before.
parser.block.ruler.before('paragraph', 'indentation', ({ env, sCount, blkIndent }, line) => {
  (env as Source).indents[line] = (sCount[line] ?? 0) - blkIndent;
  return false;
});

/** Every line and token takes time on the main thread, here and when a page renders the result. */
const most = { lines: 2000, tokens: 8000 };

// As an `alt`, this also ends a table, whose short rows the parser fills up with cells.
parser.block.ruler.before(
  'table',
  'flood',
  (state, _line, endLine) => {
    if (state.tokens.length > most.tokens) state.line = endLine;
    return state.tokens.length > most.tokens;
  },
  { alt: ['blockquote'] },
);

/** Languages that GitHub only colours. Others, such as `mermaid`, `math` and `suggestion`, it acts on. */
const coloured =
  /^(bash|c|console|cpp|cs|css|diff|go|html|java|javascript|js|json|jsx|kotlin|php|py|python|rb|ruby|rust|sh|shell|sql|swift|toml|ts|tsx|typescript|xml|yaml|yml)$/;

type Node = { token: Token; children: Node[] };
type Source = { lines: string[]; indents: number[] };

/**
 * Writes foreign text anew as Markdown that shows every character. Only code, lists, tables and addresses are markup.
 * A text with too many lines or blocks becomes one block of code.
 */
export function rewrite(text: string): string {
  const shown = visible(text);
  const source: Source = { lines: shown.split('\n'), indents: [] };
  const tokens = source.lines.length <= most.lines && parser.parse(shown, source);
  if (!tokens || tokens.length > most.tokens) return shown.trim() && fence(defuse(shown).trimEnd());
  return nest(tokens)
    .map((node) =>
      losesText(node, source) ? textLines(linesOf(node.token, source).join('\n')) : blockOf(node, source),
    )
    .filter(Boolean)
    .join('\n\n');
}

function nest(tokens: Token[]): Node[] {
  const root: Node[] = [];
  const open = [root];
  for (const token of tokens) {
    if (token.nesting === -1) {
      open.pop();
      continue;
    }
    const node: Node = { token, children: [] };
    open.at(-1)?.push(node);
    if (token.nesting === 1) open.push(node.children);
  }
  return root;
}

const linesOf = ({ map }: Token, { lines }: Source, around = 0): string[] =>
  map ? lines.slice(Math.max(0, map[0] - around), map[1] + around) : [];

/** Whether rendering a block would drop or change characters that may mean something. */
function losesText({ token, children }: Node, source: Source): boolean {
  const lines = linesOf(token, source);
  switch (token.type) {
    case 'fence':
      // Tildes also underline a title, or the place of a compiler's error.
      if (token.markup[0] === '~' && lines.slice(1).at(-1)?.trim() !== token.markup) return true;
      return !/^[\w+#-]*$/.test(token.info.trim()) || !token.content.trim();
    case 'table_open':
      return lines.some((line) => line.includes('\\|') || line.split('|').length !== lines[0]?.split('|').length);
    case 'bullet_list_open':
      // Beside a plus, a minus is a line of a diff.
      if (token.markup === '+' || linesOf(token, source, 1).some((line) => /^\s*\+/.test(line))) return true;
      break;
    case 'ordered_list_open': {
      const start = Number(token.attrGet('start') ?? 1);
      if (token.markup !== '.' || children.some((item, index) => item.token.info !== `${start + index}`)) return true;
      break;
    }
    case 'list_item_open':
      if (children.length === 0 || token.level > 12) return true;
  }
  return children.some((child) => losesText(child, source));
}

function blockOf({ token, children }: Node, source: Source): string {
  switch (token.type) {
    case 'fence': {
      const language = token.info.trim().toLowerCase();
      return fence(defuse(token.content.replace(/\n$/, '')), coloured.test(language) ? language : '');
    }
    case 'bullet_list_open':
      return children.map((item) => listItem('- ', item, source)).join('\n');
    case 'ordered_list_open':
      return children.map((item) => listItem(`${item.token.info}. `, item, source)).join('\n');
    case 'table_open': {
      const rows = children.flatMap((part) => part.children);
      const [head = [], ...body] = rows.map((row) => row.children.map((cell) => blockOf(cell, source)));
      return [head, head.map(() => '---'), ...body].map((row) => `| ${row.join(' | ')} |`).join('\n');
    }
    default: {
      const indent = token.type === 'paragraph_open' && token.map ? source.indents[token.map[0]] : 0;
      return textLines(' '.repeat(Math.max(0, indent ?? 0)) + (children[0]?.token.content ?? ''));
    }
  }
}

function listItem(marker: string, { children }: Node, source: Source): string {
  const parts = children.map((child) => blockOf(child, source)).filter(Boolean);
  const joined = parts.map((part, index) => (index === 0 ? '' : /^(-|1\.) /.test(part) ? '\n' : '\n\n') + part);
  return marker + (joined.join('') || '&nbsp;').replace(/\n(?=.)/g, `\n${' '.repeat(marker.length)}`);
}

/** GitHub breaks a comment at every line end, but other Markdown only after two spaces. */
const textLines = (text: string): string =>
  defuse(text)
    .split('\n')
    .map(textLine)
    .join('\n')
    .trim()
    .replace(/(?<=.)\n(?=.)/g, '  \n');

const codeSpan = /(?<!`)(?<ticks>`{1,3})(?!`)(?<code>.+?)(?<!`)\k<ticks>(?!`)/g;
const address = /\bhttps?:\/\/\w(?:[\w.~:/?#@!$&'*+,=%-]|\([\w.%-]*\))*(?<![.,:!?'*_~])/;
const markup = new RegExp(`${codeSpan.source}|${address.source}`, 'g');

const spaced = (text: string): string => escaped(text).replace(/(?<= ) /g, '&nbsp;');

function textLine(line: string): string {
  const wide = line.trimEnd().replaceAll('\t', '    ');
  const text = wide.trimStart();
  const indent = '&nbsp;'.repeat(wide.length - text.length);
  // Code could split a statement or a command into pieces that look harmless one by one.
  const plain = text.replace(codeSpan, (_all, _ticks, code: string) => code.trim());
  if (defuse(plain) !== plain) return indent + spaced(text);
  let [markdown, from] = ['', 0];
  for (const { 0: found, index, groups: { code } = {} } of text.matchAll(markup)) {
    // Code would lose its outer spaces, and an address may hold the name of an emoji.
    if (code ? code !== code.trim() && !code.includes('`') : /:[\w+-]+:/.test(found)) continue;
    markdown += spaced(text.slice(from, index)) + (code ? span(code) : `<${found}>`);
    from = index + found.length;
  }
  markdown += spaced(text.slice(from));
  // Headings belong to the App.
  return !indent && /^#{1,6} /.test(text) ? `**${markdown}**` : indent + markdown;
}
