import { retainedIdOf } from '../../protocol/retained.ts';
import { assignmentOf, type Job } from '../rules/job.ts';
import { leaveQueue } from '../rules/queue.ts';
import { expire } from '../rules/verdicts.ts';
import { admitJobs } from './capacity.ts';
import type { Context } from './context.ts';
import { paceGroups } from './groups.ts';
import { failedLately, forEachJob, guard } from './guard.ts';
import { finalAtMs } from './job-table.ts';
import { sweepMembers } from './members.ts';
import { dispatchPools } from './pools.ts';
import { sweepReservations } from './reservations.ts';
import { take } from './take.ts';

/** Past this many, final jobs leave memory before their retention period is over. */
const MAX_FINAL_IN_MEMORY = 10_000;

export function sweepClocks(context: Context): void {
  forEachJob(context, 'clock', context.jobs.due(context.now.meshMs), context.now, (job) =>
    take(context, expire(job, context.screens.get(job.id), context.now)),
  );
}

/** A record that one sweep fails on must not stop the others. */
export function sweepSafely(context: Context, sweep: (context: Context) => void): void {
  if (!failedLately(context, `${sweep.name} undefined`))
    guard(context, { input: sweep.name }, context.now, () => sweep(context));
}

/** Lets the jobs through that no longer need to wait for paths or an agent. */
export function openGates(context: Context): void {
  for (const sweep of [sweepMembers, sweepReservations, paceGroups, dispatchPools, admitJobs])
    sweepSafely(context, sweep);
}

export function letGo(context: Context, job: Job): Job {
  for (const credential of job.credentials) context.credentials.delete(credential);
  const owners = assignmentOf(job)?.owned ? [job] : [];
  forEachJob(context, 'clean-up', owners, context.now, () =>
    take(context, leaveQueue(job, context.now)),
  );
  return context.jobs.get(job.id) ?? job;
}

export function archiveOldJobs(context: Context): void {
  const { jobs } = context;
  for (let job = jobs.oldestFinal(); job; job = jobs.oldestFinal()) {
    const isOld = context.now.wallMs - (finalAtMs(job) ?? 0) >= context.settings.policy.retentionMs;
    // A job that ended in this very pass has yet to be published.
    if (jobs.isChanged(job.id) || (!isOld && jobs.finalCount <= MAX_FINAL_IN_MEMORY)) return;
    jobs.archive(letGo(context, job));
  }
}

export function sweepRetained({ retained, now }: Context): void {
  for (const { topic, expiresAtMs = Infinity } of retained.all())
    if (expiresAtMs < now.wallMs) retained.delete(retainedIdOf(topic));
}
