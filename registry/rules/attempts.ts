import { isDeepStrictEqual } from 'node:util';
import { causeOf, type Why, wordsOf } from '../../protocol/causes.ts';
import type { CommandBody } from '../../protocol/commands.ts';
import { MAX_ATTEMPTS } from '../../protocol/limits.ts';
import type { Report } from '../../protocol/report.ts';
import { tokensOf, type Usage } from '../../protocol/usage.ts';
import { cancelRequests } from './approvals.ts';
import { MESSAGE_BLOB } from './blobs.ts';
import { conflict, type Decision, decide, type Events } from './decide.ts';
import { noted } from './decisions.ts';
import {
  type EarlierAttempt,
  hasPrompt,
  type Job,
  type Now,
  paneOf,
  startOf,
  targetOf,
} from './job.ts';
import { canMove, isOpen } from './phases.ts';
import { statusOf } from './state.ts';

/** Takes an attempt's running total, which only grows, in place of the one before. */
export function recordUsage(job: Job, attempt: number, usage: Usage | undefined): Events {
  const known = job.usage[attempt - 1];
  if (!usage || known === undefined || isDeepStrictEqual(known, usage)) return null;
  return tokensOf(usage) >= tokensOf(known) && { type: 'usage_reported', attempt, usage };
}

/** J17: it never began, only because a job that it follows had failed. */
export function wasSkipped({ outcome, evidence }: Job): boolean {
  return outcome?.status === 'cancelled' && evidence.kind === 'predecessor';
}

/** Nobody worked on a skipped attempt, so whoever has its number is at work on the next. */
export function attemptMeantBy({ earlier }: Job, report: Report): number {
  let attempt = report.attempt ?? 1;
  while (earlier[attempt - 1]?.skipped) attempt++;
  return attempt;
}

/** The present attempt, as it goes on record when the next begins. */
export function asEarlier(job: Job): EarlierAttempt {
  const { bridge, workdir, attempt } = job;
  return {
    status: statusOf(job).status,
    provisional: job.phase === 'provisional',
    skipped: wasSkipped(job),
    hadPrompt: hasPrompt(job) || paneOf(job)?.claim?.kind === 'prompt',
    ...(job.work.kind === 'worker' && { worker: job.work.name }),
    detail: attempt.detail && wordsOf(attempt.detail),
    place:
      bridge && workdir !== null ? { bridge: bridge.name, workdir, target: targetOf(job) } : null,
  };
}

function nextAttempt(
  job: Job,
  type: 'retried' | 'run_again',
  queuePlace: number,
  why: Why,
): Events {
  const automatic = type === 'run_again';
  return [
    !automatic && cancelRequests(job, 'The job was retried.'),
    { type, before: asEarlier(job), queuePlace, again: { cause: 'retry', why, automatic } },
    { type: 'evidence_taken', kind: 'retry', why },
    noted('retry', wordsOf(why)),
  ];
}

/** J12: the runner's own retry. The job stays open, and its deadline runs on. */
function runAgain(job: Job, from: { attempt: number; why: string }, now: Now): Decision {
  const isOver = job.attempt.number !== from.attempt || job.outcome?.reason === 'deadline';
  if (
    isOver ||
    job.work.kind === 'pane' ||
    job.work.kind === 'worker' ||
    startOf(job) ||
    !canMove(job, 'run_again')
  )
    return conflict(`Job ${job.id} has ended or been retried meanwhile.`);
  const next = nextAttempt(job, 'run_again', job.attempt.queuePlace, from.why);
  return decide(job, now, next, { type: 'progressed' });
}

export interface Retrying {
  /** Behind all that waits now. */
  readonly queuePlace: number;
  /** A final job is not told when bridges come and go. */
  readonly bridge: Job['bridge'];
  readonly automatic?: CommandBody<'retry'>['automatic'];
  readonly message?: string;
  /** J17: the job whose retry brings this one back. */
  readonly predecessor?: string;
}

/** J12 */
export function retry(job: Job, how: Retrying, now: Now): Decision {
  const { id, work, outcome } = job;
  const attempt = job.attempt.number;
  const { claim, pending } = paneOf(job) ?? {};
  if (job.evidence.kind === 'damaged')
    return conflict(
      `The record of job ${id} was damaged, so its options are lost. Submit it again.`,
    );
  if (attempt >= MAX_ATTEMPTS)
    return conflict(`Job ${id} has had ${attempt} attempts. Submit a new one.`);
  if (work.kind === 'loop' && work.leg !== null)
    return conflict(
      `Job ${id} is a loop. Retry its job ${work.leg} while that is provisional, or submit it again.`,
    );
  if (how.automatic) return runAgain(job, how.automatic, now);
  // A script may retry a job and then its followers, which the first retry has brought back.
  const message: Events = { type: 'stored', name: MESSAGE_BLOB, text: how.message || null };
  if (!outcome && causeOf(job.evidence.why)?.kind === 'predecessor_retried')
    return decide(job, now, message);
  if (!outcome)
    return conflict(`Job ${id} is still ${statusOf(job).status}. Wait for it or cancel it first.`);
  if (claim?.kind === 'prompt')
    return conflict(`Job ${id} is being typed. Try again once its bridge has finished.`);
  const why: Why = how.predecessor
    ? { kind: 'predecessor_retried', job_id: how.predecessor }
    : { kind: 'retried', attempt, status: outcome.status };
  // The target is looked up again, unless a key is still to be pressed in its pane.
  const keepsPane =
    (claim || pending?.interrupt) && job.options.reserve.length === 0 && !startOf(job);
  return decide(job, now, [
    nextAttempt(job, 'retried', how.queuePlace, why),
    message,
    { type: 'bridge_changed', bridge: how.bridge },
    !keepsPane && { type: 'pane_left' },
  ]);
}

/** J12: a result of the attempt before, which was only a guess, beats a retry that has not begun. */
export function withdrawRetry(job: Job, reportedAttempt: number): Events {
  const before = job.earlier.at(-1);
  if (reportedAttempt !== job.attempt.number - 1 || !before?.provisional) return null;
  const mayHavePrompt = paneOf(job)
    ? paneOf(job)?.claim?.kind === 'prompt'
    : job.phase === 'starting';
  const hasBegun = !canMove(job, 'retry_withdrawn') || mayHavePrompt;
  return isOpen(job) && !hasBegun && { type: 'retry_withdrawn', before };
}
