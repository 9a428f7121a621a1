import type { Cause, FailureReason } from '../../protocol/causes.ts';
import { DEFAULT_FIXES } from '../../protocol/chores.ts';
import { cancelRequests, requestProtected } from './approvals.ts';
import type { Events } from './decide.ts';
import type { Code, Job, Now } from './job.ts';
import { canMove } from './phases.ts';
import { canGoAgain, goAgain } from './restarts.ts';
import { verdict } from './verdicts.ts';

// From an agent's "done" to a job's `completed`, in order: the work is saved, checked, allowed and landed.

/** V1: whether there could be work that a `completed` is about. */
export function canBeClaimed(job: Job): boolean {
  return canMove(job, 'claimed') && job.workdir !== null;
}

export function claim(job: Job, reason: string | null, late: boolean): Events {
  return [
    cancelRequests(job, 'Its agent is done.'),
    { type: 'claimed', reason, late },
    { type: 'pending_changed', now: { nudge: false } },
    !job.options.worktree && { type: 'check_wanted' },
  ];
}

export function complete({ code }: Job): Events {
  return { type: 'ended', status: 'completed', reason: null, ...code?.claim };
}

export function afterSave(job: Job, code: Code, now: Now): Events {
  const { land, check } = job.options;
  if (land && code.work?.file_count === 0)
    return verdict('error', 'no_changes', { kind: 'no_changes', branch: land });
  return check ? { type: 'check_wanted' } : afterCheck(job, code, now);
}

/** V3. A change that a person has decided on is not asked about again. */
export function afterCheck(job: Job, code: Code, now: Now): Events {
  if (!code.protected) return afterApproval(job);
  return [{ type: 'approval_wanted' }, requestProtected(job, code.protected, now)];
}

function afterApproval(job: Job): Events {
  return job.options.land ? { type: 'landing_wanted' } : complete;
}

export function followApproval(job: Job): Events {
  if (job.phase !== 'approving' || job.openRequests.length > 0) return null;
  const request = job.approvals.findLast(({ request_id }) =>
    request_id.endsWith(job.code?.protected?.digest ?? '-'),
  );
  if (request?.status === 'allowed') return afterApproval(job);
  return verdict('error', 'denied', { kind: 'not_allowed', reason: request?.reason ?? null });
}

/** V2, M4: a failure goes back to the agent, up to `--fixes` times. Nobody can tell an agent that was handed the job. */
export function sendBack(
  job: Job,
  cause: Extract<FailureReason, 'check_failed' | 'conflict'>,
  why: Cause,
): Events {
  const hasFixLeft = job.repeats.fixes < (job.options.fixes ?? DEFAULT_FIXES);
  if (!hasFixLeft || !canGoAgain(job) || job.work.kind === 'handed')
    return verdict('error', cause, why);
  return [{ type: 'repeat_used', of: 'fixes' }, goAgain(job, cause, why)];
}
