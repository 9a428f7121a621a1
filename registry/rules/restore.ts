import { decide, type Step } from './decide.ts';
import { type Job, type Now, timestampOf } from './job.ts';
import { isUndelivered } from './phases.ts';
import { verdict } from './verdicts.ts';

const MIN_LEAP = 1_000_000;

/**
 * How far every counter leaps at a restore, to pass what clients saw after the backup. It grows
 * with the backup's age, so that a second restore of one file also passes the first.
 */
export function leapOf(exportedAtMs: number, now: Now): number {
  return MIN_LEAP + Math.max(0, Math.round(now.wallMs - exportedAtMs));
}

/** D1: whatever was still to be typed at the backup may have been since, so none of it is. */
export function restore(job: Job, exportedAtMs: number, now: Now): Step {
  const backup_at = timestampOf({ wallMs: exportedAtMs });
  const why = { kind: 'maybe_typed', backup_at, job_id: job.id } as const;
  const restored = { kind: 'restored', backup_at } as const;
  const isForAgent = (job.options.target ?? job.options.role ?? job.options.start) !== undefined;
  return decide(job, now, [
    { type: 'restored', leap: leapOf(exportedAtMs, now) },
    { type: 'pending_changed', now: { fresh: false, nudge: false, interrupt: false } },
    isForAgent && isUndelivered(job)
      ? [verdict('undelivered', 'unconfirmed', why), { type: 'described', detail: why }]
      : job.phase !== 'final' && { type: 'noted', kind: 'decision', why: restored },
  ]);
}
