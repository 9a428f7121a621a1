import type { Approval, HistoryEntry, JobState } from '../protocol/state.ts';
import type { AgentInfo } from '../protocol/team.ts';

const GIST_LENGTH = 200;

/** What the page is told of every job. The rest of a state may be a megabyte long. */
export interface JobRow
  extends Pick<
    JobState,
    | 'job_id'
    | 'title'
    | 'group'
    | 'target'
    | 'agent'
    | 'status'
    | 'reason'
    | 'final'
    | 'late'
    | 'stalled'
    | 'revision'
    | 'usage'
    | 'created_at'
    | 'updated_at'
  > {
  readonly gist: string;
  /** The open requests, uncut: nobody should approve what they cannot read. */
  readonly approvals: Approval[];
}

/** With `all` the jobs replace those that the page has. Agents come only when they changed. */
export interface Update {
  readonly all: boolean;
  readonly jobs: JobRow[];
  readonly agents?: AgentInfo[];
}

export interface JobView {
  readonly state: JobState;
  readonly history: HistoryEntry[];
  readonly prompt: string | null;
  readonly output: { readonly text: string; readonly partial: boolean; readonly cut: boolean };
  readonly headless: boolean;
  readonly idle_ms: number;
  readonly stall_ms: number;
}

/** The page shows this many of a job's latest steps. */
export const MAX_STEPS = 1000;

export function rowOf(state: JobState): JobRow {
  const { job_id, title, group, target, agent, status, reason, final, late, stalled } = state;
  const { revision, usage, created_at, updated_at } = state;
  const judged =
    ['timed_out', 'undelivered', 'lost'].includes(status) ||
    ['dialog', 'usage_limit', 'stalled'].includes(state.evidence.kind);
  const gist = (judged ? state.evidence.detail : state.detail) ?? '';
  return {
    ...{ job_id, title, group, target, agent, status, reason, final, late, stalled },
    ...{ revision, usage, created_at, updated_at },
    // A copy, because a slice would keep the whole detail in memory.
    gist: [...gist.slice(0, GIST_LENGTH)].join(''),
    approvals: state.approvals.filter((request) => request.status === 'open'),
  };
}
