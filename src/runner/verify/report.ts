import { createReadStream } from 'node:fs';
import { readFile, realpath } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import picomatch from 'picomatch';
import { BadReport, readJunit, type TestCase } from '../../formats/junit.ts';
import { readLibtest } from '../../formats/libtest.ts';
import { limits, MiB } from '../../formats/limits.ts';
import { run } from '../../process/run.ts';
import { contains } from '../../sandbox/runtime.ts';

/** `flaw` continues "its report". A report that was not written has no tests. */
export type TestReport = { tests: TestCase[]; flaw?: string };

/** The tests in the files that match `glob` in `dir` and were written after `sinceMs`. Call it once the sandbox has ended. */
export async function readReport(workspace: string, glob: string, sinceMs: number, dir = '.'): Promise<TestReport> {
  const root = await realpath(join(workspace, dir)).catch(() => null);
  const start = root && join(root, picomatch.scan(glob).base);
  if (!start || !contains(await realpath(workspace), start)) return { tests: [] };
  // A link could lead to a file of the host. Below `start`, find follows none.
  if ((await realpath(start).catch(() => null)) !== start) return { tests: [] };
  const since = `@${(sinceMs + 1) / 1000}`;
  const args = [start, '-type', 'f', '-newermt', since, '-newerct', since, '-printf', '%s %p\\0'];
  const { stdout, truncated } = await run('find', args, { maxBytes: 8 * MiB });
  const matches = picomatch(glob, { dot: true });
  const files = stdout
    .toString()
    .split('\0')
    .map((row) => ({ bytes: Number.parseInt(row, 10), path: row.slice(row.indexOf(' ') + 1) }))
    .filter(({ path }) => matches(relative(root, path)));
  const bytes = files.reduce((total, file) => total + file.bytes, 0);
  if (truncated || files.length > limits.reportFiles) return { tests: [], flaw: 'has too many files' };
  if (bytes > limits.reportBytes) return { tests: [], flaw: `is larger than ${limits.reportBytes / MiB} MiB` };
  const tests: TestCase[] = [];
  try {
    for (const path of files.map((file) => file.path).sort()) {
      if (path.endsWith('.libtest')) readLibtest(stripVTControlCharacters(await readFile(path, 'utf8')), tests);
      else await readJunit(createReadStream(path, 'utf8'), tests);
    }
    return { tests };
  } catch (error) {
    if (error instanceof BadReport) return { tests: [], flaw: error.message };
    if (error instanceof Error && 'syscall' in error) return { tests: [], flaw: 'cannot be opened' };
    throw error;
  }
}

/** Those that failed, and did not pass when their runner tried them again. */
export function failedTests(tests: readonly TestCase[]): TestCase[] {
  const lastRun = new Map(tests.map((test) => [testId(test), test]));
  // Node's runner does not tell files apart, so there two rows with one name are two tests.
  return tests.filter(
    (test) => test.status === 'failed' && (test.group === 'test' || lastRun.get(testId(test))?.status !== 'passed'),
  );
}

export const testId = ({ name, group, suites }: TestCase): string => [...suites, group, name].join('\n');
