import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    testTimeout: 120_000,
    hookTimeout: 60_000,
    // The process tests mostly wait for the mesh's clocks, so a few share a core.
    maxWorkers: Math.min(4, availableParallelism()),
    maxConcurrency: 3,
  },
});
