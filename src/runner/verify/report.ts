import { createReadStream } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { stripVTControlCharacters } from 'node:util';
import { BadReport, readJunit, type TestCase } from '../../formats/junit.ts';
import { readLibtest } from '../../formats/libtest.ts';
import { limits, MiB } from '../../formats/limits.ts';
import { isMisread, type Written } from './written.ts';

/** `flaw` continues "its report". A report that was not written has no tests. */
export type TestReport = { tests: TestCase[]; flaw?: string };

/** The tests in the files that a check wrote. */
export async function readReport({ paths, count, bytes }: Written): Promise<TestReport> {
  if (count > limits.reportFiles) return { tests: [], flaw: 'has too many files' };
  if (bytes > limits.reportBytes) return { tests: [], flaw: `is larger than ${limits.reportBytes / MiB} MiB` };
  if (paths.some(isMisread)) return { tests: [], flaw: 'cannot be opened' };
  const tests: TestCase[] = [];
  try {
    for (const path of paths) {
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
