import type { Condition, Typing } from '../../protocol/bridge.ts';
import type { Blocker, EvidenceKind, Why } from '../../protocol/causes.ts';
import type { Check, ChoreKind, NewsOf, Obstacle, SavedWork } from '../../protocol/chores.ts';
import type { CommandBody } from '../../protocol/commands.ts';
import type { AttemptCause, Start } from '../../protocol/launches.ts';
import type { Limits } from '../../protocol/limits.ts';
import type { Approval } from '../../protocol/state.ts';
import type { ClosedStatus, Status } from '../../protocol/statuses.ts';
import type { Usage } from '../../protocol/usage.ts';
import { type ClockName, isFinishing, isOpen, type Phase } from './phases.ts';

export interface Now {
  /** Time that the registry has witnessed, over all its starts. Every clock counts this (J9). */
  readonly meshMs: number;
  /** Only for what people read. */
  readonly wallMs: number;
}

let last = { wallMs: NaN, text: '' };

/** All the entries of a pass share one time, so its text is made once. */
export function timestampOf({ wallMs }: Pick<Now, 'wallMs'>): string {
  if (wallMs !== last.wallMs) last = { wallMs, text: new Date(wallMs).toISOString() };
  return last.text;
}

/** The stored record of a job. Only `evolve` makes a changed one. */
export type Job = Readonly<{
  id: string;
  /** Its place in the order of submission. */
  rank: number;
  options: Options;
  origin: Origin;
  phase: Phase;
  work: Work;
  /** Null while the job is open. */
  outcome: Outcome | null;
  evidence: Readonly<{ kind: EvidenceKind; at: string; why: Why | null }>;
  attempt: Attempt;
  earlier: readonly EarlierAttempt[];
  /** How often it has gone again by itself, since a person last had it begin. */
  repeats: Repeats;
  launches: Launches;
  /** Null unless it has a worktree or a check. */
  code: Code | null;
  /** What each attempt has used. */
  usage: readonly (Usage | null)[];
  /** The jobs that it still waits for, and those that wait for it. */
  awaiting: readonly string[];
  dependents: readonly string[];
  inputs: readonly Input[];
  sealed: boolean;
  bridge: Readonly<{ name: string; online: boolean }> | null;
  workdir: string | null;
  approvals: readonly Approval[];
  openRequests: readonly OpenRequest[];
  /** The clocks as they stood at `clockedAtMs`. */
  elapsedMs: Readonly<Record<ClockName, number>>;
  clockedAtMs: number;
  /** A verdict is due and waits for a fresh observation (J6). */
  probe: 'none' | 'asked' | 'answered';
  /** The keys of the commands that made or decided it, and its credentials. They go with it. */
  keys: readonly string[];
  credentials: readonly string[];
  /** Steps so far, and those of them that restores have leapt over. History counts them. */
  steps: number;
  skippedSteps: number;
  /** The step that last changed its state, and when. */
  revision: number;
  /** The step at which its status, reason or attempt last changed. */
  movedAt?: number;
  updatedAt: string;
  orderRevision: number;
}>;

/** What the submitter asked for. The long texts are kept beside the record. */
export type Options = Readonly<
  Omit<CommandBody<'submit'>, 'prompt' | 'run' | 'limits'> & { limits: Limits }
>;

export type Origin = Readonly<{
  at: string;
  /** The submitter's. Both are null for a job that a report created (J14). */
  host: string | null;
  folder: string | null;
  /** What the submitter had checked out, for a job with a worktree. */
  head?: string;
  /** The digest of what was submitted, if the submitter chose the id (J13). */
  digest: string | null;
  /** The loop that it is a leg of, and the job whose prompt is also its own. */
  parent: string | null;
  promptOf: string | null;
}>;

export type Outcome = Readonly<{
  status: ClosedStatus;
  reason: string | null;
  at: string;
  /** The guess that this replaced, and whether a late result did that (J2). */
  revisedFrom: Status | null;
  late: boolean;
}>;

export type Repeats = Readonly<{ restarts: number; retries: number; fixes: number }>;

/** What has become of a job's code, and what its bridge is still to do with it. */
export type Code = Readonly<{
  /** The first is ordered under `choreNumber`, which is never used for another. */
  chores: readonly ChoreKind[];
  choreNumber: number;
  obstacle: Obstacle | null;
  /** The commit that the bridge may move the branch to. Until it has or has not, nothing can end the job (M5). */
  granted: string | null;
  /** The job's folder in its worktree, while that exists, and why it was not removed. */
  worktree: string | null;
  kept: string | null;
  /** What `jobwire clean` has asked for. */
  isCleanWanted: boolean;
  force: boolean;
  work: SavedWork | null;
  protected: NewsOf<'saved'>['protected'];
  check: Check | null;
  /** The attempt whose check printed last. */
  checkedAttempt: number | null;
  /** The next attempt begins from the branch's new tip (M4). */
  isBehind: boolean;
  landed: string | null;
  /** How the job is to end if its work proves good. */
  claim: Pick<Outcome, 'reason' | 'late' | 'revisedFrom'> | null;
}>;

