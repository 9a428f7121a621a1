import type { ObservationOf } from '../../protocol/bridge.ts';
import { safelyAfter } from '../../protocol/bridge.ts';
import { DEFAULT_LIMIT_WAIT_MS } from '../../protocol/launches.ts';
import { decide, type Events, type Step } from './decide.ts';
import { hasPrompt, isHeld, type Job, type Now, startOf } from './job.ts';
import { canGoAgain, goAgain, hasRestartsLeft } from './restarts.ts';

/** Time enough for "continue" to have been typed and answered. */
const STUCK_MS = 3 * 60_000;

/** When the usage limit of the agent with this name ends, or 0 if it has none. */
export type LimitEnds = (agent: string) => number;

function limitWaitOf(job: Job): number {
  return startOf(job)?.limit_wait_ms ?? DEFAULT_LIMIT_WAIT_MS;
}

/** An agent that names no reset is tried again after `--limit-wait`. */
export function endOfLimit(job: Job, resetAtMs: number | null | undefined, now: Now): number {
  return resetAtMs && resetAtMs > now.wallMs
    ? safelyAfter(resetAtMs)
    : now.wallMs + limitWaitOf(job);
}

/** J10: the reset time is taken once, because "in 2 hours" stays on the screen as it is. */
export function trackUsageLimit(job: Job, look: ObservationOf<'look'>, now: Now): Events {
  const known = job.attempt.usageLimit;
  // An agent that has only just been started can show a banner only from its old conversation.
  if (startOf(job) && !hasPrompt(job)) return null;
  if (look.condition !== 'usage_limit') {
    // A person who types or scrolls hides the banner without ending the limit.
    const isHidden = ['draft', 'viewer', 'obstructed'].includes(look.condition);
    return known && !isHidden && { type: 'usage_limit_changed', usageLimit: null };
  }
  const hitAgain = known?.answered && look.progress && (look.reset_at_ms ?? 0) > now.wallMs;
  const usageLimit = { resetAtMs: look.reset_at_ms, sinceMs: now.wallMs, answered: false };
  return (!known || hitAgain) && { type: 'usage_limit_changed', usageLimit };
}

/** S4: the first agent without a limit, unless the one that has begun the work is soon back. */
function chooseAgent(job: Job, limitEnds: LimitEnds, now: Now): { agent: string; fromMs: number } {
  const all = (startOf(job)?.agents ?? []).map(({ name }) => {
    return { agent: name, fromMs: Math.max(now.wallMs, limitEnds(name)) };
  });
  const last = all.find(({ agent }) => agent === job.launches.agent);
  const sinceMs = job.attempt.usageLimit?.sinceMs ?? now.wallMs;
  if (last && last.fromMs < sinceMs + limitWaitOf(job) - 1000) return last;
  return all.reduce((best, next) => (next.fromMs < best.fromMs ? next : best));
}

/** Orders the job's launch, or has it wait for the end of a limit. Null if nothing changes. */
export function admit(job: Job, limitEnds: LimitEnds, now: Now): Step | null {
  if (job.launches.live) return null;
  const { agent, fromMs } = chooseAgent(job, limitEnds, now);
  if (fromMs <= now.wallMs) return decide(job, now, { type: 'launch_ordered', agent });
  const known = job.attempt.usageLimit;
  if (known?.resetAtMs === fromMs) return null;
  const usageLimit = { resetAtMs: fromMs, sinceMs: known?.sinceMs ?? now.wallMs, answered: false };
  return decide(job, now, { type: 'usage_limit_changed', usageLimit });
}

/** The limit of the job's agent lasts over `--limit-wait`, and the job could go to another. */
export function isWorthLeaving(job: Job, now: Now): boolean {
  const { usageLimit } = job.attempt;
  if (!usageLimit || isHeld(job) || !(startOf(job) ? canGoAgain(job) : hasRestartsLeft(job)))
    return false;
  return (usageLimit.resetAtMs ?? now.wallMs) - usageLimit.sinceMs > limitWaitOf(job);
}

/** Whether a started agent is replaced: by a fallback, or by itself if its limit is over and it does not go on. */
export function isToBeReplaced(job: Job, limitEnds: LimitEnds, now: Now): boolean {
  const { usageLimit } = job.attempt;
  if (!usageLimit || isHeld(job) || !canGoAgain(job)) return false;
  const { resetAtMs, sinceMs } = usageLimit;
  const overAtMs =
    resetAtMs === null ? sinceMs + limitWaitOf(job) : Math.max(resetAtMs, sinceMs) + STUCK_MS;
  const others = startOf(job)?.agents.filter(({ name }) => name !== job.launches.agent) ?? [];
  const hasFallback = others.some(({ name }) => limitEnds(name) <= now.wallMs);
  return now.wallMs > overAtMs || (hasFallback && isWorthLeaving(job, now));
}

export function leaveLimitedAgent(job: Job, now: Now): Step {
  const why = { kind: 'limited', attempt: job.attempt.number } as const;
  return decide(job, now, [
    !startOf(job) && { type: 'repeat_used', of: 'restarts' },
    goAgain(job, 'usage_limit', why),
  ]);
}
