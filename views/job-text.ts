import type { AttemptCause } from '../protocol/launches.ts';
import type { JobState } from '../protocol/state.ts';
import { isOpen, isProvisional, isVerdict } from '../protocol/statuses.ts';
import { counted } from './layout.ts';
import { oneLine } from './safe-text.ts';

const CAUSES: Record<AttemptCause, string> = {
  retry: 'a retry',
  crash: 'a crash',
  usage_limit: 'a usage limit',
  check_failed: 'a failed check',
  conflict: 'a conflict',
};

/** Such as "attempt 2, after a failed check". Nothing for the first. */
export function attemptText({ attempt, cause }: Pick<JobState, 'attempt' | 'cause'>): string {
  return attempt > 1 ? `attempt ${attempt}${cause ? `, after ${CAUSES[cause]}` : ''}` : '';
}

export function statusText(
  state: Pick<JobState, 'status' | 'reason'> & Partial<Omit<JobState, 'cause'>>,
): string {
  const marks = [
    state.late && `late, after ${state.revised_from}`,
    state.final === false && isProvisional({ status: state.status, final: false }) && 'provisional',
    state.stalled && isOpen(state.status) && 'stalled',
    state.held && state.reason !== 'held' && !state.final && 'held',
    state.reset_at && `until ${state.reset_at}`,
  ].filter(Boolean);
  const reason = state.reason ? `/${oneLine(state.reason)}` : '';
  return `${state.status}${reason}${marks.length > 0 ? ` (${marks.join(', ')})` : ''}`;
}

/** The one thing most worth reading about a job: why it was given up, else its agent's words. */
export function gistOf(state: JobState): string {
  return (isVerdict(state.status) ? state.evidence.detail : state.detail) ?? '';
}

export function stateLine(state: JobState): string {
  return `${state.job_id} ${statusText(state)} ${oneLine(gistOf(state), 400)}`.trimEnd();
}

export function usageText(usage: JobState['usage']): string | null {
  if (!usage) return null;
  const cost = usage.cost_usd === null ? '' : `, $${usage.cost_usd.toFixed(4)}`;
  return `${usage.input_tokens} tokens in, ${usage.output_tokens} out${cost}`;
}

/** What has become of the job's code, a line for each thing that was asked for. */
export function codeFacts({ work, check, landed }: JobState): Record<string, string | null> {
  const short = (commit: string): string => commit.slice(0, 10);
  const saved = work?.commit
    ? `at ${short(work.commit)}, ${counted(work.file_count, 'file')}`
    : 'nothing saved yet';
  const where = check?.commit ? ` on ${short(check.commit)}` : '';
  return {
    work: work ? `${work.branch}, ${saved}` : null,
    worktree: work?.worktree ?? null,
    check: check
      ? `${check.status ?? 'not run yet'}${where}${check.base_failed ? ', and on its base too' : ''}`
      : null,
    landed: landed
      ? landed.commit
        ? `on ${landed.branch} as ${short(landed.commit)}`
        : `not on ${landed.branch}`
      : null,
  };
}
