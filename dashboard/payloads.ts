// Shared with the page, so it imports only types.
import type { Approval, HistoryEntry, JobState } from '../protocol/state.ts';
import type { AgentInfo } from '../protocol/team.ts';
import type { Account, Section } from '../views/account.ts';
import type { Explanation } from '../views/explanation.ts';

/** The page shows this many of a job's latest steps. */
export const MAX_STEPS = 1000;
/** A list grows by this many rows at a time. */
export const PAGE = 100;

type Names = 'job_id' | 'title' | 'group' | 'target' | 'agent';
type Standing = 'status' | 'reason' | 'final' | 'late' | 'stalled' | 'landed';
type Times = 'created_at' | 'started_at' | 'ended_at' | 'updated_at';

/** What a list tells of a job. The rest of a state may be a megabyte long. */
export interface JobRow extends Pick<JobState, Names | Standing | Times | 'usage'>, Account {
  /** The open requests, uncut: nobody should approve what they cannot read. */
  readonly approvals: Approval[];
}

export interface Count {
  readonly section: Section;
  readonly label: string;
  readonly count: number;
}

export interface Overview {
  /** The first of the jobs that need a person, oldest first, and how many there are. */
  readonly needs: JobRow[];
  readonly need_count: number;
  readonly agents: readonly (AgentInfo & {
    readonly job_title: string | null;
    readonly question?: string;
  })[];
  readonly groups: string[];
  /** Of the jobs that match the search and the group. */
  readonly counts: Count[];
  /** The first of those in the chosen section, newest first, and how many there are. */
  readonly jobs: JobRow[];
  readonly job_count: number;
}

export interface GroupView {
  readonly counts: Count[];
  readonly cost_usd: number | null;
  /** By wave: a job's is one more than that of any job of the group that it follows. */
  readonly jobs: (JobRow & {
    readonly wave: number;
    readonly after: string[];
    readonly attempt_text: string;
  })[];
}

export interface Relative {
  readonly relation: string;
  readonly job: Pick<JobRow, 'job_id' | 'title' | Standing>;
}

export interface JobView {
  readonly state: JobState;
  readonly told: Explanation;
  readonly relatives: Relative[];
  readonly history: HistoryEntry[];
  readonly prompt: string | null;
  /** A command that ran in somebody's shell can run again only in a terminal. */
  readonly retry: 'here' | 'terminal' | null;
  readonly idle_ms: number;
  readonly stall_ms: number;
}

/** A long text, or why there is none. */
export interface Excerpt {
  readonly text: string;
  readonly cut: boolean;
  readonly missing?: string;
}

export interface OutputView extends Excerpt {
  /** It is what had been written so far, and no answer. */
  readonly partial: boolean;
  readonly stderr: string;
}
