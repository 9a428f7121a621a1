import type { Why } from '../../protocol/causes.ts';
import { type AttemptCause, DEFAULT_RESTARTS } from '../../protocol/launches.ts';
import { MAX_ATTEMPTS } from '../../protocol/limits.ts';
import { asEarlier } from './attempts.ts';
import { hasRunOut } from './clocks.ts';
import type { Events } from './decide.ts';
import { leaveGates } from './gates.ts';
import { type Job, paneOf, startOf } from './job.ts';
import { canMove, isFinishing, isOpen } from './phases.ts';
import { verdict } from './verdicts.ts';

// J16: the attempts that jobwire begins by itself.

export function canGoAgain(job: Job): boolean {
  const hasTime = job.attempt.number < MAX_ATTEMPTS && !hasRunOut(job, 'deadline');
  return hasTime && canMove(job, 'restarted');
}

export function hasRestartsLeft(job: Job): boolean {
  const isOurs = startOf(job) || paneOf(job)?.standing;
  const allowed = job.options.restarts ?? (isOurs ? DEFAULT_RESTARTS : 0);
  return job.repeats.restarts < allowed && canGoAgain(job);
}

/** The job keeps its paths, its requests and its place in the queue, and publishes no result. */
export function goAgain(job: Job, cause: AttemptCause, why: Why, noted: Why = why): Events {
  // A result that the last agent still gives beats an attempt that has not begun (J12).
  const provisional = cause === 'crash' || cause === 'usage_limit';
  const status = provisional ? (job.outcome?.status ?? 'lost') : 'error';
  const before = { ...asEarlier(job), status, provisional };
  const { queuePlace } = job.attempt;
  // A named pane is kept, so that the jobs behind this one stay there. Work that is sent
  // back goes to the agent that did it.
  const keepsPane = job.options.target !== undefined || (isFinishing(job) && !startOf(job));
  return [
    { type: 'restarted', before, queuePlace, again: { cause, why, automatic: true } },
    !keepsPane && { type: 'pane_left' },
    leaveGates,
    { type: 'evidence_taken', kind: 'restart', why: noted },
    { type: 'noted', kind: 'verdict', why: noted },
  ];
}

/** S3: the agent has been seen to be gone, and gave no result. */
export function agentGone(
  job: Job,
  reason: 'pane_gone' | 'agent_exited' | 'worker_gone',
  seen: string,
): Events {
  if (!hasRestartsLeft(job)) return isOpen(job) && verdict('lost', reason, seen);
  const why = { kind: 'crashed', attempt: job.attempt.number, seen } as const;
  return [
    { type: 'repeat_used', of: 'restarts' },
    goAgain(job, 'crash', why),
    { type: 'alerted', kind: 'restarted', why },
  ];
}
