import { setImmediate as letOthersRun } from 'node:timers/promises';

/** Maps a blocking system call over many files. That is far quicker than a promise for each, and holds nobody up. */
export async function inBatches<T, R>(items: readonly T[], call: (item: T) => R): Promise<R[]> {
  const results: R[] = [];
  for (const item of items) if (results.push(call(item)) % 1000 === 0) await letOthersRun();
  return results;
}

export const inGroups = <Item>(items: readonly Item[], size: number): Item[][] =>
  Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
