import { expect, test } from 'vitest';
import { groupByJob } from '../../registry/engine/commit.ts';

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
