import type { Condition, Typing } from '../../protocol/bridge.ts';
import type { Limits } from '../../protocol/limits.ts';
import type { Scope } from '../../protocol/scopes.ts';
import type { JobState } from '../../protocol/state.ts';
import { isOpen, type Status } from '../../protocol/statuses.ts';

export interface Now {
  /** Time that the registry has witnessed, over all its runs. Every clock counts this (J9). */
  readonly meshMs: number;
  /** Only for what people read. */
  readonly wallMs: number;
}

export type ClockName =
  'ready' | 'grace' | 'deadline' | 'idle' | 'stall' | 'heartbeat' | 'reconcile';

/**
 * How far the prompt has come. It may first wait at `after`, `reserving` and `pooled`. A loop
 * stays `looping`. A job with a pane goes `locating`, `queued`, `waiting` (at the head
 * of the queue), `typed`, `started`. One without goes `handed`, `started`.
 */
export type Stage =
  | 'after'
  | 'reserving'
  | 'pooled'
  | 'looping'
  | 'locating'
  | 'queued'
  | 'waiting'
  | 'typed'
  | 'handed'
  | 'started';

/** A job's place at a terminal, and what was last seen there. */
export interface Seat {
  readonly pane: string;
  /** Evidence and keys belong to the one job that holds the pane (D2). */
  readonly holds: boolean;
  readonly condition: Condition | null;
  readonly why: string;
  /** An agent is seen at its prompt, or the pane is gone: another job may have the pane. */
  readonly free: boolean;
  /** A shell was seen in place of the agent, which may only be suspended, and no work since. */
  readonly agentAway?: boolean;
  /** A person has the pane. Unlike `state.held` it is kept up after the job is final. */
  readonly held: boolean;
  /** The run of the bridge that last looked. */
  readonly seenBy?: string;
}

/** A text that reaches the job's agent as a file: an attempt's answer, or with no attempt a prompt. */
export interface Input {
  readonly label: string;
  readonly jobId: string;
  readonly attempt: number | null;
}

/** A review loop. Its legs are jobs of their own. */
export interface Loop {
  readonly reviewer: string | null;
  readonly reviewerTarget: string | null;
  readonly maxRounds: number;
  readonly round: number;
  readonly leg: string | null;
  readonly side: 'worker' | 'reviewer';
  /** The leg is provisional. */
  readonly waitsOnGuess: boolean;
  /** The worker's latest answer, which is the loop's. */
  readonly answer: { readonly jobId: string; readonly attempt: number } | null;
  /** The pane that a pool chose for the first round. */
  readonly worker: string | null;
}

export interface Checkpoints {
  readonly count: number;
  readonly bytes: number;
}

/**
 * The stored record of a job. A rule works on a copy in which it may assign to the fields of the
 * job, its `state` and its `elapsedMs`; anything deeper is shared, and is replaced whole.
 */
export interface Job {
  state: JobState;
  /** Its place in the order of submission. */
  readonly rank: number;
  /** Its place in its pane's queue: its rank, until it is retried. */
  turn: number;
  /** Steps so far. Each history entry and each state takes its revision from here. */
  steps: number;
  /** Those of `steps` that restores have leapt over. */
  skippedSteps: number;
  readonly limits: Limits;
  /** Created by a report and not by a command (J14). */
  readonly adopted: boolean;
  /** The keys of the commands that made or decided it. They are deleted with it. */
  keys: readonly string[];
  /** The credentials that were issued for it, and whether one is for this attempt. */
  credentials: readonly string[];
  hasCredential: boolean;

  /** The clocks as they stood at `clockedAtMs`. */
  elapsedMs: Record<ClockName, number>;
  clockedAtMs: number;
  /** A verdict is due and waits for a fresh observation (J6). */
  probe: 'none' | 'asked' | 'answered';

  stage: Stage;
  /** The newest report so far, by its own number and by when it was written (J5). */
  lastSeq: number | null;
  lastReportAtMs: number;
  /** Who said that the agent waits for permission. */
  wantsPermission: 'report' | 'hook' | null;
  /** The open ones among `state.approvals`. */
  asks: readonly { readonly id: string; readonly dueAtMs: number; readonly byHook: boolean }[];
  /** `answered`: it has had its one "continue". */
  usageLimit: { readonly resetAtMs: number | null; readonly answered: boolean } | null;

  lastBeat: number;
  checkpoints: Checkpoints;
  /** The attempts before this one, as they were when they were retried (J12). */
  earlier: readonly {
    readonly status: Status;
    readonly provisional: boolean;
    readonly detail: string | null;
    readonly checkpoints: Checkpoints;
  }[];

  /** The jobs that it still waits for, and those that wait for it. */
  awaiting: readonly string[];
  dependents: readonly string[];
  inputs: readonly Input[];
  /** The paths that it reserves while it runs. */
  readonly scopes: readonly Scope[];
  /** Someone else had those paths, so its target is looked up later than it was submitted. */
  waitedForPaths?: boolean;
  /** No agent has its role. */
  poolEmpty: boolean;
  loop: Loop | null;
  /** The job whose prompt is also this one's. */
  readonly promptOf: string | null;

  /** The submitter's host and folder, and the kind of agent that the submitter named. */
  readonly host: string | null;
  readonly folder: string | null;
  readonly namedAgent: string | null;
  readonly namedWorkdir: string | null;
  bridge: string | null;
  bridgeOnline: boolean;
  orderRevision: number;
  seat: Seat | null;

  /** Claims so far, and the one that stands (D1). */
  typings: number;
  typing: Typing | null;
  /** The prompt's claim once it is typed. After a transport error it is `doubtful` (D5). */
  typed: { readonly typing: Typing; readonly doubtful: boolean } | null;
  /** What the submitter asked to have typed in each attempt. */
  readonly asked: { readonly fresh: boolean; readonly nudge: boolean };
  /** What is still to be typed, should the occasion come. */
  owes: { readonly fresh: boolean; readonly nudge: boolean; readonly interrupt: boolean };
}

export function zeroClocks(): Record<ClockName, number> {
  return { ready: 0, grace: 0, deadline: 0, idle: 0, stall: 0, heartbeat: 0, reconcile: 0 };
}

/** The prompt has been typed, or handed over in some other way. */
export function isUnderway(job: Job): boolean {
  return job.stage === 'typed' || job.stage === 'handed' || job.stage === 'started';
}

/** The bridge is to look up the job's target: for the first time, or because its pane is gone. */
export function seeksPane(job: Job): boolean {
  if (!isOpen(job.state.status) || job.typing) return false;
  return job.stage === 'locating' || (job.seat?.holds === true && job.seat.condition === 'gone');
}

/** What blocks the job, if anything (J10). Each blocker clears by itself. */
export function blockerOf(job: Job): string | null {
  if (job.usageLimit) return 'usage_limit';
  if (job.asks.length > 0) return 'approval';
  if (job.wantsPermission) return 'permission_required';
  return isUnderway(job) && job.seat?.holds && job.seat.condition === 'dialog' ? 'dialog' : null;
}
