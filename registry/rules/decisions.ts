import type { CommandBody } from '../../protocol/commands.ts';
import { conflict, type Decision, decide, type Events, type Step } from './decide.ts';
import { canBeClaimed, claim } from './finishing.ts';
import { assignmentOf, hasPrompt, isHeld, type Job, type Now, paneOf, startOf } from './job.ts';
import { isFinishing } from './phases.ts';
import { statusOf } from './state.ts';

// What a person decides. J4: a decision makes any job that is not final, final.

export function noted(command: string, detail?: string, by?: string): Events {
  return { type: 'noted', kind: 'decision', why: { kind: 'decided', command, detail, by } };
}

/** A person decides on what they saw. Mere progress since then does not change that. */
export function refuseStale(job: Job, revision: number | undefined): Decision | undefined {
  if (revision === undefined || (job.movedAt ?? 0) <= revision) return undefined;
  return conflict(
    `Job ${job.id} has moved on since you looked, and is ${statusOf(job).status} now. Nothing was done. Look again.`,
  );
}

function end(
  job: Job,
  command: string,
  detail: string | undefined,
  ending: Events,
  now: Now,
  by?: string,
): Decision {
  if (job.phase === 'final')
    return conflict(
      `Job ${job.id} is already ${job.outcome?.status}, and that is final. "jobwire logs ${job.id}" shows why.`,
    );
  // A bridge that is away may never say, so then a person may still resolve the job.
  if (job.code?.granted && (command === 'cancel' || job.bridge?.online))
    return conflict(
      `Job ${job.id} is being landed this moment. See how that went with "jobwire status ${job.id}".`,
    );
  return decide(job, now, [
    ending,
    detail !== undefined && { type: 'described', detail },
    { type: 'evidence_taken', kind: 'decision', why: command },
    noted(command, detail, by),
  ]);
}

export function cancel(
  job: Job,
  body: Omit<CommandBody<'cancel'>, 'job_id'>,
  now: Now,
  by?: string,
): Decision {
  const isReachable = !!assignmentOf(job)?.owned && !!job.bridge?.online && !isHeld(job);
  // A started agent is stopped instead.
  const interrupt =
    body.interrupt &&
    isReachable &&
    !startOf(job) &&
    !isFinishing(job) &&
    (hasPrompt(job) || !!paneOf(job)?.claim);
  const ending: Events = [
    { type: 'pending_changed', now: { interrupt } },
    { type: 'ended', status: 'cancelled', reason: null },
  ];
  return end(job, 'cancel', body.detail, ending, now, by);
}

export function resolve(job: Job, { status, detail }: CommandBody<'resolve'>, now: Now): Decision {
  if (status === 'error' || !job.code || job.phase === 'final')
    return end(job, 'resolve', detail, { type: 'ended', status, reason: 'resolved' }, now);
  // V4: a person's word is a claim too.
  if (canBeClaimed(job)) return end(job, 'resolve', detail, claim(job, 'resolved', false), now);
  const problem = isFinishing(job)
    ? 'is being checked or landed already'
    : 'has not begun, so it has no work to check';
  return conflict(`Job ${job.id} ${problem}. Wait for it, or cancel it.`);
}

/** A person takes the job's pane, or gives it back. */
export function setHeld(job: Job, held: boolean, now: Now): Step {
  return decide(job, now, [
    { type: 'pending_changed', now: { interrupt: false } },
    // The bridge may still be about to press a key for a job that is final.
    { type: 'pane_changed', now: { held } },
    (after) => isHeld(after) !== isHeld(job) && noted(held ? 'hold' : 'resume'),
  ]);
}
