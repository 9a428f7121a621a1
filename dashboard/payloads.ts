// Shared with the page, so it imports only types.
import type { Approval, HistoryEntry, JobState } from '../protocol/state.ts';
import type { AgentInfo } from '../protocol/team.ts';

/** The page shows this many of a job's latest steps. */
export const MAX_STEPS = 1000;

type Names = 'job_id' | 'title' | 'group' | 'target' | 'agent';
type Standing = 'status' | 'reason' | 'final' | 'late' | 'stalled';
type Counts = 'revision' | 'usage' | 'created_at' | 'updated_at';

/** What the page is told of every job. The rest of a state may be a megabyte long. */
export interface JobRow extends Pick<JobState, Names | Standing | Counts> {
  readonly gist: string;
  readonly tokens: number;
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
