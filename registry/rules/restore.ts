import { isOpen } from '../../protocol/statuses.ts';
import { pronounce } from './expiry.ts';
import { isUnderway, type Job, type Now } from './job.ts';
import { change, type Step } from './step.ts';

const MIN_LEAP = 1_000_000;

/**
 * How far every counter leaps at a restore, to pass what clients saw after the backup. It grows
 * with the backup's age, so that a second restore of one file also passes the first.
 */
export function leapOf(exportedAtMs: number, now: Now): number {
  return MIN_LEAP + Math.max(0, Math.round(now.wallMs - exportedAtMs));
}

function awaitsTyping(job: Job): boolean {
  const { status, target, role } = job.state;
  const hasPane = target !== null || role !== null;
  return isOpen(status) && hasPane && !isUnderway(job) && job.stage !== 'looping';
}

/** D1: whatever was still to be typed at the backup may have been since, so none of it is. */
export function restore(job: Job, exportedAtMs: number, now: Now): Step {
  const leap = leapOf(exportedAtMs, now);
  const at = new Date(exportedAtMs).toISOString();
  const leapt: Job = {
    ...job,
    state: { ...job.state, revision: job.steps + leap },
    steps: job.steps + leap,
    skippedSteps: job.skippedSteps + leap,
    orderRevision: job.orderRevision + leap,
    typings: job.typings + leap,
  };
  return change(leapt, now, (draft) => {
    draft.job.typing = null;
    draft.job.owes = { fresh: false, nudge: false, interrupt: false };
    if (awaitsTyping(job)) {
      const why = `Restored from a backup of ${at}, and the prompt may have been typed since. If it was not, run "jobwire retry ${job.state.job_id}".`;
      pronounce(draft, 'undelivered', 'unconfirmed', why);
      draft.job.state.detail = why;
    } else if (!job.state.final) {
      draft.note = { kind: 'decision', note: `restored from a backup of ${at}` };
    }
  });
}
