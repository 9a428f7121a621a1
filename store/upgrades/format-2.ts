import type { Limits } from '../../protocol/limits.ts';
import type { JobState } from '../../protocol/state.ts';
import { isOpen } from '../../protocol/statuses.ts';
import { JOB } from '../store.ts';
import type { Step } from './upgrade.ts';

// Format 2 gives a job a phase and one kind of work. Only the records of jobs change.

// biome-ignore lint/suspicious/noExplicitAny: format 1 has no types any more, and is never written again.
type OldJob = Record<string, any> & { state: JobState; limits: Limits };

const PHASES: Record<string, string> = { pooled: 'pool', looping: 'working', started: 'working' };

function optionsOf({ state, loop, ...old }: OldJob): object {
  const review = loop && {
    reviewer: loop.reviewer ?? undefined,
    reviewer_target: loop.reviewerTarget ?? undefined,
    max_rounds: loop.maxRounds,
  };
  const { title, group, role, after, complete_on } = state;
  const named = {
    target: role ? null : state.target,
    agent: old.namedAgent,
    workdir: old.namedWorkdir,
  };
  const rest = { limits: old.limits, ...old.asked, reserve: old.scopes, loop: review };
  const options = { title, group, role, after, complete_on, ...named, ...rest };
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== null));
}

function workOf({ state, loop, seat, typed, ...old }: OldJob): object {
  if (loop) {
    const { round, side, leg, waitsOnGuess, answer } = loop;
    // Format 1 could name the worker's bridge twice.
    const worker = loop.worker?.replace(/^([\w.-]+\/)\1/, '$1') ?? null;
    return { kind: 'loop', round, side, leg, waitsOnGuess, answer, worker };
  }
  if (state.headless) {
    const all = [...old.earlier, old].map(({ checkpoints }, index) => [index + 1, checkpoints]);
    return {
      kind: 'headless',
      lastBeat: old.lastBeat,
      hadUnstoredInput: false,
      checkpoints: Object.fromEntries(all),
    };
  }
  if (state.target === null && state.role === null) return { kind: 'handed' };
  const { holds: owned, ...seen } = seat ?? {};
  return {
    kind: 'pane',
    target: state.target,
    agent: state.agent,
    assignment: seat && { agentAway: seen.condition === 'shell', seenBy: null, ...seen, owned },
    poolEmpty: old.poolEmpty,
    pending: old.owes,
    claims: old.typings,
    claim: owned ? old.typing : null,
    typed: typed && { claim: typed.typing, doubtful: typed.doubtful },
    standing: false,
  };
}

function evidenceOf({ state, limits }: OldJob): object {
  const { kind, at, detail } = state.evidence;
  const last = kind === 'idle' && /The last evidence was "(\w+)"/.exec(detail ?? '')?.[1];
  return { kind, at, why: last ? { kind, limit_ms: limits.idle_timeout_ms, last } : detail };
}

function jobOf(old: OldJob): object {
  const { state, host, folder, promptOf } = old;
  const { status, reason, late } = state;
  const outcome = { status, reason, at: state.ended_at, late, revisedFrom: state.revised_from };
  const closed = state.final ? 'final' : 'provisional';
  const kept =
    'rank awaiting dependents inputs elapsedMs clockedAtMs probe keys credentials steps skippedSteps orderRevision';
  return {
    ...Object.fromEntries(kept.split(' ').map((field) => [field, old[field]])),
    id: state.job_id,
    options: optionsOf(old),
    origin: { at: state.created_at, host, folder, digest: null, parent: state.parent, promptOf },
    phase: isOpen(status) ? (PHASES[old.stage] ?? old.stage) : closed,
    work: workOf(old),
    outcome: isOpen(status) ? null : outcome,
    evidence: evidenceOf(old),
    attempt: {
      number: state.attempt,
      again: state.attempt > 1 ? { cause: 'retry', why: 'It was retried', automatic: false } : null,
      usageLimit: old.usageLimit && { ...old.usageLimit, sinceMs: Date.parse(state.updated_at) },
      queuePlace: old.turn,
      startedAt: state.started_at,
      detail: state.detail,
      data: state.data,
      stalled: state.stalled,
      lastSeq: old.lastSeq,
      lastReportAtMs: old.lastReportAtMs,
      permission: old.wantsPermission,
      hasCredential: old.hasCredential,
      waitedForPaths: old.waitedForPaths ?? false,
    },
    earlier: old.earlier.map(({ status, provisional, detail }: OldJob) => {
      return { status, provisional, detail, skipped: false, hadPrompt: true, place: null };
    }),
    repeats: { restarts: 0, retries: 0, fixes: 0 },
    code: null,
    launches: { count: 0, live: null, agent: null, conversation: null },
    usage: state.attempt_usage,
    sealed: state.sealed,
    bridge: old.bridge && { name: old.bridge, online: old.bridgeOnline },
    workdir: state.workdir,
    approvals: state.approvals,
    openRequests: old.asks.map((open: object) => ({ ...open, attempt: state.attempt })),
    revision: state.revision,
    updatedAt: state.updated_at,
  };
}

export const toFormat2: Step = ({ kind, value }) => (kind === JOB ? jobOf(value as OldJob) : value);
