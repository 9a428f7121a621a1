import type { BridgeInfo } from '../protocol/queries.ts';
import type { Approval, JobState } from '../protocol/state.ts';
import { splitTarget } from '../protocol/targets.ts';
import type { AgentInfo } from '../protocol/team.ts';

export interface Surroundings {
  readonly agents: readonly AgentInfo[];
  readonly bridges: readonly BridgeInfo[];
  /** What each open dialog asks, by its agent's id. */
  readonly questions: ReadonlyMap<string, string>;
}

/** What stands around a job: the jobs that it depends on, the agents and the bridges. */
export interface Fleet extends Surroundings {
  readonly jobs: ReadonlyMap<string, JobState>;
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

/** What was last heard of a pane that has closed since says nothing about its job. */
export function agentOf({ job_id, status }: JobState, { agents }: Fleet): AgentInfo | undefined {
  return status === 'lost' ? undefined : agents.find((agent) => agent.job_id === job_id);
}

/** The agent in the job's pane, whichever job it works on. A target names its bridge only where there are several. */
export function agentAt({ target, bridge }: JobState, { agents }: Fleet): AgentInfo | undefined {
  const local = target && splitTarget(target).local;
  return agents.find(
    (agent) =>
      agent.bridge === bridge && agent.target !== null && splitTarget(agent.target).local === local,
  );
}

/** The job's target, with its bridge if it could be another's. */
export function paneOf({ target, bridge }: JobState, { bridges }: Pick<Fleet, 'bridges'>): string {
  return bridges.length > 1 && target && bridge
    ? `${bridge}/${splitTarget(target).local}`
    : (target ?? '');
}

/** The job that has the pane that this one is queued for. */
export function ownerOf(state: JobState, fleet: Fleet): string | undefined {
  const owner = agentAt(state, fleet)?.job_id;
  return owner && owner !== state.job_id ? owner : undefined;
}

export function openRequestsOf({ approvals }: JobState): Approval[] {
  return approvals.filter(({ status }) => status === 'open');
}

/** It is not final, or it ended since then. */
export function isCurrent(state: JobState, sinceMs: number): boolean {
  return !state.final || Date.parse(state.ended_at ?? state.updated_at) >= sinceMs;
}
