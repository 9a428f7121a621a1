import type { JobState } from '../protocol/state.ts';
import { dependsOnBridge, isOpen } from '../protocol/statuses.ts';
import type { AgentInfo } from '../protocol/team.ts';
import { WORKER } from '../protocol/workers.ts';
import { agentAt, agentOf, type Fleet, openRequestsOf } from './fleet.ts';

// Whether a job needs a person, and what stands in its way.

/** What can be wrong with a pane, and does not pass by itself. */
export const OBSTACLES = {
  held: 'a person holds its pane',
  dialog: 'a dialog is open in its pane, and typing would answer it',
  draft: "there is half-typed text in its agent's composer",
  viewer: 'a viewer or menu is open in its pane',
  obstructed: 'its pane cannot take keys just now',
  shell: 'its pane shows a bare shell, which would run the prompt as a command',
  gone: 'its pane has closed',
} as const;
export type Obstacle = keyof typeof OBSTACLES;

export function isObstacle(name: string | null): name is Obstacle {
  return Object.hasOwn(OBSTACLES, name ?? '');
}

function isConnected({ kind, evidence }: AgentInfo): boolean {
  return kind === WORKER && evidence === 'connected';
}

/** An agent that is at work on a job is in nobody's way, and a standing one comes back by itself. */
function obstacleOf(agent: AgentInfo): Obstacle | undefined {
  if (isConnected(agent)) return undefined;
  if (agent.held) return 'held';
  if (agent.pane === null) return agent.standing && !agent.problem ? undefined : 'gone';
  if (agent.evidence === 'dialog') return 'dialog';
  return agent.job_id === null && isObstacle(agent.evidence) ? agent.evidence : undefined;
}

/** For a job in a pane's queue: what keeps that pane from moving on. */
export function queueObstacleOf(state: JobState, fleet: Fleet): Obstacle | undefined {
  const agent = state.reason === 'queued' ? agentAt(state, fleet) : undefined;
  const ahead = fleet.jobs.get(agent?.job_id ?? '');
  // An open job ahead tells of its own trouble.
  return agent && (agent.held || !ahead || !isOpen(ahead.status))
    ? obstacleOf({ ...agent, job_id: null })
    : undefined;
}

/** For a job that waits for a pool, if none of its agents can become free by itself: each with its obstacle. */
export function poolObstaclesOf(
  { reason, role }: JobState,
  { agents }: Fleet,
): [AgentInfo, Obstacle][] {
  const pool =
    reason === 'pool'
      ? agents.filter(
          (agent) => agent.role === role && (agent.target !== null || isConnected(agent)),
        )
      : [];
  const stuck = pool.flatMap((agent): [AgentInfo, Obstacle][] => {
    const obstacle = obstacleOf(agent);
    return obstacle ? [[agent, obstacle]] : [];
  });
  return stuck.length === pool.length ? stuck : [];
}

/** Nothing is typed, started, watched or checked for the job until a bridge is online. */
export function lacksBridge(state: JobState, { bridges }: Fleet): boolean {
  const { status, reason, bridge } = state;
  if (!isOpen(status)) return false;
  const isAway = bridges.some(({ name, online }) => name === bridge && !online);
  return reason === 'no_bridge' || (isAway && dependsOnBridge(state));
}

/** It was given up on, but its agent is still there, and waits for an answer. */
export function isBehindDialog(state: JobState, fleet: Fleet): boolean {
  return !state.final && !isOpen(state.status) && agentOf(state, fleet)?.evidence === 'dialog';
}

export function needsPerson(state: JobState, fleet: Fleet): boolean {
  const { status, reason, reset_at } = state;
  if (state.final) return false;
  if (openRequestsOf(state).length > 0 || isBehindDialog(state, fleet)) return true;
  if (!isOpen(status)) return false;
  if (state.stalled || state.held || lacksBridge(state, fleet)) return true;
  if (reason === 'usage_limit')
    return !state.start && (reset_at === null || Date.parse(reset_at) < fleet.nowMs);
  if (status === 'blocked' || reason === 'no_agent' || reason === 'halted' || isObstacle(reason))
    return true;
  return queueObstacleOf(state, fleet) !== undefined || poolObstaclesOf(state, fleet).length > 0;
}
