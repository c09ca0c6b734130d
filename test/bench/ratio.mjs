import { median, ms, times } from './figures.mjs';
import { localProject } from './local.mjs';

const samples = 5;
const most = 2;

const node = {
  'primes.mjs': `export function isPrime(n) {
  for (let divisor = 2; divisor * divisor <= n; divisor++) if (n % divisor === 0) return false;
  return n > 1;
}
`,
  'test/primes.test.mjs': `import assert from 'node:assert';
import { test } from 'node:test';
import * as primes from '../primes.mjs';

test('counts the primes below ten million', () => {
  let count = 0;
  for (let n = 0; n < 1e7; n++) count += primes.isPrime(n);
  assert.equal(count, 664_579);
});
`,
};
const addsTwin = "echo 'export const isTwin = (n) => isPrime(n) && isPrime(n + 2);' >> primes.mjs";
const twinTest = `echo "test('twins', () => assert(primes.isTwin(11)));"`;

const python = {
  'collatz.py': `def steps(n):
    count = 0
    while n > 1:
        n, count = 3 * n + 1 if n % 2 else n // 2, count + 1
    return count
`,
  'test_collatz.py': `import unittest
import collatz

class Collatz(unittest.TestCase):
    def test_longest(self):
        self.assertEqual(max(range(1, 400_000), key=collatz.steps), 230_631)
`,
};

/** Their suites keep one core busy, and a failure does not end them early. */
const projects = {
  'Node, with a report and the test in a new file': {
    files: node,
    checks: { unit: { run: 'node --test --test-reporter=junit test > .git/junit.xml', report: '.git/junit.xml' } },
    run: `${addsTwin}; { head -3 test/primes.test.mjs; ${twinTest}; } > test/twins.test.mjs`,
  },
  'Node, with two checks and the test in an old file': {
    files: node,
    checks: { unit: 'node --test test', syntax: 'node --check primes.mjs' },
    run: `${addsTwin}; ${twinTest} >> test/primes.test.mjs`,
  },
  'Python, with the test in an old file': {
    files: python,
    checks: { unit: 'python3 -B -m unittest' },
    run: `echo 'def is_quick(n): return steps(n) < 10' >> collatz.py
echo '    def test_quick(self): self.assertTrue(collatz.is_quick(8))' >> test_collatz.py`,
  },
};

/** The wait for a change that adds a function and its test, beside the time that its checks take with no company. */
export async function ratio(onEnd) {
  const rows = [];
  for (const [name, { files, checks, run }] of Object.entries(projects)) {
    const fix = { agent: 'command', run, verify: Object.keys(checks) };
    const start = await localProject(onEnd, { checks, profiles: { fix, alone: { ...fix, proof: 'off' } } }, files);
    // Fills the cache.
    await start('fix');
    const [waits, checkTimes] = [[], []];
    while (waits.length < samples) {
      const startedAt = Date.now();
      const { evidence } = await start('fix');
      waits.push(Date.now() - startedAt);
      if (!evidence.proof.failsWithout || evidence.concerns.length > 0) throw new Error(JSON.stringify(evidence));
      const alone = await start('alone', { COUNTERSIGN_PARALLEL_RUNS: '1' });
      checkTimes.push(alone.checks.reduce((total, { durationMs }) => total + durationMs, 0));
    }
    const [wait, alone] = [median(waits), median(checkTimes)];
    rows.push({
      ...{ figure: `A function and its test: ${name}`, measured: ms(wait), baseline: `its checks, ${ms(alone)}` },
      ...{ result: times(wait / alone), target: `≤ ${times(most)}`, met: wait / alone <= most },
    });
  }
  return rows;
}
