import { defineConfig } from 'vitest/config';

const shared = { setupFiles: ['test/support/loopback.ts'], testTimeout: 120_000, hookTimeout: 120_000 };
const postgres = { globalSetup: ['test/support/postgres.mjs'] };

export default defineConfig({
  test: {
    maxWorkers: '100%',
    projects: [
      { test: { ...shared, name: 'quick', include: ['test/**/*.test.ts'], exclude: ['test/real/**'] } },
      { test: { ...shared, ...postgres, name: 'real', include: ['test/real/**/*.test.ts'], testTimeout: 300_000 } },
      {
        test: {
          ...shared,
          ...postgres,
          name: 'postgres',
          include: ['test/flows/*.test.ts'],
          provide: { flowsOnPostgres: true },
        },
      },
    ],
  },
});
