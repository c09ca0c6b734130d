import { closest, distance } from 'fastest-levenshtein';

/** The start of `text`, at most `maxBytes` of UTF-8, with no character cut in half. */
export function headBytes(text: string, maxBytes: number): string {
  if (Buffer.byteLength(text) <= maxBytes) return text;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(Math.max(0, maxBytes)));
  return text.slice(0, read);
}

/** The end of `text`, at most `maxBytes` of UTF-8, with no character cut in half. */
export function tailBytes(text: string, maxBytes: number): string {
  const bytes = Buffer.from(text);
  let start = Math.max(0, bytes.length - maxBytes);
  while (((bytes[start] ?? 0) & 0xc0) === 0x80) start++;
  return bytes.toString('utf8', start);
}

/** Bytes as text. One that is not UTF-8 is spelled out, since all such would otherwise look alike. */
export function spelledBytes(bytes: Buffer): string {
  const text = bytes.toString();
  if (!text.includes('\uFFFD')) return text;
  const sequence = /[\xC2-\xDF][\x80-\xBF]|[\xE0-\xEF][\x80-\xBF]{2}|[\xF0-\xF4][\x80-\xBF]{3}|[\x80-\xFF]/g;
  return bytes.toString('latin1').replace(sequence, (found) => {
    const part = Buffer.from(found, 'latin1');
    const decoded = part.toString();
    return part.equals(Buffer.from(decoded)) ? decoded : part.toString('hex').toUpperCase().replace(/../g, '‹0x$&›');
  });
}

/** The choice that `word` is probably a slip for. */
export function nearest(word: string, choices: readonly string[]): string | undefined {
  if (choices.length === 0) return undefined;
  const lower = word.toLowerCase();
  const swapped = choices.find((choice) => distance(lower, choice) === 2 && sorted(choice) === sorted(lower));
  const best = swapped ?? closest(lower, choices);
  return swapped || distance(lower, best) <= (best.length > 6 ? 2 : 1) ? best : undefined;
}

const sorted = (word: string): string => [...word].sort().join('');

export const plural = (count: number, noun: string, nouns = `${noun}s`): string =>
  `${count.toLocaleString('en-US')} ${count === 1 ? noun : nouns}`;

/** The first three names, quoted, and how many more there are. */
export function someOf(names: readonly string[]): string {
  const first = names.slice(0, 3).map((name) => JSON.stringify(name));
  return `${first.join(', ')}${names.length > 3 ? ` and ${names.length - 3} more` : ''}`;
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Rows as a table for the terminal. */
export function columns(rows: string[][]): string {
  const width = (column: number) => rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0);
  const widths = rows[0]?.map((_, column) => width(column)) ?? [];
  const line = (row: string[]) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('  ');
  return rows.map((row) => line(row).trimEnd()).join('\n');
}
