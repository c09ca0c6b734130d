import { defuse, defuseWithinLine } from './defuse.ts';

const longestRun = (text: string): number =>
  (text.match(/`+/g) ?? []).reduce((longest, run) => Math.max(longest, run.length), 0);

const oneLine = (text: string): string => text.replace(/\r?\n|\t/g, ' ');

/** One line of text that Markdown reads as nothing but its characters, wherever in a line it stands. */
export const escaped = (text: string): string =>
  defuse(oneLine(text))
    .replace(/[\\`*[\]<>|~]|&(?=#?\w+;)|(?<![A-Za-z\d])_|_(?![A-Za-z\d])/g, '\\$&')
    // A bare address would become a link that swallows the backslash or backtick after it.
    .replace(/:(?=\/\/)|(?<=www)\./gi, '\\$&')
    .replace(/^(\s*)([#+=:-])/, '$1\\$2')
    .replace(/^(\s*\d+)([.)])/, '$1\\$2')
    // GitHub finds mentions, emoji and formulas after parsing, so a backslash does not stop them.
    .replace(/:(?=(?:100|1234|[+-]1|\d*[a-z][\w\\+-]*):)/g, ':&#8203;')
    .replaceAll('@', '@&#8203;')
    .replaceAll('$', '<span>$$</span>');

export function span(text: string): string {
  const content = defuseWithinLine(oneLine(text)).trim() || ' ';
  const ticks = '`'.repeat(longestRun(content) + 1);
  const pad = content.includes('`') ? ' ' : '';
  return `${ticks}${pad}${content}${pad}${ticks}`;
}

/** `content` goes in as it is, so it is either the App's own or defused. */
export function fence(content: string, language = ''): string {
  const ticks = '`'.repeat(Math.max(3, longestRun(content) + 1));
  return `${ticks}${language}\n${content}\n${ticks}`;
}

export const blockQuote = (markdown: string): string =>
  markdown
    .split('\n')
    .map((line) => (line === '' ? '>' : `> ${line}`))
    .join('\n');

export type Part = string | false | null | undefined;

/** The App's own blocks, one after another. Empty ones are left out. */
export const paragraphs = (...parts: Part[]): string => parts.filter(Boolean).join('\n\n');

export const sentences = (...parts: Part[]): string => parts.filter(Boolean).join(' ');

export const dotted = (...parts: Part[]): string => parts.filter(Boolean).join(' · ');

export const bullets = (items: Part[]): string =>
  items.flatMap((item) => (item ? [`- ${item.replace(/\n(?=.)/g, '\n  ')}`] : [])).join('\n');

export const section = (heading: string, ...parts: Part[]): string =>
  parts.some(Boolean) ? paragraphs(`### ${heading}`, ...parts) : '';

/** `label` is HTML, so it must be the App's own words. */
export const folded = (label: string, body: string): string =>
  body && `<details><summary>${label}</summary>\n\n${body}\n\n</details>`;

/** `label` is Markdown. Without a web address it stands alone. */
export function link(label: string, url: string | null): string {
  if (!url || !/^https?:\/\//i.test(url) || !URL.canParse(url)) return label;
  const target = new URL(url).href.replace(/[()\\`|]/g, (sign) => `%${sign.charCodeAt(0).toString(16)}`);
  return `[${label}](${target})`;
}
