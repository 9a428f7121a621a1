import { MAX_MESSAGE_BYTES, SCHEMA_VERSION } from '../../protocol/basics.ts';
import { causeOf, type WaitReason, wordsOf } from '../../protocol/causes.ts';
import { branchOf } from '../../protocol/chores.ts';
import type { JobState } from '../../protocol/state.ts';
import { sumUsage } from '../../protocol/usage.ts';
import {
  blockerOf,
  type Code,
  checkpointsOf,
  isHeld,
  type Job,
  paneOf,
  seeksPane,
  sourceOf,
  startOf,
  targetOf,
  timestampOf,
} from './job.ts';
import { isFinishing, isOpen } from './phases.ts';

// The public state of a job is never stored. It follows from the record.

/** The rest of a message is for the envelope of a reply. */
const MAX_STATE_BYTES = MAX_MESSAGE_BYTES - 4096;
const SHORT_TEXT = 4000;

/** For text from outside that is quoted beside its whole self, which the history keeps. */
export function shortened(text: string): string {
  return text.length > SHORT_TEXT ? `${text.slice(0, SHORT_TEXT)}…` : text;
}

function pendingReason(job: Job): WaitReason | string | null {
  const { phase } = job;
  const pane = paneOf(job);
  if (phase === 'after' || phase === 'reserving' || phase === 'queued') return phase;
  if (['preparing', 'capacity', 'starting'].includes(phase) && !job.bridge?.online)
    return 'no_bridge';
  if (phase === 'preparing') return phase;
  if (phase === 'paced') return job.attempt.detail ? 'halted' : 'parallel';
  if (phase === 'capacity' && job.launches.live) return 'stopping';
  if (phase === 'capacity' || phase === 'starting')
    return job.launches.live?.stage === 'over_limit' ? 'max_agents' : 'starting';
  if (phase === 'sent') return phase;
  if (!pane) return null;
  if (phase === 'pool') return pane.poolEmpty ? 'no_agent' : 'pool';
  if (phase === 'waiting' && isHeld(job)) return 'held';
  // A standing agent comes back by itself, and any other pane needs a person to open it again.
  const isGone = pane.assignment?.condition === 'gone' && !pane.standing && !startOf(job);
  if (seeksPane(job)) return job.bridge?.online ? (isGone ? 'gone' : 'locating') : 'no_bridge';
  if (phase === 'typed' || pane.claim) return 'typing';
  if (startOf(job) && job.bridge?.online && (pane.assignment?.condition ?? 'unknown') === 'unknown')
    return 'starting';
  return pane.assignment?.condition ?? (job.bridge?.online ? 'checking' : 'no_bridge');
}

export function statusOf(job: Job): Pick<JobState, 'status' | 'reason'> {
  if (job.outcome) return job.outcome;
  const blocker = blockerOf(job);
  if (blocker) return { status: 'blocked', reason: blocker };
  if (isFinishing(job))
    return {
      status: 'running',
      reason:
        job.phase === 'landing' || (!job.options.check && job.options.land)
          ? 'landing'
          : 'checking',
    };
  if (job.phase === 'working') return { status: 'running', reason: null };
  return { status: 'pending', reason: pendingReason(job) };
}

const UNCHECKED = { status: null, commit: null, base_failed: false };

function workOf(job: Job, { work, worktree, kept }: Code): JobState['work'] {
  if (!job.options.worktree) return null;
  const unmade = {
    repository: sourceOf(job) ?? '',
    branch: branchOf(job.id),
    base: null,
    commit: null,
    files: [],
    file_count: 0,
  };
  return { ...(work ?? unmade), worktree, kept };
}

function holderOf({ phase, attempt }: Job): string | null {
  const cause = phase === 'reserving' ? causeOf(attempt.detail) : undefined;
  return ((cause?.kind === 'reserved' || cause?.kind === 'wanted_first') && cause.job_id) || null;
}

export function stateOf(job: Job): JobState {
  const { options, attempt, outcome, evidence, work, code } = job;
  const { status, reason } = statusOf(job);
  const resetAtMs = attempt.usageLimit?.resetAtMs ?? null;
  return {
    schema_version: SCHEMA_VERSION,
    job_id: job.id,
    title: options.title ?? null,
    group: options.group ?? null,
    target: targetOf(job),
    agent:
      (work.kind === 'worker' ? work.name : job.launches.agent) ??
      options.agent ??
      paneOf(job)?.agent ??
      null,
    headless: work.kind === 'headless',
    role: options.role ?? null,
    parent: job.origin.parent,
    leg: work.kind === 'loop' ? work.leg : null,
    after: options.after,
    workdir: job.workdir,
    status,
    reason,
    final: job.phase === 'final',
    late: outcome?.late ?? false,
    revised_from: outcome?.revisedFrom ?? null,
    stalled: attempt.stalled,
    held: isHeld(job),
    sealed: job.sealed,
    attempt: attempt.number,
    cause: attempt.again?.cause ?? null,
    start: options.start?.agents.map(({ name }) => name) ?? null,
    work: code && workOf(job, code),
    check: code && options.check ? (code.check ?? UNCHECKED) : null,
    landed: options.land ? { branch: options.land, commit: code?.landed ?? null } : null,
    bridge: job.bridge?.name ?? null,
    holder: holderOf(job),
    has_output: !!outcome && checkpointsOf(job, attempt.number).count > 0,
    finishing: isFinishing(job),
    chore: code?.chores[0] ?? null,
    revision: job.revision,
    detail: (isOpen(job) && code?.obstacle?.why) || (attempt.detail && wordsOf(attempt.detail)),
    data: attempt.data,
    evidence: {
      kind: evidence.kind,
      at: evidence.at,
      detail: evidence.why && shortened(wordsOf(evidence.why)),
      cause: causeOf(evidence.why),
    },
    reset_at: resetAtMs === null ? null : timestampOf({ wallMs: resetAtMs }),
    complete_on: options.complete_on,
    approvals: job.approvals as JobState['approvals'],
    usage: sumUsage(job.usage),
    attempt_usage: job.usage as JobState['attempt_usage'],
    created_at: job.origin.at,
    updated_at: job.updatedAt,
    started_at: attempt.startedAt,
    ended_at: outcome?.at ?? null,
  };
}

/** Two reports that each fit in a message may make a state that does not. History keeps them whole. */
export function sendableStateOf(job: Job): { state: JobState; json: string } {
  let state = stateOf(job);
  for (;;) {
    const json = JSON.stringify(state);
    if (Buffer.byteLength(json) <= MAX_STATE_BYTES || (state.shortened && !state.data))
      return { state, json };
    const detail = state.detail && shortened(state.detail);
    state = state.shortened ? { ...state, data: null } : { ...state, detail, shortened: true };
  }
}
