import { defineConfig } from 'vitest/config';
import { parseCLI } from 'vitest/node';

// A file that takes over 10 s of CPU is slow: name it `*.slow.test.ts`, or list it here. scripts/test-real runs these.
const slow = [
  'test/**/*.slow.test.ts',
  'test/flows/!(main).test.ts',
  'test/simulation/*.test.ts',
  'test/cli/{demo,doctor,serve}.test.ts',
  'test/eval/command.test.ts',
  'test/runner/{asking,governed,packages}.test.ts',
];
const real = ['test/real/**/*.test.ts'];

/** `scripts/test test/flows/queue` runs what it names, slow or not. */
const namesFiles = parseCLI(['vitest', ...process.argv.slice(2)], { allowUnknownOptions: true }).filter.length > 0;

const shared = {
  setupFiles: ['test/support/loopback.ts'],
  testTimeout: 120_000,
  hookTimeout: 120_000,
  expect: { poll: { timeout: 30_000 } },
  // A file takes one with `@module-tag`. No other test is retried: a race that fails once has found a fault.
  tags: [
    { name: 'registry', description: 'Installs packages from a public registry.', retry: 1 },
    { name: 'browser', description: 'Drives Chromium.', retry: 1 },
  ],
  // A worker ends too soon to earn back what V8's optimising compiler costs.
  execArgv: ['--no-opt'],
  experimental: { fsModuleCache: true },
};
const postgres = { globalSetup: ['test/support/postgres.mjs'] };

export default defineConfig({
  test: {
    maxWorkers: '100%',
    projects: [
      {
        test: {
          ...shared,
          name: 'quick',
          include: ['test/**/*.test.ts'],
          exclude: namesFiles ? real : [...real, ...slow],
        },
      },
      { test: { ...shared, name: 'slow', include: slow, exclude: real } },
      { test: { ...shared, ...postgres, name: 'real', include: real, testTimeout: 300_000 } },
      {
        test: {
          ...shared,
          ...postgres,
          name: 'postgres',
          // These two spend minutes on GitHub's faults, which are the same with either store.
          include: ['test/flows/!(hiccups|bad-days).test.ts'],
          provide: { flowsOnPostgres: true },
        },
      },
    ],
  },
});