/** The agents that a bridge has started for the job. */
export type Launches = Readonly<{
  count: number;
  /** The one that may be alive. There is never a second (S3). */
  live: Launch | null;
  /** The name of the latest agent, and the conversation that it could resume. */
  agent: string | null;
  conversation: string | null;
}>;

export type Launch = Readonly<{
  number: number;
  attempt: number;
  /** `deferred`: its bridge has it waiting, and `over_limit`: because of `--max-agents`. */
  stage: 'ordered' | 'deferred' | 'over_limit' | 'up';
  /** False once it is to be stopped. */
  wanted: boolean;
}>;

/** `answered`: the agent has had its one "continue". */
export type UsageLimit = Readonly<{ resetAtMs: number | null; sinceMs: number; answered: boolean }>;

export type Attempt = Readonly<{
  number: number;
  /** J16: why it was begun, as its agent is told. Null for the first. */
  again: Readonly<{ cause: AttemptCause; why: Why; automatic: boolean }> | null;
  usageLimit: UsageLimit | null;
  /** Its place at gates and in its pane's queue: the job's rank, until it is retried. */
  queuePlace: number;
  startedAt: string | null;
  detail: Why | null;
  data: unknown;
  stalled: boolean;
  /** The newest report so far, by its own number and by when it was written (J5). */
  lastSeq: number | null;
  lastReportAtMs: number;
  /** Who said that the agent waits for permission. */
  permission: 'report' | 'hook' | null;
  hasCredential: boolean;
  /** Someone else had its paths, so its target is looked up later than it was submitted. */
  waitedForPaths: boolean;
}>;

/** An attempt as it was when the job was retried (J12). */
export type EarlierAttempt = Readonly<{
  status: Status;
  provisional: boolean;
  /** It was cancelled before it began, because a job that it follows had failed (J17). */
  skipped: boolean;
  hadPrompt: boolean;
  /** The worker that it was sent to. */
  worker?: string;
  detail: string | null;
  /** Its agent may still report from there. */
  place: Readonly<{ bridge: string; workdir: string; target: string | null }> | null;
}>;

export type OpenRequest = Readonly<{
  id: string;
  attempt: number;
  dueAtMs: number;
  byHook: boolean;
}>;

/** A text that reaches the job's agent as a file: an attempt's answer, or with no attempt a prompt. */
export type Input = Readonly<{ label: string; jobId: string; attempt: number | null }>;

/** `handed`: someone else gives the agent the prompt, and jobwire only hears its reports. */
export type Work = PaneWork | WorkerWork | HeadlessWork | LoopWork | Readonly<{ kind: 'handed' }>;

export type PaneWork = Readonly<{
  kind: 'pane';
  /** The one that was named, or that a pool chose. */
  target: string | null;
  /** The kind of agent that was seen there. */
  agent: string | null;
  assignment: PaneAssignment | null;
  /** No agent has the job's role. */
  poolEmpty: boolean;
  /** Input that the bridge has yet to type into the pane, if the need arises. */
  pending: Readonly<{ fresh: boolean; nudge: boolean; interrupt: boolean }>;
  /** The number of claims so far, and the one that stands (D1). */
  claims: number;
  claim: Typing | null;
  /** The prompt's claim once it is typed. After a transport error it is `doubtful` (D5). */
  typed: Readonly<{ claim: Typing; doubtful: boolean }> | null;
  /** Its agent is one that jobwire keeps up (S6). */
  standing: boolean;
}>;

/** A job's place in the queue of a pane, and what was last seen there. */
export type PaneAssignment = Readonly<{
  pane: string;
  /** Evidence and keys belong to the one job that owns the pane (D2). */
  owned: boolean;
  /** A person has the pane. */
  held: boolean;
  condition: Condition | null;
  why: string;
  /** An agent is seen at its prompt, or the pane is gone: another job may have the pane. */
  free: boolean;
  /** A shell was seen in place of the agent, which may only be suspended, and no work since. */
  agentAway: boolean;
  /** The start of the bridge that last looked. */
  seenBy: string | null;
}>;

/** `offline`: its will has come. `unknown`: it has not spoken since it may have lost its connection. */
export type WorkerLink = 'online' | 'offline' | 'unknown';

/** An attempt that a pool has sent to a worker. The next one may go to a pane, hence `claims`. */
export type WorkerWork = Readonly<{
  kind: 'worker';
  name: string;
  link: WorkerLink;
  claims: number;
}>;

