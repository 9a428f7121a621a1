import type { Refusal } from '../../protocol/errors.ts';
import type { Alert, Approval, Evidence, HistoryEntry } from '../../protocol/state.ts';
import { type ClosedStatus, isOpen } from '../../protocol/statuses.ts';
import { decidingClocks, hasRunOut, needsProbe, runningClocks } from './clocks.ts';
import { copyOf } from './copy.ts';
import { blockerOf, isUnderway, type Job, type Now, seeksPane } from './job.ts';
import { orderOf } from './order.ts';

export type Note = Pick<
  HistoryEntry,
  'kind' | 'outcome' | 'note' | 'report' | 'screen' | 'fingerprint'
>;

/** What a rule gives: the job as it now stands, and the effects. */
export interface Step {
  readonly job: Job;
  /** Its `seq` is given when it is committed. */
  readonly history: HistoryEntry | null;
  readonly alerts: readonly Omit<Alert, 'seq'>[];
  /** Text to keep beside the record, by name. Null deletes it. */
  readonly blobs: Readonly<Record<string, string | null>>;
}

export type Decision = Step | { readonly refusal: Refusal };

export function conflict(message: string): Decision {
  return { refusal: { code: 'CONFLICT', message } };
}

let formatted = { wallMs: Number.NaN, text: '' };

/** The steps of a batch share one time, and so its text. */
export function timestampOf({ wallMs }: Now): string {
  if (formatted.wallMs !== wallMs) formatted = { wallMs, text: new Date(wallMs).toISOString() };
  return formatted.text;
}

/** A rule's working copy of a job, with its clocks brought up to now. */
export class Draft {
  readonly job: Job;
  readonly now: Now;
  readonly at: string;
  readonly blobs: Record<string, string | null> = {};
  readonly alerts: { kind: string; detail: string }[] = [];
  note: Note | null = null;

  constructor(job: Job, now: Now) {
    this.job = copyOf(job);
    for (const clock of runningClocks(job))
      this.job.elapsedMs[clock] += now.meshMs - job.clockedAtMs;
    this.job.clockedAtMs = now.meshMs;
    this.now = now;
    this.at = timestampOf(now);
  }

  restOn(kind: string, detail: string | null = null): void {
    this.job.state.evidence = { kind, at: this.at, detail } satisfies Evidence;
  }

  alert(kind: string, detail: string): void {
    this.alerts.push({ kind, detail });
  }

  close(status: ClosedStatus, reason: string | null, final: boolean): void {
    const { job } = this;
    Object.assign(job.state, { status, reason, final, ended_at: this.at });
    job.elapsedMs.reconcile = 0;
    job.wantsPermission = null;
    job.usageLimit = null;
    if (final) this.cancelRequests(`The job is ${status}.`);
  }

  settleRequest(id: string, status: Approval['status'], reason: string | null): void {
    const { job } = this;
    job.asks = job.asks.filter((ask) => ask.id !== id);
    job.state.approvals = job.state.approvals.map((request) =>
      request.request_id === id ? { ...request, status, reason, decided_at: this.at } : request,
    );
  }

  cancelRequests(why: string, which: (ask: Job['asks'][number]) => boolean = () => true): void {
    for (const { id } of this.job.asks.filter(which)) this.settleRequest(id, 'cancelled', why);
  }

  /** Takes back a provisional status (J3). `finish` works out which open one it becomes. */
  reopen(): void {
    const { job } = this;
    this.alert('reopened', `The job is alive after all, having been ${job.state.status}.`);
    Object.assign(job.state, { status: 'running', ended_at: null });
    job.elapsedMs.idle = 0;
    job.elapsedMs.heartbeat = 0;
  }

  /** The agent has the prompt. */
  start(): void {
    const { job } = this;
    if (job.stage === 'started') return;
    if (!isUnderway(job)) job.state.detail = null;
    job.stage = 'started';
    job.state.started_at = this.at;
  }

  /** Real progress, which is also a sign of life (J6, J7). */
  progress(): void {
    this.job.elapsedMs.idle = 0;
    this.job.elapsedMs.stall = 0;
    this.job.state.stalled = false;
  }
}

