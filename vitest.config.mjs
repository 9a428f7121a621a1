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
/** `npm test` leaves out what would take it near ten minutes on two cores. `npm run long` has it all. */
const IS_LONG = !!process.env.LONG;
const LONG = [
  'test/*/kills.test.ts',
  'test/plans/{night,front-ends}.test.ts',
  'test/store/sentinel.test.ts',
  'test/simulation/{plants,long-runs}.test.ts',
  'test/crashes/{storm,nights}.test.ts',
  'test/install/tarball.test.ts',
  'test/worktrees/repositories.test.ts',
  'test/tmux/{keyboard,whole-or-nothing}.test.ts',
  'test/hooks/turns.test.ts',
  'test/dashboard/{reading,acting}.test.ts',
  'test/terminal/next-steps.test.ts',
  'test/worktrees/agents.test.ts',
  'test/deploy/partition.test.ts',
  'test/broker/limits.test.ts',
  'test/profiles/interrupt.test.ts',
];

/** Vitest starts the largest files first. These are small and slow, and would run alone at the end. */
const SLOW =
  /(simulation|plants|night|acting|tarball|docs|storm|partition|keyboard|interrupt|life-cycle)\.test\.ts$/;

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
          exclude: [...MOCKING, ...(IS_LONG ? [] : LONG)],
        },
      },
      { test: { ...common, name: 'isolated', include: MOCKING, isolate: true } },
      {
        test: {
          ...common,
          // Projects run in the order of their names, and this one mostly waits.
          name: 'incidents-on-mosquitto',
          // The other incidents are between a bridge and its panes, whichever broker there is.
          include: [
            IS_LONG
              ? 'test/incidents/{crashes,liveness,verdicts}.test.ts'
              : 'test/incidents/crashes.test.ts',
          ],
          env: { JOBWIRE_TEST_BROKER: 'mosquitto' },
        },
      },
    ],
  },
});
