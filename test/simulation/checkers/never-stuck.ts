import { dueAtMs } from '../../../registry/rules/clocks.ts';
import type { Job } from '../../../registry/rules/job.ts';
import { world } from '../world.ts';
import type { Checker, Fail } from './checker.ts';
import type { Stored } from './stored.ts';

/** Longer than the last freeze and a lease, after which a registry has had its turn. */
const PATIENCE_MS = 12_000;

function hasSomethingToWaitFor(job: Job, stored: Stored): boolean {
  const { phase, work, code, launches, options } = job;
  const others = [...stored.jobs.values()].filter((one) => one !== job && one.phase !== 'final');
  const paneOf = (one: Job) => (one.work.kind === 'pane' ? one.work.assignment : null);
  const pane = paneOf(job);
  if (dueAtMs(job) < Infinity || job.probe === 'asked' || pane?.held || job.attempt.usageLimit)
    return true;
  if (phase === 'after') return others.some(({ id }) => job.awaiting.includes(id));
  if (phase === 'reserving')
    return stored.of('reservation').size > 0 || others.some((one) => one.phase === phase);
  if (phase === 'paced')
    return [...stored.jobs.values()].some(
      (one) =>
        one.options.group === options.group &&
        (one.launches.live || !['paced', 'after', 'final'].includes(one.phase)),
    );
  if (phase === 'pool')
    return [...stored.of('member').values()].some(({ role }) => role === options.role);
  if (phase === 'queued')
    return [...stored.jobs.values()].some(
      (one) => one !== job && paneOf(one)?.owned && paneOf(one)?.pane === pane?.pane,
    );
  if (phase === 'capacity' || phase === 'starting') return !!launches.live;
  if (work.kind === 'loop') return others.some(({ id }) => id === work.leg);
  return !!code?.chores.length;
}

/** Every job that is not final has a clock that runs, or waits for something that exists. */
export function neverStuck(fail: Fail, stored: Stored): Checker {
  const sinceMs = new Map<string, number>();
  const look = (): void => {
    for (const [id, job] of stored.jobs) {
      if (job.phase === 'final' || hasSomethingToWaitFor(job, stored)) sinceMs.delete(id);
      else if (!sinceMs.has(id)) sinceMs.set(id, world.nowMs);
      if (world.nowMs - (sinceMs.get(id) ?? Infinity) > PATIENCE_MS)
        fail(`${id} is ${job.phase}, with no clock and nothing to wait for`);
    }
    world.later(1000, look);
  };
  world.later(world.calmAtMs, look);
  return {};
}
