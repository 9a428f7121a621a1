import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { queryObjects } from 'node:v8';
import { expect, test } from 'vitest';
import { bundle } from './bundle.mjs';
import { SCRIPT, summaryOf } from './command.ts';
import { load, runSeeds } from './seeds.mjs';

/** Starts a million seeds, and presses Ctrl-C as soon as they have begun. */
function stopped(...flags: string[]) {
  const run = promisify(execFile)(process.execPath, [SCRIPT, '--seeds', '1000000', ...flags]);
  run.child.stderr.once('data', () => run.child.kill('SIGINT'));
  return run.catch((error) => error);
}

test('--feature runs just the seeds that have it', async () => {
  const [all, some] = await Promise.all([
    summaryOf('--seeds', '12'),
    summaryOf('--seeds', '12', '--feature', 'run', '--jobs', '2'),
  ]);
  const wanted = all.outcomes['with run'];
  expect(wanted).toBeGreaterThan(0);
  expect([some.totals.seeds, some.outcomes['with run']]).toEqual([wanted, wanted]);
});

test('a long run keeps only its last seed in memory', async () => {
  const simulation = load(await bundle());
  const crashes = { from: 1, to: 100, faults: ['crash'] };
  for await (const { violations } of runSeeds(simulation, crashes)) expect(violations.size).toBe(0);
  expect(queryObjects(simulation.Supervisor)).toBeLessThanOrEqual(1);
});

test('a run that is stopped sums up the seeds it ran, and says where to carry on', async () => {
  const { code, stdout, stderr } = await stopped('--json', '--from', '11', '--jobs', '2');

  expect(code).toBe(1);
  const summary = JSON.parse(stdout);
  const ran = summary.totals.seeds;
  expect(stderr).toContain(`Carry on with --from ${11 + ran} --seeds ${1_000_000 - ran}.`);
  expect(await summaryOf('--from', '11', '--seeds', String(ran))).toEqual(summary);
});

test('the flags to carry on with keep the feature', async () => {
  const { stderr } = await stopped('--feature', 'run');
  expect(stderr).toMatch(/Carry on with --from \d+ --seeds \d+ --feature run\./);
});
