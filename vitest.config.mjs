import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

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
/** Each keeps the machine busy for minutes, so they run only under `npm run kills` and `npm run night`. */
const LONG = process.env.LONG ? [] : ['test/*/kills.test.ts', 'test/plans/night.test.ts'];

/** Vitest starts the largest files first. These are small and slow, and would run alone at the end. */
const SLOW = /(simulation|tarball|docs|storm|partition|keyboard|interrupt|life-cycle)\.test\.ts$/;

class SlowFirst extends BaseSequencer {
  async sort(files) {
    const sorted = await super.sort(files);
    const isSlow = ({ moduleId }) => SLOW.test(moduleId);
    return [...sorted.filter(isSlow), ...sorted.filter((file) => !isSlow(file))];
  }
}

export default defineConfig({
  test: {
    globalSetup: 'test/support/global-setup.ts',
    maxWorkers,
    sequence: { sequencer: SlowFirst },
    projects: [
      {
        test: {
          ...common,
          name: 'jobwire',
          include: ['test/**/*.test.ts'],
          exclude: [...MOCKING, ...LONG],
        },
      },
      { test: { ...common, name: 'isolated', include: MOCKING, isolate: true } },
      {
        test: {
          ...common,
          // Projects run in the order of their names, and this one mostly waits.
          name: 'incidents-on-mosquitto',
          // The other incidents are between a bridge and its panes, whichever broker there is.
          include: ['test/incidents/{crashes,liveness,verdicts}.test.ts'],
          env: { JOBWIRE_TEST_BROKER: 'mosquitto' },
        },
      },
    ],
  },
});
