import { headBytes } from '../formats/text.ts';
import type { Manifest } from '../unit/manifest.ts';

type Texts = Record<string, (data: never) => string>;

/** The data that a table of sentences can word: `what` names a row, and the rest is that row's argument. */
export type DataOf<Table extends Texts> = {
  [What in keyof Table]: { what: What } & (Parameters<Table[What]> extends [infer Data] ? Data : unknown);
}[keyof Table];

export const wordedBy = <Table extends Texts>(table: Table, data: DataOf<Table>): string =>
  (table[data.what] as (data: unknown) => string)(data);

const mostNames = 500;

/** Each list in `data` of which its `sentence` names only the first three. */
export const wholeListsIn = (data: unknown, sentence: string): NonNullable<Manifest['wholeLists']> =>
  Object.values(typeof data === 'object' && data ? data : {}).flatMap((value) => {
    if (!Array.isArray(value)) return wholeListsIn(value, sentence);
    const names = value.slice(0, mostNames).map((name) => headBytes(String(name), 300));
    return sentence.includes(` and ${value.length - 3} more`) ? [{ sentence, names, count: value.length }] : [];
  });
