import { realpath } from 'node:fs/promises';
import { join, relative } from 'node:path';
import picomatch from 'picomatch';
import { MiB } from '../../formats/limits.ts';
import { sum } from '../../formats/sum.ts';
import { run } from '../../process/run.ts';
import { contains } from '../../sandbox/runtime.ts';

/** `paths` are the host's, with no link in them, and sorted. `count` is infinite if there were too many to list. */
export type Written = { paths: string[]; count: number; bytes: number };

/** Whether a name that is not UTF-8 was decoded to this one, which may then be a link's. */
export const isMisread = (path: string): boolean => path.includes('\uFFFD');

/** The regular files that match `glob` in `dir` and were written after `sinceMs`. Call it once the sandbox has ended. */
export async function findWritten(workspace: string, glob: string, sinceMs: number, dir = '.'): Promise<Written> {
  const none = { paths: [], count: 0, bytes: 0 };
  const root = await realpath(join(workspace, dir)).catch(() => null);
  const start = root && join(root, picomatch.scan(glob).base);
  if (!start || !contains(await realpath(workspace), start)) return none;
  // A link could lead to a file of the host. Below `start`, find follows none.
  if ((await realpath(start).catch(() => null)) !== start) return none;
  const since = `@${(sinceMs + 1) / 1000}`;
  const args = [start, '-type', 'f', '-newermt', since, '-newerct', since, '-printf', '%s %p\\0'];
  const { stdout, truncated } = await run('find', args, { maxBytes: 8 * MiB });
  const matches = picomatch(glob, { dot: true });
  const files = stdout
    .toString()
    .split('\0')
    .filter(Boolean)
    .map((row) => ({ bytes: Number.parseInt(row, 10), path: row.slice(row.indexOf(' ') + 1) }))
    .filter(({ path }) => matches(relative(root, path)));
  return {
    paths: files.map(({ path }) => path).sort(),
    count: truncated ? Infinity : files.length,
    bytes: sum(files.map(({ bytes }) => bytes)),
  };
}
