import type { Order } from '../../protocol/bridge.ts';
import { isOpen } from '../../protocol/statuses.ts';
import { splitTarget } from '../../protocol/targets.ts';
import { type Job, seeksPane } from './job.ts';

const MAX_PACE_MS = 5000;

/** A job gets only one "continue", clocks disagree by a little, and banners drop the seconds. */
function safelyAfter(resetAtMs: number): number {
  return resetAtMs + (resetAtMs % 60_000 === 0 ? 60_000 : 2000);
}

function taskOf(job: Job): Order['task'] {
  if (seeksPane(job)) return 'locate';
  return job.seat?.holds ? 'watch' : 'collect';
}

/** What the job's bridge is to do for it, or null if no bridge has a part in it. */
export function orderOf(job: Job): Order | null {
  if (job.bridge === null) return null;
  const { state, limits, usageLimit } = job;
  const resetAtMs = usageLimit && !usageLimit.answered ? usageLimit.resetAtMs : null;
  const confirmable = job.stage === 'typed' && !state.final && !job.typed?.doubtful;
  return {
    job_id: state.job_id,
    revision: job.orderRevision,
    rank: job.rank,
    attempt: state.attempt,
    status: state.status,
    final: state.final,
    task: taskOf(job),
    target: state.target === null ? null : splitTarget(state.target).local,
    agent: job.namedAgent,
    pane: job.seat?.pane ?? null,
    workdir: state.workdir,
    needs_credential:
      !job.hasCredential &&
      state.workdir !== null &&
      isOpen(state.status) &&
      (job.seat?.holds ?? job.stage === 'handed'),
    approvals: state.approvals,
    fresh: job.owes.fresh,
    held: job.seat?.held ?? false,
    typing: job.typing,
    unconfirmed: confirmable ? (job.typed?.typing ?? null) : null,
    limit_ends_ms: resetAtMs === null ? null : safelyAfter(resetAtMs),
    probe: job.probe !== 'none',
    pace_ms: Math.min(MAX_PACE_MS, limits.idle_timeout_ms / 10, limits.stall_timeout_ms / 10),
  };
}
