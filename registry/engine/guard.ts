import type { Job, Now } from '../rules/job.ts';
import type { Context } from './context.ts';
import { followUpAll } from './follow-ups.ts';

/** A fault that repeats is told of, and tried again by a sweep, this often. */
const REPEAT_MS = 60_000;

export function failedLately({ failures, now }: Context, key: string): boolean {
  for (const [old, atMs] of failures)
    if (Math.abs(now.wallMs - atMs) >= REPEAT_MS) failures.delete(old);
  return failures.has(key);
}

/**
 * Does the work and all that follows from it for other jobs, or, if a rule throws, none of it.
 * Failing the pass instead would meet the same input again, and stop every other job for good.
 */
export function guard(
  context: Context,
  { input, jobId }: { input: string; jobId?: string },
  _now: Now,
  work: () => void,
): boolean {
  try {
    context.undo.allOrNothing(() => {
      work();
      followUpAll(context);
    });
    return true;
  } catch (error) {
    context.settings.log.error({ err: error, input, job_id: jobId }, 'a rule failed');
    const key = `${input} ${jobId}`;
    if (failedLately(context, key)) return false;
    context.failures.set(key, context.now.wallMs);
    const why = { kind: 'rule_failed', input } as const;
    context.batch.alert('rule_failed', why, context.now, context.jobs.get(jobId ?? ''));
    return false;
  }
}

/** Each job as it stands when its turn comes, since the work on one may move another. */
export function forEachJob(
  context: Context,
  input: string,
  jobs: readonly Job[],
  _now: Now,
  work: (job: Job) => void,
): void {
  for (const { id: jobId } of jobs) {
    const job = context.jobs.get(jobId);
    if (job && !failedLately(context, `${input} ${jobId}`))
      guard(context, { input, jobId }, context.now, () => work(job));
  }
}
