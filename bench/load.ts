import { setTimeout as sleep } from 'node:timers/promises';
import type { JobState, Mesh, ReportEvent } from '../index.ts';

const FLOOD_MS = 2000;

/** Keeps `width` pieces of work going while `more` holds, and gives how many were done. */
export async function inParallel(
  width: number,
  more: (begun: number) => boolean,
  work: (number: number, lane: number) => Promise<unknown>,
): Promise<number> {
  let begun = 0;
  const run = async (_: unknown, lane: number): Promise<void> => {
    while (more(begun)) await work(begun++, lane);
  };
  await Promise.all(Array.from({ length: width }, run));
  return begun;
}

/** Work per second. The clock stops only when `settled` has seen all of it through. */
export async function flood(
  width: number,
  work: (number: number, lane: number) => Promise<unknown>,
  settled?: (count: number) => Promise<unknown>,
): Promise<number> {
  const startMs = performance.now();
  const count = await inParallel(width, () => performance.now() - startMs < FLOOD_MS, work);
  await settled?.(count);
  return (count * 1000) / (performance.now() - startMs);
}

/** Starts work on a schedule, whether or not the earlier work is done. */
export async function paced<Result>(
  perSecond: number,
  count: number,
  work: (number: number) => Promise<Result>,
): Promise<Result[]> {
  const startMs = performance.now();
  const results: Promise<Result>[] = [];
  for (let number = 0; number < count; number++) {
    await sleep(startMs + (number * 1000) / perSecond - performance.now());
    results.push(work(number));
  }
  return Promise.all(results);
}

/** A job that has neither pane nor spool. */
export async function openJob(mesh: Mesh): Promise<string> {
  return (await mesh.submit({ prompt: 'Review the last commit', workdir: null })).job_id;
}

export function report(
  agent: Mesh,
  jobId: string,
  event: ReportEvent,
  detail?: string,
): Promise<unknown> {
  return agent.emit({ jobId, event, detail, workdir: null });
}

/** Submit, start, three progress reports and the result, each awaited, with a waiter looking on. */
export async function wholeJob(submitter: Mesh, agent: Mesh): Promise<void> {
  const jobId = await openJob(submitter);
  const waiting: Promise<JobState> = submitter.wait(jobId);
  await report(agent, jobId, 'started');
  for (const step of [1, 2, 3]) await report(agent, jobId, 'progress', `step ${step}`);
  await report(agent, jobId, 'completed', 'done');
  const { status } = await waiting;
  if (status !== 'completed') throw new Error(`${jobId} ended as ${status}`);
}
