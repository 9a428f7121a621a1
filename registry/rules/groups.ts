import type { Cause } from '../../protocol/causes.ts';
import { type Group, type GroupLimits, MAX_FAILED_STARTS } from '../../protocol/groups.ts';
import { sumUsage } from '../../protocol/usage.ts';
import { decide, type Step } from './decide.ts';
import { leaveGates } from './gates.ts';
import { type Job, type Now, timestampOf } from './job.ts';
import { isFinishing, isOpen } from './phases.ts';

/** S5: a job counts toward `--parallel` from its turn until its agent has gone, or it is given up on a guess. */
export function hasTurn(job: Job): boolean {
  if (!job.options.paced || job.phase === 'provisional') return false;
  const isAtGate = job.phase === 'after' || job.phase === 'reserving' || job.phase === 'paced';
  return job.launches.live !== null ? !isAtGate : isOpen(job) && !isAtGate && !isFinishing(job);
}

/** N4: why the group starts nothing more, if that is so. */
export function haltOf(
  { name: group, spent_usd, budget_usd, stop_at_ms, failed_starts }: Group,
  now: Now,
): Cause | null {
  if (failed_starts >= MAX_FAILED_STARTS)
    return { kind: 'failed_starts', group, count: failed_starts };
  if (budget_usd !== undefined && spent_usd >= budget_usd)
    return { kind: 'over_budget', group, spent_usd, budget_usd };
  if (stop_at_ms !== undefined && now.wallMs >= stop_at_ms)
    return { kind: 'past_stop', group, stop_at: timestampOf({ wallMs: stop_at_ms }) };
  return null;
}

export function resumed(group: Group, given: GroupLimits, now: Now): Group {
  const { budget_usd, stop_at_ms, spent_usd } = group;
  const left = {
    budget_usd: budget_usd !== undefined && spent_usd < budget_usd ? budget_usd : undefined,
    stop_at_ms: stop_at_ms !== undefined && now.wallMs < stop_at_ms ? stop_at_ms : undefined,
  };
  return { ...group, ...left, ...given, failed_starts: 0 };
}

function costOf(job: Job | undefined): number {
  return sumUsage(job?.usage ?? [])?.cost_usd ?? 0;
}

/** The group as one change of its job leaves it. A halt for failed starts stands until a person lifts it. */
export function counted(group: Group, before: Job | undefined, job: Job): Group {
  const spent = before?.usage === job.usage ? 0 : costOf(job) - costOf(before);
  const hasMoved = before?.phase !== job.phase && group.failed_starts < MAX_FAILED_STARTS;
  const couldNotBegin = hasMoved && job.outcome?.reason === 'cannot_run';
  const hasWorked =
    hasMoved && (isFinishing(job) || (!isOpen(job) && job.attempt.startedAt !== null));
  const failed_starts = couldNotBegin
    ? group.failed_starts + 1
    : hasWorked
      ? 0
      : group.failed_starts;
  return spent === 0 && failed_starts === group.failed_starts
    ? group
    : { ...group, spent_usd: group.spent_usd + spent, failed_starts };
}

export function giveTurn(job: Job, now: Now): Step {
  return decide(job, now, { type: 'described', detail: null }, leaveGates);
}

export function showHalt(job: Job, halt: Cause | null, now: Now): Step {
  return decide(job, now, { type: 'described', detail: halt });
}
