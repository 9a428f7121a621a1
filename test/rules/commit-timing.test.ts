import { expect, test } from 'vitest';
import { CommitTiming } from '../../registry/engine/commit-timing.ts';

const report = (event: string, more = {}): any => ({
  type: 'report',
  report: { event, id: 'r', ...more },
});
const flood = Array.from({ length: 16 }, () => report('progress'));

test.for([
  [0, 70],
  [400, 200],
  [9000, 500],
])('under load, after a commit of %i jobs, news waits %i ms for the next', ([jobs, waitMs]) => {
  const timing = new CommitTiming();
  timing.committed(jobs);
  expect(timing.gathers(flood.slice(1), 0)).toBe(false);
  expect(timing.gathers(flood, 1000)).toBe(true);
  expect([timing.gathers([report('started')], 995 + waitMs), timing.restMs]).toEqual([true, 5]);
  expect(timing.gathers(flood, 1000 + waitMs)).toBe(false);
  timing.committed(1);
  expect(timing.gathers([report('progress')], 1001 + waitMs)).toBe(false);
});

test('news waits no longer once the load is over', () => {
  const timing = new CommitTiming();
  expect([timing.gathers(flood, 0), timing.gathers([], 19), timing.gathers([], 20)]).toEqual([
    true,
    true,
    false,
  ]);
});

test.for([
  report('completed'),
  report('error'),
  report('permission_required'),
  report('progress', { hook: 'turn_ended' }),
  { type: 'command' },
  { type: 'observations' },
])('%j never waits', (entry: any) => {
  expect(new CommitTiming().gathers([...flood, entry], 0)).toBe(false);
});

test('a rest is long only when nothing has changed and nothing is due', () => {
  const restAfter = (changedJobs: number, nextDueInMs: number) => {
    const timing = new CommitTiming();
    timing.committed(changedJobs);
    timing.rest(nextDueInMs);
    return timing.restMs;
  };
  const rests = [restAfter(0, Infinity), restAfter(0, 300), restAfter(0, -5), restAfter(1, 9000)];
  expect(rests).toEqual([500, 300, 100, 100]);
});

test('commands and results skip the journal, and what bridges say or a flood does not', () => {
  const batches: any[] = [[{ type: 'command' }], flood.map(() => report('completed'))];
  batches.push([{ type: 'liveness' }], flood, []);
  const taken = batches.map((entries) => new CommitTiming().takesAtOnce(entries));
  expect(taken).toEqual([true, true, false, false, false]);
});
