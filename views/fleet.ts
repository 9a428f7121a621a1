import type { Approval, JobState } from '../protocol/state.ts';
import type { AgentInfo } from '../protocol/team.ts';

/** What stands around a job: the jobs that it depends on, and the agents. */
export interface Fleet {
  readonly jobs: ReadonlyMap<string, JobState>;
  readonly agents: readonly AgentInfo[];
  readonly nowMs: number;
}

/** The latest leg of a loop. Any other job has none. */
export function legOf({ leg }: JobState, { jobs }: Fleet): JobState | undefined {
  return leg ? jobs.get(leg) : undefined;
}

/** The jobs of `--after` that have not completed. */
export function awaitedBy({ after }: JobState, { jobs }: Fleet): JobState[] {
  return after.flatMap((id) => jobs.get(id) ?? []).filter(({ status }) => status !== 'completed');
}

export function agentOf({ job_id }: JobState, { agents }: Fleet): AgentInfo | undefined {
  return agents.find((agent) => agent.job_id === job_id);
}

/** The job that has the pane that this one is queued for. */
export function ownerOf({ target, job_id }: JobState, { agents }: Fleet): string | undefined {
  const owner = agents.find((agent) => agent.target === target)?.job_id;
  return owner && owner !== job_id ? owner : undefined;
}

export function openRequestsOf({ approvals }: JobState): Approval[] {
  return approvals.filter(({ status }) => status === 'open');
}

/** It is not final, or it ended since then. */
export function isCurrent(state: JobState, sinceMs: number): boolean {
  return !state.final || Date.parse(state.ended_at ?? state.updated_at) >= sinceMs;
}
