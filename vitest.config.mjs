import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

// The process tests mostly wait for the mesh's clocks, so a few share a core.
const maxWorkers = Math.min(8, 2 * availableParallelism() + 1);
const common = {
  testTimeout: 120_000,
  hookTimeout: 60_000,
  maxConcurrency: 3,
  // A worker of its own costs each file a second of imports. So a test undoes what it changes.
  isolate: false,
};
/** These replace modules, which only works in a worker that has not loaded them yet. */
const MOCKING = ['test/fuzz/files.test.ts'];

export default defineConfig({
  test: {
    globalSetup: 'test/support/global-setup.ts',
    maxWorkers,
    projects: [
      { test: { ...common, name: 'jobwire', include: ['test/**/*.test.ts'], exclude: MOCKING } },
      { test: { ...common, name: 'isolated', include: MOCKING, isolate: true } },
      {
        test: {
          ...common,
          // Projects run in the order of their names, and this one mostly waits.
          name: 'incidents-on-mosquitto',
          include: ['test/incidents/*.test.ts'],
          env: { JOBWIRE_TEST_BROKER: 'mosquitto' },
        },
      },
    ],
  },
});
