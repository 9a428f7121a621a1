import { wasSkipped } from '../rules/attempts.ts';
import { outputBlob } from '../rules/blobs.ts';
import type { Decision, Step } from '../rules/decide.ts';
import { decide } from '../rules/decide.ts';
import { cancel } from '../rules/decisions.ts';
import { addDependent, followPredecessor, hasFailed } from '../rules/gates.ts';
import type { Job } from '../rules/job.ts';
import { beginLoop, followLeg, type LoopStep } from '../rules/loop.ts';
import type { Context } from './context.ts';
import { releaseAll } from './reservations.ts';
import { createJob, retryJob } from './submit.ts';
import { take } from './take.ts';

function takeUnlessRefused(context: Context, decision: Decision): void {
  if ('job' in decision) take(context, decision);
}

function takeLoopStep(context: Context, { step, next }: LoopStep): void {
  const loop = take(context, step);
  if (!next) return;
  const leg = createJob(context, next);
  const taken =
    'job' in leg
      ? leg
      : cancel(loop, { detail: leg.refusal.message, interrupt: false }, context.now);
  takeUnlessRefused(context, taken);
}

function watchPredecessors(context: Context, job: Job): void {
  for (const before of context.jobs.getAll(job.awaiting)) {
    // One that has failed may yet be retried (J17).
    if (before.outcome?.status !== 'completed' && !before.dependents.includes(job.id))
      take(context, addDependent(before, job.id, context.now));
    if (before.phase === 'final')
      take(context, followPredecessor(context.jobs.get(job.id) ?? job, before, context.now));
  }
}

/** J17 */
function bringBackDependents(context: Context, job: Job): void {
  for (const next of context.jobs.getAll(job.dependents).filter(wasSkipped)) {
    const awaited = context.jobs.getAll(next.awaiting);
    if (awaited.length === next.awaiting.length && !awaited.some(hasFailed))
      takeUnlessRefused(context, retryJob(context, next, { predecessor: job.id }));
  }
}

function wrapUp(context: Context, job: Job): void {
  if (job.options.reserve.length > 0) releaseAll(context, { owner: null, job_id: job.id });
  for (const id of job.dependents) {
    const next = context.jobs.get(id);
    if (next?.phase === 'after') take(context, followPredecessor(next, job, context.now));
  }
  const leg = job.work.kind === 'loop' && context.jobs.get(job.work.leg ?? '');
  const detail = `Its loop ${job.id} has ended.`;
  if (leg) takeUnlessRefused(context, cancel(leg, { detail, interrupt: true }, context.now));
}

function followUp(context: Context, step: Step): void {
  const job = context.jobs.get(step.job.id);
  if (!job) return;
  const { phase, work } = job;
  if (phase === 'final') wrapUp(context, job);
  else if (phase === 'after') watchPredecessors(context, job);
  else if (phase === 'working' && work.kind === 'loop' && work.round === 0)
    takeLoopStep(context, beginLoop(job, work, context.now));
  if (step.job.evidence.kind === 'retry') bringBackDependents(context, job);
  const loop = context.jobs.get(job.origin.parent ?? '');
  const answer = step.blobs[outputBlob(job.attempt.number)];
  if (loop) takeLoopStep(context, followLeg(loop, step.job, answer, context.now));
}

/**
 * What one job's move means for others: paths freed, successors begun, loops moved on. It all
 * goes into the commit that holds the move, so no crash can come between the two.
 */
export function followUpAll(context: Context): void {
  const { moves } = context.batch;
  // The list grows as it is read.
  for (const step of moves) followUp(context, step);
  moves.length = 0;
}

/** Its stand-in does not know what it held, or who waits for it. */
export function followDamage(context: Context, job: Job): void {
  releaseAll(context, { owner: null, job_id: job.id });
  for (const { request_id, job_id } of context.approvals.all())
    if (job_id === job.id) context.approvals.delete(request_id);
  for (const other of context.jobs.live()) {
    if (other.phase === 'after' && other.awaiting.includes(job.id))
      take(context, followPredecessor(other, job, context.now));
    else if (other.work.kind === 'loop')
      takeLoopStep(context, followLeg(other, job, null, context.now));
  }
  // It may have been at the head of any queue.
  for (const { id } of context.jobs.live().filter(({ phase }) => phase === 'queued'))
    take(context, decide(context.jobs.get(id) as Job, context.now));
}
