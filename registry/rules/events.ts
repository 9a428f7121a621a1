import type { Typing } from '../../protocol/bridge.ts';
import type { EvidenceKind, Why } from '../../protocol/causes.ts';
import type { Beat } from '../../protocol/runs.ts';
import type { Approval } from '../../protocol/state.ts';
import type { Usage } from '../../protocol/usage.ts';
import {
  type Attempt,
  assignmentOf,
  type Checkpoints,
  type Code,
  changed,
  type EarlierAttempt,
  hasPrompt,
  type Input,
  type Job,
  type Launch,
  type Launches,
  type LoopWork,
  type OpenRequest,
  type Outcome,
  type PaneAssignment,
  type PaneWork,
  paneOf,
  targetOf,
  type WorkerLink,
} from './job.ts';
import { type ClockName, canMove, MOVES, type Move } from './phases.ts';

// All that can happen to a job, and what each event makes of its record. Rules choose the events.

export const ZERO_CLOCKS: Job['elapsedMs'] = {
  reconcile: 0,
  ready: 0,
  deadline: 0,
  heartbeat: 0,
  grace: 0,
  idle: 0,
  stall: 0,
};

export const NO_REPEATS: Job['repeats'] = { restarts: 0, retries: 0, fixes: 0 };

export const NEW_CODE: Code = {
  ...{ chores: [], choreNumber: 0, obstacle: null, granted: null },
  ...{
    worktree: null,
    kept: null,
    isCleanWanted: false,
    force: false,
    work: null,
    protected: null,
  },
  ...{ check: null, checkedAttempt: null, isBehind: false, landed: null, claim: null },
};

export function newAttempt(number: number, queuePlace: number, again: Attempt['again']): Attempt {
  const unheard = { lastSeq: null, lastReportAtMs: 0, permission: null, detail: null, data: null };
  const unbegun = { startedAt: null, stalled: false, hasCredential: false, waitedForPaths: false };
  return { number, queuePlace, again, usageLimit: null, ...unheard, ...unbegun };
}

export function newPaneWork({ target, fresh, nudge }: Job['options'], claims: number): PaneWork {
  const unseen = { agent: null, assignment: null, poolEmpty: false, standing: false };
  const untyped = { pending: { fresh, nudge, interrupt: false }, claims, claim: null, typed: null };
  return { kind: 'pane', target: target ?? null, ...unseen, ...untyped };
}

function attempt(job: Job, change: Partial<Attempt>): Job {
  return changed(job, { attempt: { ...job.attempt, ...change } });
}

function pane(job: Job, change: Partial<PaneWork>): Job {
  return job.work.kind === 'pane' ? changed(job, { work: { ...job.work, ...change } }) : job;
}

function assignment(job: Job, change: Partial<PaneAssignment>): Job {
  const before = assignmentOf(job);
  return before ? pane(job, { assignment: { ...before, ...change } }) : job;
}

function pending(job: Job, change: Partial<PaneWork['pending']>): Job {
  const work = paneOf(job);
  return work ? pane(job, { pending: { ...work.pending, ...change } }) : job;
}

function launches(job: Job, change: Partial<Launches>): Job {
  return changed(job, { launches: { ...job.launches, ...change } });
}

function code(job: Job, change: Partial<Code>): Job {
  return job.code ? changed(job, { code: { ...job.code, ...change } }) : job;
}

function reset(job: Job, ...clocks: readonly ClockName[]): Job {
  if (clocks.every((clock) => job.elapsedMs[clock] === 0)) return job;
  const elapsedMs = { ...job.elapsedMs };
  for (const clock of clocks) elapsedMs[clock] = 0;
  return changed(job, { elapsedMs });
}

function start(job: Job, _event: object, at: string): Job {
  if (job.attempt.startedAt !== null) return job;
  return attempt(job, { startedAt: at, detail: hasPrompt(job) ? job.attempt.detail : null });
}

type Closing = Pick<Outcome, 'status' | 'reason'> & Partial<Pick<Outcome, 'late' | 'revisedFrom'>>;

function close(job: Job, { status, reason, late = false, revisedFrom }: Closing, at: string): Job {
  const outcome = {
    status,
    reason,
    at,
    late,
    revisedFrom: revisedFrom ?? job.outcome?.status ?? null,
  };
  const unblocked = attempt(job, { permission: null, usageLimit: null });
  return changed(reset(unblocked, 'reconcile'), { outcome });
}

