import type { Observation } from '../../protocol/bridge.ts';
import { type Job, startOf } from '../rules/job.ts';
import {
  admit,
  endOfLimit,
  isToBeReplaced,
  type LimitEnds,
  leaveLimitedAgent,
} from '../rules/usage-limits.ts';
import type { Context } from './context.ts';
import { forEachJob } from './guard.ts';
import { take } from './take.ts';

// S4: which agent is started for a job, given what other jobs have found out about usage limits.

function limitEndsFor({ limits }: Context, { bridge }: Job): LimitEnds {
  return (agent) => limits.get(`${bridge?.name}/${agent}`)?.endsAtMs ?? 0;
}

/** `before` and `after` are the job on either side of the observation. */
export function noteLimit(context: Context, before: Job, after: Job, seen: Observation): void {
  const { live, agent } = before.launches;
  const { usageLimit } = after.attempt;
  const hasExited = seen.kind === 'exited' && seen.how === 'usage_limit' && !after.launches.live;
  const isOnScreen = usageLimit && !usageLimit.answered && usageLimit !== before.attempt.usageLimit;
  if (!live || !(hasExited || isOnScreen)) return;
  const resetAtMs = hasExited ? seen.reset_at_ms : usageLimit?.resetAtMs;
  const endsAtMs = endOfLimit(before, resetAtMs, context.now);
  context.limits.put({ id: `${before.bridge?.name}/${agent}`, endsAtMs });
}

export function admitJobs(context: Context): void {
  const { jobs, limits, now } = context;
  for (const { id, endsAtMs } of limits.all()) if (endsAtMs < now.wallMs) limits.delete(id);
  forEachJob(context, 'usage limit', jobs.atUsageLimit().filter(startOf), now, (job) => {
    if (isToBeReplaced(job, limitEndsFor(context, job), now))
      take(context, leaveLimitedAgent(job, now));
  });
  forEachJob(context, 'start', jobs.at('capacity'), now, (job) => {
    const step = admit(job, limitEndsFor(context, job), now);
    if (step) take(context, step);
  });
}
