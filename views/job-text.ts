import type { JobState } from '../protocol/state.ts';
import { isOpen, isProvisional, isVerdict } from '../protocol/statuses.ts';
import { oneLine } from './safe-text.ts';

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