function pendingReason(job: Job): string | null {
  if (job.state.held && job.stage === 'waiting') return 'held';
  if (seeksPane(job)) return job.bridgeOnline ? 'locating' : 'no_bridge';
  if (job.stage === 'pooled') return job.poolEmpty ? 'no_agent' : 'pool';
  if (['after', 'reserving', 'queued'].includes(job.stage)) return job.stage;
  if (job.stage === 'typed' || job.typing) return 'typing';
  return job.stage === 'waiting' ? (job.seat?.condition ?? 'checking') : null;
}

/** An open status is never set: it follows from the stage and the blockers. */
function describeOpen(draft: Draft, before: Job): void {
  const { job } = draft;
  const blocker = blockerOf(job);
  const started = job.stage === 'started' || job.stage === 'looping';
  job.state.status = blocker ? 'blocked' : started ? 'running' : 'pending';
  job.state.reason = blocker ?? (started ? null : pendingReason(job));
  if (!blocker && before.state.status === 'blocked') job.elapsedMs.idle = 0;
  // Each request has an alert of its own.
  if (blocker && blocker !== 'approval' && blocker !== before.state.reason) {
    const until = job.state.reset_at ? ` until ${job.state.reset_at}` : '';
    draft.alert('blocked', `The job is blocked by ${blocker}${until}.`);
  }
}

/** A closed job gives up its pane once nothing of its own can be running there (D2). */
function leaveSeat(job: Job): void {
  if (!job.seat?.holds || isOpen(job.state.status) || job.typing || job.owes.interrupt) return;
  if (job.state.final || job.stage === 'waiting') job.seat = { ...job.seat, holds: false };
}

function differs(before: object | null, after: object | null): boolean {
  if (!before || !after) return before !== after;
  for (const field in after) if (before[field as never] !== after[field as never]) return true;
  return false;
}

function entryOf(note: Note, { job, at }: Draft, before: Job): HistoryEntry {
  const { state } = job;
  return {
    seq: 0,
    job_id: state.job_id,
    revision: job.steps,
    at,
    kind: note.kind,
    outcome: note.outcome,
    note: note.note,
    report: note.report,
    screen: note.screen,
    fingerprint: note.fingerprint,
    evidence: state.evidence === before.state.evidence ? undefined : state.evidence,
    attempt: state.attempt,
    status: state.status,
    reason: state.reason,
    final: state.final,
  };
}

function finish(draft: Draft, before: Job): Step {
  const { job, at } = draft;
  const { state } = job;
  const resetAtMs = job.usageLimit?.resetAtMs ?? null;
  state.reset_at = resetAtMs === null ? null : new Date(resetAtMs).toISOString();
  if (isOpen(state.status)) describeOpen(draft, before);
  leaveSeat(job);
  if (job.probe !== 'none') {
    const due = decidingClocks(job).some(
      (clock) => hasRunOut(job, clock) && needsProbe(job, clock),
    );
    if (!due) job.probe = 'none';
  }
  if (differs(orderOf(before), orderOf(job))) job.orderRevision++;

  const moved = state.status !== before.state.status || state.reason !== before.state.reason;
  const note = draft.note ?? (moved || draft.alerts.length > 0 ? { kind: 'observation' } : null);
  const changed =
    job.steps === 0 || state.evidence !== before.state.evidence || differs(before.state, state);
  if (note || changed) job.steps++;
  if (changed) {
    state.revision = job.steps;
    state.updated_at = at;
  } else {
    job.state = before.state;
  }

  const { job_id } = state;
  return {
    job,
    history: note && entryOf(note, draft, before),
    alerts: draft.alerts.map(({ kind, detail }) => {
      return { id: `${job_id}:${job.steps}:${kind}`, kind, job_id, detail, at };
    }),
    blobs: draft.blobs,
  };
}

/** Runs a rule on a copy of the job, and works out what follows from the result. */
export function change(job: Job, now: Now, rule: (draft: Draft) => void): Step {
  const draft = new Draft(job, now);
  rule(draft);
  return finish(draft, job);
}
