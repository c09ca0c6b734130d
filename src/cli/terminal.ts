import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { UsageError } from '../core/errors.ts';
import { messageOf } from '../core/text.ts';
import { visible } from '../report/defuse.ts';

/** Foreign text that cannot move the cursor, restyle the screen or hide a part of itself. */
export const printable = (text: string): string => visible(text.replaceAll('\r', '␍'));

/** One line from stdin. Undefined at its end. */
export async function ask(question: string): Promise<string | undefined> {
  process.stderr.write(question);
  const lines = createInterface({ input: process.stdin, terminal: false });
  const { value } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (!process.stdin.isTTY || value === undefined) process.stderr.write('\n');
  return value?.trim();
}

/** A file that the person named on the command line. */
export function readNamedFile(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    throw new UsageError(`Could not read ${path} (${messageOf(error).split(',')[0]}). Check the path.`);
  }
}
