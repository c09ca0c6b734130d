import fc from 'fast-check';
import { test } from 'vitest';
import { targets } from './targets.mjs';

test.each(Object.entries(targets))('mutated %s break nothing', (_name, { input, check }) =>
  fc.assert(
    fc.asyncProperty(input, async (value) => check(value)),
    { seed: 1, numRuns: 100 },
  ),
);
