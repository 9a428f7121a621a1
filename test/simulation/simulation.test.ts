import { expect, test } from 'vitest';
import { summaryOf } from './command.ts';

test('150 seeds break no promise', async () => {
  const { totals, failures } = await summaryOf('--seeds', '150');
  expect([totals.seeds, failures]).toEqual([150, []]);
}, 480_000);

test.runIf(process.env.LONG)(
  '1,500 more reach every fault, outcome and move',
  async () => {
    const { failures, faults, outcomes } = await summaryOf('--from', '151', '--seeds', '1500');
    expect(failures).toEqual([]);
    expect(Object.entries({ ...faults, ...outcomes }).filter(([, times]) => times === 0)).toEqual(
      [],
    );
  },
  1_200_000,
);

test('a seed runs the same, whichever ran before it', async () => {
  const inOrder = await summaryOf('--seeds', '6');
  expect(await summaryOf('--seeds', '6', '--jobs', '2')).toEqual(inOrder);
});
