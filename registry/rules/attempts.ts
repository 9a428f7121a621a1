import type { CommandBody } from '../../protocol/commands.ts';
import { isOpen } from '../../protocol/statuses.ts';
import { sumUsage, tokensOf, type Usage } from '../../protocol/usage.ts';
import { leavePane, stageAfter } from './gates.ts';
import { type Job, type Now, zeroClocks } from './job.ts';
import { change, conflict, type Decision, type Draft } from './step.ts';

const MAX_ATTEMPTS = 100;

/** Takes an attempt's running total, which only grows, in place of the one before. */
export function recordUsage(
  { job }: Draft,
  attempt: number,
  usage: Usage | null | undefined,
): void {
  const { state } = job;
  const known = state.attempt_usage[attempt - 1];
  if (!usage || known === undefined || JSON.stringify(known) === JSON.stringify(usage)) return;
  if (known && tokensOf(usage) < tokensOf(known)) return;
  state.attempt_usage = state.attempt_usage.with(attempt - 1, usage);
  state.usage = sumUsage(state.attempt_usage);
}

function beginNext(draft: Draft, why: string): void {
  const { job } = draft;
  const { state } = job;
  const { status, final, detail } = state;
  draft.cancelRequests('The job was retried.');
  job.earlier = [
    ...job.earlier,
    { status, provisional: !final && !isOpen(status), checkpoints: job.checkpoints, detail },
  ];
  Object.assign(state, {
    attempt: state.attempt + 1,
    status: 'pending',
    final: false,
    late: false,
    revised_from: null,
    stalled: false,
    detail: null,
    data: null,
    started_at: null,
    ended_at: null,
    attempt_usage: [...state.attempt_usage, null],
  });
  Object.assign(job, {
    lastSeq: null,
    lastBeat: 0,
    typed: null,
    wantsPermission: null,
    hasCredential: false,
    probe: 'none',
  });
  job.checkpoints = { count: 0, bytes: 0 };
  draft.restOn('retry', why);
  draft.note = { kind: 'decision', note: `retry: ${why}` };
}

/** J12: the runner's own retry. The job stays open, and its deadline runs on. */
function retryAutomatically(job: Job, from: { attempt: number; why: string }, now: Now): Decision {
  if (job.state.final || job.state.attempt !== from.attempt || job.state.reason === 'deadline') {
    return conflict(`Job ${job.state.job_id} has ended or been retried meanwhile.`);
  }
  return change(job, now, (draft) => {
    beginNext(draft, from.why);
    draft.job.state.started_at = draft.at;
    draft.progress();
  });
}

export interface Retrying {
  readonly body: CommandBody<'retry'>;
  /** Its place in the queue: behind all that is there now. */
  readonly turn: number;
  readonly bridgeOnline: boolean;
}

/** J12 */
export function retry(job: Job, { body, turn, bridgeOnline }: Retrying, now: Now): Decision {
  const { job_id, status, attempt } = job.state;
  if (attempt >= MAX_ATTEMPTS)
    return conflict(`Job ${job_id} has had ${attempt} attempts. Submit a new one.`);
  if (job.loop)
    return conflict(
      `Job ${job_id} is a loop. Retry its job ${job.loop.leg ?? ''} while that is provisional, or submit it again.`,
    );
  if (body.automatic) return retryAutomatically(job, body.automatic, now);
  if (isOpen(status))
    return conflict(`Job ${job_id} is still ${status}. Wait for it or cancel it first.`);
  if (job.typing?.kind === 'prompt')
    return conflict(`Job ${job_id} is being typed. Try again once its bridge has finished.`);
  return change(job, now, (draft) => {
    beginNext(draft, `attempt ${attempt} was ${status}`);
    // The target is looked up again, unless the pane is still owed a key.
    const stays =
      job.seat?.holds && (job.typing !== null || job.owes.interrupt) && job.scopes.length === 0;
    Object.assign(draft.job, {
      turn,
      bridgeOnline,
      elapsedMs: zeroClocks(),
      stage: stays ? 'waiting' : stageAfter('start', job),
      typing: stays ? job.typing : null,
      seat: stays ? job.seat : null,
      owes: { ...job.asked, interrupt: !!stays && job.owes.interrupt },
    } satisfies Partial<Job>);
    draft.job.state.held = draft.job.seat?.held ?? false;
    if (job.state.role !== null && !stays) leavePane(draft);
  });
}

/** J12: a result of the attempt before, which was only a guess, beats a retry that has not begun. */
export function withdrawRetry(draft: Draft, reportedAttempt: number): void {
  const { job } = draft;
  const { state } = job;
  const before = job.earlier.at(-1);
  const unclaimed =
    job.stage !== 'typed' && job.stage !== 'started' && job.typing?.kind !== 'prompt';
  if (reportedAttempt !== state.attempt - 1 || !before?.provisional) return;
  if (!unclaimed || !isOpen(state.status)) return;
  job.earlier = job.earlier.slice(0, -1);
  job.checkpoints = before.checkpoints;
  state.attempt_usage = state.attempt_usage.slice(0, -1);
  state.attempt = reportedAttempt;
  state.status = before.status;
}
