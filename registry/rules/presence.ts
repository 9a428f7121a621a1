import type { AgentSpec, StandingNews } from '../../protocol/launches.ts';
import type { Presence } from '../../protocol/team.ts';
import type { Worker } from './workers.ts';

/** An agent that has registered under a name. */
export interface Member {
  readonly name: string;
  readonly role: string | null;
  /** Its pane, as it was named and as it was found. A pane that is made anew is known by its target. */
  readonly target: string | null;
  readonly pane: string | null;
  readonly bridge: string | null;
  readonly seenAtMs: number;
  readonly last_seen_at: string;
  /** When its pool last gave it a job, so that the work goes round. */
  readonly assignedAtMs: number;
  readonly standing?: StandingAgent;
  readonly worker?: Worker;
}

/** S6: what a bridge keeps up under a member's name. */
export interface StandingAgent {
  /** The name that `agent start` was given, which all of a `--count` share. */
  readonly group: string;
  readonly agent: AgentSpec;
  readonly workdir: string;
  readonly revision: number;
  readonly problem: StandingNews['problem'];
}

export interface PresenceLimits {
  readonly staleMs: number;
  readonly evictMs: number;
}

export function presenceOf(member: Member, limits: PresenceLimits, meshMs: number): Presence {
  const ageMs = meshMs - member.seenAtMs;
  if (ageMs >= limits.evictMs) return 'evicted';
  return ageMs >= limits.staleMs ? 'stale' : 'active';
}

export function isPaneOf(
  member: Member,
  pane: { pane: string; target: string; bridge: string; standing?: string },
): boolean {
  if (member.standing) return pane.standing === member.name && pane.bridge === member.bridge;
  return (
    member.pane === pane.pane ||
    (member.target === pane.target && (member.bridge ?? pane.bridge) === pane.bridge)
  );
}