type NextAttempt = Pick<Attempt, 'queuePlace' | 'again'> & { before: EarlierAttempt };

function nextWork({ work, options }: Job): Job['work'] {
  if (work.kind === 'worker') return newPaneWork(options, work.claims);
  if (work.kind === 'headless') return { ...work, lastBeat: 0 };
  return work.kind === 'pane' ? { ...work, typed: null } : work;
}

function beginAttempt(job: Job, e: NextAttempt): Job {
  return {
    ...job,
    work: nextWork(job),
    attempt: newAttempt(job.attempt.number + 1, e.queuePlace, e.again),
    earlier: [...job.earlier, e.before],
    usage: [...job.usage, null],
    outcome: null,
    probe: 'none',
  };
}

/** Goes back to the attempt before, and to where that was carried out. */
function withdrawAttempt(job: Job, { before }: { before: EarlierAttempt }, at: string): Job {
  const { place, status } = before;
  const back: Job = {
    ...attempt(job, { number: job.attempt.number - 1 }),
    earlier: job.earlier.slice(0, -1),
    usage: job.usage.slice(0, -1),
    outcome: { status, reason: null, at, late: false, revisedFrom: null } as Outcome,
    workdir: place?.workdir ?? job.workdir,
  };
  if (!place || (place.bridge === job.bridge?.name && place.target === targetOf(job))) return back;
  const moved = pane(back, { target: place.target, assignment: null, claim: null });
  return { ...moved, bridge: { name: place.bridge, online: false } };
}

const same = (job: Job): Job => job;

/** The events of `MOVES`, which also change the phase. */
const ON_MOVE = {
  predecessors_completed: same,
  entered_pool: (job: Job): Job => {
    const work = newPaneWork(job.options, paneOf(job)?.claims ?? 0);
    const unplaced = attempt(job, { detail: null, hasCredential: false });
    return { ...unplaced, work, bridge: null, workdir: job.options.workdir ?? null };
  },
  sent: (job: Job, { name }: { name: string }): Job => {
    const claims = paneOf(job)?.claims ?? 0;
    return changed(job, { work: { kind: 'worker', name, link: 'online', claims } });
  },
  turn_wanted: same,
  worktree_wanted: (job: Job): Job =>
    code(job, { landed: null, kept: null, isCleanWanted: false, force: false }),
  start_wanted: same,
  launch_ordered: (job: Job, { agent }: { agent: string }): Job => {
    const count = job.launches.count + 1;
    const live = {
      number: count,
      attempt: job.attempt.number,
      stage: 'ordered',
      wanted: true,
    } as const;
    const conversation = agent === job.launches.agent ? job.launches.conversation : null;
    const unblocked = attempt(job, { usageLimit: null });
    return launches(unblocked, { count, live, agent, conversation });
  },
  lookup_begun: same,
  handed_over: same,
  loop_begun: start,
  queued: same,
  // J8: an automatic attempt has only what is left of the deadline.
  reached_head: (job: Job): Job =>
    job.attempt.again?.automatic ? reset(job, 'ready') : reset(job, 'ready', 'deadline'),
  prompt_typed: (job: Job): Job => attempt(job, { usageLimit: null, detail: null }),
  started: start,
  found_untyped: (job: Job): Job => attempt(job, { startedAt: null, permission: null }),
  claimed: (job: Job, e: Pick<Outcome, 'reason' | 'late'>, at: string): Job => {
    const claim = { reason: e.reason, late: e.late, revisedFrom: job.outcome?.status ?? null };
    const unblocked = attempt(start(job, e, at), {
      permission: null,
      usageLimit: null,
      stalled: false,
    });
    return code(changed(unblocked, { outcome: null }), { claim });
  },
  check_wanted: same,
  approval_wanted: same,
  landing_wanted: same,
  guessed: close,
  reopened: (job: Job, e: object, at: string): Job =>
    reset({ ...start(job, e, at), outcome: null }, 'idle', 'heartbeat'),
  ended: close,
  guess_kept: same,
  retried: (job: Job, e: NextAttempt): Job => {
    const { fresh, nudge } = job.options;
    const next = pending(beginAttempt(job, e), { fresh, nudge });
    return changed(next, { elapsedMs: ZERO_CLOCKS, repeats: NO_REPEATS });
  },
  restarted: (job: Job, e: NextAttempt): Job =>
    changed(beginAttempt(job, e), {
      elapsedMs: { ...ZERO_CLOCKS, deadline: job.elapsedMs.deadline },
    }),
  run_again: (job: Job, e: NextAttempt, at: string): Job => start(beginAttempt(job, e), e, at),
  retry_withdrawn: withdrawAttempt,
} satisfies Record<Move, unknown>;

