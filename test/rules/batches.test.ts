import { expect, test } from 'vitest';
import { DEFAULT_LIMITS } from '../../protocol/limits.ts';
import { groupByJob } from '../../registry/engine/commit.ts';
import { Pacer } from '../../registry/engine/pacer.ts';
import { adopt } from '../../registry/rules/create.ts';
import { applyReport } from '../../registry/rules/reports.ts';

const NOW = { meshMs: 0, wallMs: 0 };
const told = (job, event) => applyReport(job, { event }, false, NOW).job;
const changesOf = (jobs, event) => jobs.map((before) => ({ before, after: told(before, event) }));
const aftersOf = (changes) => changes.map(({ after }) => after);
const running = (count) =>
  Array.from({ length: count }, (_, at) =>
    told(adopt(`j${at}`, at, DEFAULT_LIMITS, NOW), 'started'),
  );

test('under load news waits and is merged, while a result goes out at once', () => {
  const pacer = new Pacer();
  const jobs = running(20);
  const first = changesOf(jobs, 'progress');
  const [ended] = changesOf([first[0].after], 'completed');
  const second = changesOf(aftersOf(first).slice(1), 'progress');

  expect(pacer.pace(first, 10)).toEqual([]);
  expect(pacer.pace([ended, ...second], 20)).toEqual([{ before: jobs[0], after: ended.after }]);
  expect(pacer.pace([], 30)).toEqual(
    second.map(({ after }, at) => ({ before: jobs[at + 1], after })),
  );
  expect(pacer.pace([], 40)).toEqual([]);
});

test('news waits neither on a quiet mesh nor for more than 100 ms', () => {
  const [few, many] = [running(3), running(20)].map((jobs) => changesOf(jobs, 'progress'));
  expect(new Pacer().pace(few, 10)).toEqual(few);
  expect(new Pacer().pace(many, 100)).toEqual(many);
});

test("a report joins its job's run, but a step that moves a job keeps its place", () => {
  const entries: any[] = ['a1', 'b1', 'a2', 'b2!', 'a3!', 'b3', 'a4'].map((name) => {
    const status = name.endsWith('!') || name === 'b3' ? 'blocked' : 'running';
    return { name, job_id: name[0], kind: 'report', status };
  });
  expect(
    groupByJob(entries)
      .map(({ name }: any) => name)
      .join(' '),
  ).toBe('a1 a2 b1 b2! b3 a3! a4');
});
