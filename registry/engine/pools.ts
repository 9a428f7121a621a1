import type { Liveness } from '../../protocol/bridge.ts';
import { assign, setPoolEmpty } from '../rules/gates.ts';
import { assignmentOf, type Job, paneOf } from '../rules/job.ts';
import { isWorthLeaving, leaveLimitedAgent } from '../rules/usage-limits.ts';
import type { Context } from './context.ts';
import { forEachJob } from './guard.ts';
import { livePaneOf, presenceNow, type StoredMember } from './members.ts';
import { take } from './take.ts';

interface Pool {
  /** The one that has waited longest first. */
  free: { member: StoredMember; pane: Liveness }[];
  readonly isEmpty: boolean;
}

function isFree(context: Context, { pane, ready }: Liveness): boolean {
  const isDone = context.jobs
    .queueOf(pane)
    .every((job) => job.phase === 'provisional' && assignmentOf(job)?.free);
  return ready && isDone && context.holds.get(pane) === undefined;
}

function poolOf(context: Context, role: string | undefined): Pool {
  const members = context.members
    .all()
    .filter((member) => member.role === role && member.target !== null)
    .sort((a, b) => a.assignedAtMs - b.assignedAtMs);
  const free = members.flatMap((member) => {
    const pane = livePaneOf(context, member);
    return pane ? { member, pane } : [];
  });
  return {
    free,
    isEmpty: members.every(({ name }) => presenceNow(context, name) === 'evicted'),
  };
}

/** A job leaves an agent that is at a usage limit only for a colleague who is free now. */
function relieveLimited(context: Context): void {
  const limited = context.jobs
    .atUsageLimit()
    .filter((job) => job.options.role && isWorthLeaving(job, context.now));
  forEachJob(context, 'usage limit', limited, context.now, (job) => {
    const next = poolOf(context, job.options.role).free.find(({ pane }) => isFree(context, pane));
    if (next) give(context, take(context, leaveLimitedAgent(job, context.now)), next);
  });
}

function give(context: Context, job: Job, { member, pane }: Pool['free'][number]): void {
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
    // Each time anew, because two names may stand for one pane.
    pool.free = pool.free.filter(({ pane }) => isFree(context, pane));
    const [next] = pool.free;
    if (next) give(context, job, next);
    else if (pool.isEmpty !== paneOf(job)?.poolEmpty)
      take(context, setPoolEmpty(job, pool.isEmpty, context.now));
  });
}
