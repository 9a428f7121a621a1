import type { Liveness } from '../../protocol/bridge.ts';
import { assign, setPoolEmpty } from '../rules/gates.ts';
import { assignmentOf, type Job, paneOf } from '../rules/job.ts';
import { isWorthLeaving, leaveLimitedAgent } from '../rules/usage-limits.ts';
import { suitsWorker } from '../rules/workers.ts';
import type { Context } from './context.ts';
import { forEachJob } from './guard.ts';
import { livePaneOf, presenceNow, type StoredMember } from './members.ts';
import { take } from './take.ts';
import { giveToWorker } from './workers.ts';

/** An agent that can be given a job: in its pane, or without one as a worker. */
type Taker = { readonly member: StoredMember; readonly pane?: Liveness };

interface Pool {
  /** The one that has waited longest first. */
  free: Taker[];
  readonly hasPanes: boolean;
  readonly hasWorkers: boolean;
}

function isFree(context: Context, { member, pane }: Taker): boolean {
  if (!pane) return context.isInTouch && !context.members.get(member.name)?.worker?.job;
  const isDone = context.jobs
    .queueOf(pane.pane)
    .every((job) => job.phase === 'provisional' && assignmentOf(job)?.free);
  return pane.ready && isDone && context.holds.get(pane.pane) === undefined;
}

function poolOf(context: Context, role: string | undefined): Pool {
  const members = context.members
    .all()
    .filter((member) => member.role === role)
    .sort((a, b) => a.assignedAtMs - b.assignedAtMs);
  const free = members.flatMap((member): Taker[] => {
    const pane = livePaneOf(context, member);
    return pane || member.worker?.link === 'online' ? [{ member, pane }] : [];
  });
  const hasPanes = members.some(
    ({ name, target }) => target !== null && presenceNow(context, name) !== 'evicted',
  );
  return { free, hasPanes, hasWorkers: free.some(({ pane }) => !pane) };
}

function nextFor(context: Context, job: Job, pool: Pool): Taker | undefined {
  // Each time anew, because two names may stand for one pane.
  pool.free = pool.free.filter((taker) => isFree(context, taker));
  return pool.free.find(({ pane }) => pane || suitsWorker(job));
}

/** A job leaves an agent that is at a usage limit only for a colleague who is free now. */
function relieveLimited(context: Context): void {
  const limited = context.jobs
    .atUsageLimit()
    .filter((job) => job.options.role && isWorthLeaving(job, context.now));
  forEachJob(context, 'usage limit', limited, context.now, (job) => {
    const next = nextFor(context, job, poolOf(context, job.options.role));
    if (next) give(context, take(context, leaveLimitedAgent(job, context.now)), next);
  });
}

function give(context: Context, job: Job, { member, pane }: Taker): void {
  if (!pane) {
    giveToWorker(context, job, member);
    return;
  }
  context.members.put({ ...member, assignedAtMs: context.now.meshMs });
  take(context, assign(job, member.name, pane, context.now));
}

/** Gives each waiting job, in order, to a ready agent of its role. */
export function dispatchPools(context: Context): void {
  relieveLimited(context);
  const pools = new Map<string | undefined, Pool>();
  forEachJob(context, 'pool', context.jobs.at('pool'), context.now, (job) => {
    const { role } = job.options;
    const pool = pools.get(role) ?? poolOf(context, role);
    pools.set(role, pool);
    const next = nextFor(context, job, pool);
    const isEmpty = !pool.hasPanes && !(pool.hasWorkers && suitsWorker(job));
    if (next) give(context, job, next);
    else if (isEmpty !== paneOf(job)?.poolEmpty)
      take(context, setPoolEmpty(job, isEmpty, context.now));
  });
}
