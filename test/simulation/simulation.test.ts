import { expect, test } from 'vitest';
import { summaryOf } from './command.ts';

test('500 seeds break no promise, and reach every fault, outcome and move', async () => {
  const { totals, failures, faults, outcomes } = await summaryOf('--seeds', '500');
  expect(failures).toEqual([]);
  expect(totals.seeds).toBe(500);
  expect(Object.entries({ ...faults, ...outcomes }).filter(([, times]) => times === 0)).toEqual([]);
}, 480_000);

test('a seed runs the same, whichever ran before it', async () => {
  const inOrder = await summaryOf('--seeds', '6');
  expect(await summaryOf('--seeds', '6', '--jobs', '2')).toEqual(inOrder);
});
