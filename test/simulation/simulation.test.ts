import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bundle } from './bundle.mjs';
import { PLANTS } from './plants.mjs';

function simulate(...flags: string[]): Promise<{ status: unknown; stdout: string }> {
  const script = join(import.meta.dirname, 'simulate.mjs');
  return new Promise((resolve, reject) =>
    execFile(process.execPath, [script, ...flags], (error, stdout, stderr) =>
      stdout ? resolve({ status: error?.code ?? 0, stdout }) : reject(new Error(stderr)),
    ),
  );
}

async function summaryOf(...flags: string[]) {
  return JSON.parse((await simulate('--json', ...flags)).stdout);
}

test('500 seeds break no promise, and reach every fault and outcome', async () => {
  const { totals, failures, faults, outcomes } = await summaryOf('--seeds', '500');
  expect(failures).toEqual([]);
  expect(totals.seeds).toBe(500);
  expect(Object.entries({ ...faults, ...outcomes }).filter(([, times]) => times === 0)).toEqual([]);
}, 480_000);

test('a seed runs the same, whichever ran before it', async () => {
  const inOrder = await summaryOf('--seeds', '6');
  expect(await summaryOf('--seeds', '6', '--jobs', '2')).toEqual(inOrder);
});

test.for(Object.keys(PLANTS))('the planted bug %s is caught', async (name) => {
  const { failures } = await summaryOf('--plant', name);
  expect(failures.map(({ checker }) => checker)).toContain(PLANTS[name].checker);
});

test('a failure names the command that replays it, with the same trace each time', async () => {
  const { status, stdout } = await simulate('--plant', 'publish-before-commit');
  const [, message, flags] = /breaks revisions-rise: (.*)\n +npm run simulate -- (.*)/.exec(stdout);
  const replay = await simulate(...flags.split(' '));

  expect([status, replay.status]).toEqual([1, 1]);
  expect(replay.stdout).toContain(`VIOLATION of revisions-rise: ${message}`);
  expect(await simulate(...flags.split(' '))).toEqual(replay);
});

test('a planted bug whose text is gone stops the build', async () => {
  const plant = { ...PLANTS['ignore-marker'], find: 'no such text' };
  await expect(bundle(plant)).rejects.toThrow(/0 times, not once/);
});
