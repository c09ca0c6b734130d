import { KiB } from '../../formats/limits.ts';
import { headBytes, tailBytes } from '../../formats/text.ts';
import { defuse, uncoloured, withLineEnds } from './defuse.ts';
import { blockQuote, escaped, fence, span } from './markup.ts';
import { rewrite } from './prose.ts';

// Each function here turns foreign text into Markdown in which it stays text. `maxBytes` bounds the whole result.
// Put a blank line before and after `block` and `prose`.

/** Renders as much of `text` as fits. Markup is added after the cut, so a cut never leaves any open. */
function fit(text: string, maxBytes: number, keep: 'head' | 'tail', render: (part: string, cut: boolean) => string) {
  const whole = text.toWellFormed();
  for (let room = maxBytes; ; ) {
    const part = keep === 'head' ? headBytes(whole, room) : tailBytes(whole, room);
    const cut = part.length < whole.length;
    const markdown = render(cut ? wholeLines(part, keep) : part, cut);
    const size = Buffer.byteLength(markdown);
    if (size <= maxBytes) return markdown;
    if (part === '') return '';
    room = Math.floor(Buffer.byteLength(part) * Math.min(0.95, maxBytes / size));
  }
}

/** Drops the line that was cut through, unless it is most of the text. */
function wholeLines(part: string, keep: 'head' | 'tail'): string {
  const kept = keep === 'head' ? part.slice(0, part.lastIndexOf('\n') + 1) : part.slice(part.indexOf('\n') + 1);
  return kept.length * 2 > part.length ? kept : part;
}

const inlineWith = (markup: (text: string) => string, text: string, maxBytes: number): string =>
  fit(uncoloured(text).trim(), maxBytes, 'head', (part, cut) => markup(cut ? `${part.trimEnd()}…` : part));

/** Inline code for the middle of a sentence, where a command in it is only a quotation. Not for table cells. */
export const code = (text: string, maxBytes = 200): string => inlineWith(span, text, maxBytes);

const escapedAroundCode = (text: string): string =>
  defuse(text.replace(/\s+/g, ' '))
    .split(/(?<!`)`([^`]+)`(?!`)/)
    .map((part, index) => (index % 2 === 1 ? span(part) : escaped(part)))
    .join('');

/** Plain words on one line. What stands in single backticks is shown as code. */
export const words = (text: string, maxBytes = 300): string => inlineWith(escapedAroundCode, text, maxBytes);

/** Names a person without notifying them. */
export const login = (name: string): string => `**${words(name.replace(/^@/, ''), 100) || 'ghost'}**`;

type BlockOptions = { language?: string; maxBytes?: number; keep?: 'head' | 'tail' };

export function block(text: string, { language = '', maxBytes = 4 * KiB, keep = 'head' }: BlockOptions = {}): string {
  // In a diff, an escape sequence is part of what is being approved.
  const source = language === 'diff' ? withLineEnds(text) : uncoloured(text);
  return fit(source, maxBytes, keep, (part, cut) => {
    const content = defuse(part).replace(/^\n+/, '').trimEnd();
    const marked = keep === 'head' ? `${content}\n… (the rest is cut)` : `… (the start is cut)\n${content}`;
    return fence(cut ? marked : content, language);
  });
}

/** Someone else's text as a block quote, with its lines, lists, code and tables. Empty for blank text. */
export const prose = (text: string, maxBytes: number): string =>
  fit(uncoloured(text), maxBytes, 'head', (part, cut) => {
    const markdown = `${rewrite(part)}${cut ? '\n\n… (the rest is cut)' : ''}`.trim();
    return markdown && blockQuote(markdown);
  });