/** The events that leave the phase as it is. */
const ON_FACT = {
  evidence_taken: (job: Job, e: { kind: EvidenceKind; why?: Why }, at: string): Job =>
    changed(job, { evidence: { kind: e.kind, at, why: e.why ?? null } }),
  described: (job: Job, { detail }: { detail: Why | null }): Job => attempt(job, { detail }),
  clock_reset: (job: Job, e: { clock: ClockName }): Job => reset(job, e.clock),
  probed: (job: Job, { probe }: Pick<Job, 'probe'>): Job => changed(job, { probe }),
  key_used: (job: Job, e: { key: string }): Job => changed(job, { keys: [...job.keys, e.key] }),
  credential_issued: (job: Job, e: { id: string }): Job =>
    attempt(changed(job, { credentials: [...job.credentials, e.id] }), { hasCredential: true }),

  // What the agent says
  progressed: (job: Job): Job =>
    reset(job.attempt.stalled ? attempt(job, { stalled: false }) : job, 'idle', 'stall'),
  stalled: (job: Job): Job => attempt(job, { stalled: true }),
  news_reported: (
    job: Job,
    e: { news: Pick<Attempt, 'lastSeq' | 'lastReportAtMs' | 'permission' | 'detail' | 'data'> },
  ): Job => attempt(job, e.news),
  result_reported: (job: Job, e: Pick<Attempt, 'detail' | 'data'>, at: string): Job =>
    attempt(start(job, e, at), { detail: e.detail, data: e.data }),
  permission_answered: (job: Job): Job => attempt(job, { permission: null }),
  usage_reported: (job: Job, e: { attempt: number; usage: Usage }): Job =>
    changed(job, { usage: job.usage.with(e.attempt - 1, e.usage) }),
  request_opened: (job: Job, e: { approvals: readonly Approval[]; open: OpenRequest }): Job =>
    changed(job, { approvals: e.approvals, openRequests: [...job.openRequests, e.open] }),
  request_settled: (
    job: Job,
    { id, status, reason }: { id: string } & Pick<Approval, 'status' | 'reason'>,
    at: string,
  ): Job => ({
    ...job,
    openRequests: job.openRequests.filter((open) => open.id !== id),
    approvals: job.approvals.map((request) =>
      request.request_id === id ? { ...request, status, reason, decided_at: at } : request,
    ),
  }),
  beat_heard: (job: Job, { beat }: { beat: Beat }): Job => {
    if (job.work.kind !== 'headless') return job;
    const hadUnstoredInput = job.work.hadUnstoredInput || beat.unstored_input === true;
    return changed(job, { work: { ...job.work, lastBeat: beat.seq, hadUnstoredInput } });
  },
  checkpointed: (job: Job, e: { checkpoints: Checkpoints }): Job => {
    if (job.work.kind !== 'headless') return job;
    const checkpoints = { ...job.work.checkpoints, [job.attempt.number]: e.checkpoints };
    return changed(job, { work: { ...job.work, checkpoints } });
  },

  // Other jobs
  dependent_added: (job: Job, e: { id: string }): Job => {
    const sealed = job.sealed || job.phase !== 'final';
    return changed(job, { sealed, dependents: [...job.dependents, e.id] });
  },
  answer_received: (job: Job, { input }: { input: Input }): Job => {
    const awaiting = job.awaiting.filter((id) => id !== input.jobId);
    return changed(job, { awaiting, inputs: [...job.inputs, input] });
  },
  paths_refused: (job: Job, e: { why: Why }): Job =>
    attempt(job, { detail: e.why, waitedForPaths: true }),
  pool_counted: (job: Job, e: { empty: boolean }): Job =>
    reset(pane(job, { poolEmpty: e.empty }), 'ready'),
  loop_moved: (job: Job, e: { loop: LoopWork; deadlineMs: number }): Job =>
    changed(job, { work: e.loop, elapsedMs: { ...job.elapsedMs, deadline: e.deadlineMs } }),

  // The agents that are started for it
  repeat_used: (job: Job, { of }: { of: keyof Job['repeats'] }): Job =>
    changed(job, { repeats: { ...job.repeats, [of]: job.repeats[of] + 1 } }),
  launch_changed: (job: Job, e: { now: Partial<Launch> }): Job =>
    launches(job, { live: job.launches.live && { ...job.launches.live, ...e.now } }),
  launch_ended: (job: Job, { conversation }: Pick<Launches, 'conversation'>): Job =>
    launches(job, { live: null, conversation }),
  standing_found: (job: Job, { standing }: { standing: boolean }): Job => pane(job, { standing }),

  // Its worker
  worker_linked: (job: Job, { link }: { link: WorkerLink }): Job =>
    job.work.kind === 'worker'
      ? changed(reset(job, 'idle', 'heartbeat'), { work: { ...job.work, link } })
      : job,

  // Its code
  code_changed: (job: Job, e: { now: Partial<Code> }): Job => code(job, e.now),
  chores_planned: (job: Job, { chores }: Pick<Code, 'chores'>): Job =>
    code(job, {
      chores,
      choreNumber: (job.code?.choreNumber ?? 0) + 1,
      obstacle: null,
      granted: null,
    }),

  // Its bridge and its pane
  bridge_changed: (job: Job, { bridge }: Pick<Job, 'bridge'>): Job =>
    changed(job, { bridge, probe: 'none' }),
  pane_assigned: (job: Job, e: { pane: string; held: boolean; target: string | null }): Job => {
    const unseen = { condition: null, why: '', free: false, agentAway: false, seenBy: null };
    const assigned = { pane: e.pane, held: e.held, owned: false, ...unseen };
    return pane(job, { assignment: assigned, target: e.target, poolEmpty: false });
  },
  // Another folder does not hold the job's token.
  workdir_chosen: (job: Job, { workdir }: Pick<Job, 'workdir'>): Job => {
    const hasCredential = job.attempt.hasCredential && (job.workdir ?? workdir) === workdir;
    return attempt({ ...job, workdir }, { hasCredential, detail: null });
  },
  pane_changed: (job: Job, e: { now: Partial<PaneAssignment> }): Job => assignment(job, e.now),
  pane_left: (job: Job): Job =>
    pending(pane(job, { assignment: null, claim: null }), { interrupt: false }),
  agent_seen: (job: Job, { agent }: { agent: string }): Job => pane(job, { agent }),
  usage_limit_changed: (job: Job, { usageLimit }: Pick<Attempt, 'usageLimit'>): Job =>
    attempt(job, { usageLimit }),
  pending_changed: (job: Job, e: { now: Partial<PaneWork['pending']> }): Job => pending(job, e.now),
  claim_granted: (job: Job, { claim }: { claim: Typing }): Job =>
    pane(job, { claim, claims: claim.id }),
  claim_closed: (job: Job, e: Partial<Pick<PaneWork, 'typed'>>): Job =>
    pane(job, { claim: null, typed: e.typed ?? paneOf(job)?.typed }),
  restored: (job: Job, { leap }: { leap: number }): Job => ({
    ...pane(job, { claim: null, claims: (paneOf(job)?.claims ?? 0) + leap }),
    launches: { ...job.launches, count: job.launches.count + leap },
    code: job.code && { ...job.code, choreNumber: job.code.choreNumber + leap },
    steps: job.steps + leap,
    revision: job.steps + leap,
    skippedSteps: job.skippedSteps + leap,
    orderRevision: job.orderRevision + leap,
  }),
};

const ON_EVENT = { ...ON_MOVE, ...ON_FACT };
type Handlers = typeof ON_EVENT;

export type JobEvent = {
  [Type in keyof Handlers]: { type: Type } & (Handlers[Type] extends (
    job: Job,
    facts: infer Facts,
    at: string,
  ) => Job
    ? Facts
    : never);
}[keyof Handlers];

export function evolve(job: Job, event: JobEvent, at: string): Job {
  const apply = ON_EVENT[event.type] as (job: Job, event: JobEvent, at: string) => Job;
  const next = apply(job, event, at);
  if (!(event.type in MOVES)) return next;
  const move = event.type as Move;
  if (!canMove(job, move)) throw new Error(`"${move}" cannot move a job that is ${job.phase}.`);
  return changed(next, { phase: MOVES[move].to });
}