export type Checkpoints = Readonly<{ count: number; bytes: number }>;

export type HeadlessWork = Readonly<{
  kind: 'headless';
  lastBeat: number;
  /** The command has had input that was not stored with it. */
  hadUnstoredInput: boolean;
  /** By the number of the attempt. */
  checkpoints: Readonly<Record<number, Checkpoints>>;
}>;

/** A review loop. Its legs are jobs of their own. */
export type LoopWork = Readonly<{
  kind: 'loop';
  round: number;
  side: 'worker' | 'reviewer';
  leg: string | null;
  /** The leg is provisional. */
  waitsOnGuess: boolean;
  /** The worker's latest answer, which is the loop's. */
  answer: Readonly<{ jobId: string; attempt: number }> | null;
  /** The target that a pool chose for the first round. */
  worker: string | null;
}>;

/** `{ ...job, ...change }`. With that spread the mesh takes a tenth fewer reports a second. */
// biome-ignore format: one line for each field would hide that this only copies.
export function changed(job: Job, change: Partial<Job>): Job {
  const { id, rank, options, origin, phase, work, outcome, evidence, attempt, earlier, repeats, launches, code, usage,
    awaiting, dependents, inputs, sealed, bridge, workdir, approvals, openRequests, elapsedMs,
    clockedAtMs, probe, keys, credentials, steps, skippedSteps, revision, movedAt, updatedAt, orderRevision } = job;
  return Object.assign({ id, rank, options, origin, phase, work, outcome, evidence, attempt, earlier, repeats, launches, code, usage,
    awaiting, dependents, inputs, sealed, bridge, workdir, approvals, openRequests, elapsedMs,
    clockedAtMs, probe, keys, credentials, steps, skippedSteps, revision, movedAt, updatedAt, orderRevision } satisfies Job, change);
}

export function paneOf({ work }: Job): PaneWork | undefined {
  return work.kind === 'pane' ? work : undefined;
}

/** How its agent is to be started. A loop leaves that to its legs. */
export function startOf({ work, options }: Job): Start | undefined {
  return work.kind === 'loop' ? undefined : options.start;
}

export function assignmentOf(job: Job): PaneAssignment | undefined {
  return paneOf(job)?.assignment ?? undefined;
}

export function targetOf(job: Job): string | null {
  return job.work.kind === 'pane' ? job.work.target : (job.options.target ?? null);
}

export function checkpointsOf({ work }: Job, attempt: number): Checkpoints {
  return (work.kind === 'headless' && work.checkpoints[attempt]) || { count: 0, bytes: 0 };
}

/** This attempt's prompt has been typed or sent, or its agent has been heard from. */
export function hasPrompt(job: Job): boolean {
  return job.attempt.startedAt !== null || !!paneOf(job)?.typed || job.work.kind === 'worker';
}

/** Nobody can resume a pane that is gone, and a hold there would stop the job's clocks for ever. */
export function isHeld(job: Job): boolean {
  const assignment = assignmentOf(job);
  return job.phase !== 'final' && !!assignment?.held && assignment.condition !== 'gone';
}

/** The bridge is to look up the job's target: for the first time, or because its pane is gone. */
export function seeksPane(job: Job): boolean {
  const { claim, assignment } = paneOf(job) ?? {};
  if (!isOpen(job) || isFinishing(job) || claim || startOf(job)) return false;
  return job.phase === 'locating' || (!!assignment?.owned && assignment.condition === 'gone');
}

/** The claim of a prompt that the pane may yet show to have arrived (D5). */
export function unconfirmedClaimOf(job: Job): Typing | null {
  const typed = paneOf(job)?.typed;
  const unheard = job.attempt.startedAt === null && job.phase !== 'final';
  return typed && !typed.doubtful && unheard ? typed.claim : null;
}

/** What blocks an open job, if anything (J10). Each blocker clears by itself. */
export function blockerOf(job: Job): Blocker | null {
  const assignment = assignmentOf(job);
  if (!isOpen(job)) return null;
  if (job.code?.obstacle) return job.code.obstacle.by;
  if (isFinishing(job)) return job.phase === 'approving' ? 'approval' : null;
  if (job.attempt.usageLimit) return 'usage_limit';
  if (job.openRequests.length > 0) return 'approval';
  if (job.attempt.permission) return 'permission_required';
  return hasPrompt(job) && assignment?.owned && assignment.condition === 'dialog' ? 'dialog' : null;
}

/** The folder that the job was submitted for. */
export function sourceOf({ options, origin }: Job): string | null {
  return options.workdir ?? origin.folder;
}

/** Nothing more will happen to it unless a person asks, so it can leave memory. */
export function isAtRest(job: Job): boolean {
  return job.phase === 'final' && !job.code?.chores.length && !job.launches.live;
}
