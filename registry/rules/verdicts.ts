import type { Cause, VerdictReason, Why } from '../../protocol/causes.ts';
import type { Beat } from '../../protocol/runs.ts';
import type { ClosedStatus } from '../../protocol/statuses.ts';
import { expireRequests } from './approvals.ts';
import { dueClocks, limitOf, needsProbe } from './clocks.ts';
import { decide, type Events, type Step } from './decide.ts';
import { assignmentOf, type Job, type Now, startOf } from './job.ts';
import type { ClockName } from './phases.ts';
import { agentGone } from './restarts.ts';

/** Closes a job on a guess, or finally where jobwire has seen it fail, or nothing was typed. */
export function verdict(status: ClosedStatus, reason: VerdictReason, why: Why): Events {
  const isCertain = status === 'error' || reason === 'not_found' || reason === 'not_ready';
  return [
    { type: isCertain ? 'ended' : 'guessed', status, reason },
    isCertain && { type: 'described', detail: why },
    { type: 'evidence_taken', kind: reason, why },
    { type: 'alerted', kind: reason === 'cannot_run' ? reason : status, why },
    { type: 'noted', kind: 'verdict' },
  ];
}

/** J3: takes back a guess. */
export function reopen({ outcome }: Job): Events {
  if (!outcome) return null;
  const why = { kind: 'reopened', was: outcome.status } as const;
  return [{ type: 'reopened' }, { type: 'alerted', kind: 'reopened', why }];
}

/** J7 */
export function stall(
  reason: NonNullable<Beat['stall']>['reason'],
  why: Why,
  fails: boolean,
): Events {
  return [
    fails && { type: 'guessed', status: 'timed_out', reason },
    { type: 'stalled' },
    { type: 'evidence_taken', kind: reason, why },
    { type: 'alerted', kind: 'stalled', why },
    { type: 'noted', kind: 'verdict' },
  ];
}

function whyNotReady(job: Job, limit_ms: number): Cause {
  if (job.phase === 'pool') return { kind: 'no_agent', limit_ms, role: job.options.role ?? '' };
  if (!job.bridge?.online) return { kind: 'no_bridge', limit_ms, bridge: job.bridge?.name };
  const { detail } = job.attempt;
  const seen = assignmentOf(job)?.why || (typeof detail === 'string' ? detail : '');
  return { kind: 'not_ready', limit_ms, seen };
}

const WHEN_RUN_OUT: Record<ClockName, (job: Job, limit_ms: number) => Events> = {
  ready: (job, limit_ms) =>
    startOf(job) || job.phase === 'preparing'
      ? verdict('error', 'cannot_run', {
          kind: 'never_started',
          limit_ms,
          online: !!job.bridge?.online,
          bridge: job.bridge?.name,
        })
      : verdict('undelivered', 'not_ready', whyNotReady(job, limit_ms)),
  grace: (_, limit_ms) => verdict('undelivered', 'unconfirmed', { kind: 'unconfirmed', limit_ms }),
  // For a job that is provisional already, all that follows is that its agent is stopped (S5).
  deadline: (job, limit_ms) =>
    !job.outcome && verdict('timed_out', 'deadline', { kind: 'deadline', limit_ms }),
  idle: ({ evidence }, limit_ms) =>
    verdict('timed_out', 'idle', { kind: 'idle', limit_ms, last: evidence.kind }),
  stall: ({ options }, limit_ms) =>
    stall('stalled', { kind: 'stalled', limit_ms }, options.limits.on_stall === 'fail'),
  heartbeat: (job, limit_ms) =>
    job.work.kind === 'worker'
      ? agentGone(job, 'worker_gone', `The will of the worker ${job.work.name} has come.`)
      : verdict('lost', 'runner_gone', { kind: 'runner_gone', limit_ms }),
  reconcile: (_, limit_ms) => [
    { type: 'guess_kept' },
    { type: 'noted', kind: 'verdict', why: { kind: 'no_late_result', limit_ms } },
  ],
};

function expireClock(job: Job, screen: string | undefined): Events {
  const due = dueClocks(job);
  const clock = due.find((name) => job.probe === 'answered' || !needsProbe(job, name));
  if (!clock) return due.length > 0 && { type: 'probed', probe: 'asked' };
  return [
    WHEN_RUN_OUT[clock](job, limitOf(job, clock)),
    clock !== 'reconcile' && { type: 'noted', screen },
    { type: 'probed', probe: 'none' },
  ];
}

/**
 * Gives the verdict of a clock that has run out, or first asks the bridge to look (J6).
 * `screen` is the last screenful that the bridge sent, for the history.
 */
export function expire(job: Job, screen: string | undefined, now: Now): Step {
  const due: Events = (clocked) => expireRequests(clocked, now) ?? expireClock(clocked, screen);
  return decide(job, now, due);
}
