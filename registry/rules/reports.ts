import { createHash } from 'node:crypto';
import { isResultEvent } from '../../protocol/basics.ts';
import type { Cause } from '../../protocol/causes.ts';
import type { Role } from '../../protocol/credentials.ts';
import type { Report } from '../../protocol/report.ts';
import type { HistoryEntry } from '../../protocol/state.ts';
import { cancelRequests, openRequest } from './approvals.ts';
import { attemptMeantBy, recordUsage, withdrawRetry } from './attempts.ts';
import { checkpointBlob, outputBlob } from './blobs.ts';
import { hasRunOut } from './clocks.ts';
import { decide, type Events, type Step } from './decide.ts';
import { canBeClaimed, claim } from './finishing.ts';
import { checkpointsOf, type Job, type Now, type OpenRequest, paneOf } from './job.ts';
import { canMove, isFinishing, isOpen, isUndelivered } from './phases.ts';
import { shortened } from './state.ts';
import { reopen } from './verdicts.ts';

type Result = Report & { event: 'completed' | 'error' };

/** J5: what two copies of one report have in common, or undefined if nothing marks them. */
export function fingerprintOf(report: Report): string | undefined {
  if (report.id != null) return `id:${report.id}`;
  if (report.seq == null) return undefined;
  const content = [report.event, report.detail ?? null, report.data ?? null, report.result ?? null];
  const digest = createHash('sha256').update(JSON.stringify(content)).digest('base64url');
  return `seq:${report.attempt ?? 1}:${report.seq}:${digest.slice(0, 16)}`;
}

export function isResult(report: Report): report is Result {
  return isResultEvent(report.event);
}

function judged(outcome: NonNullable<HistoryEntry['outcome']>, why?: Cause): Events {
  return { type: 'noted', outcome, why };
}

/** The answer replaces the checkpoints that led up to it. */
function storeAnswer(job: Job, text: string): Events {
  const { number } = job.attempt;
  return [
    { type: 'stored', name: outputBlob(number), text },
    Array.from({ length: checkpointsOf(job, number).count }, (_, index): Events => {
      return { type: 'stored', name: checkpointBlob(number, index), text: null };
    }),
    { type: 'checkpointed', checkpoints: { count: 0, bytes: 0 } },
  ];
}

/** V1: for a job with a worktree or a check, `completed` is only what its agent says. */
function isClaim(job: Job, report: Report): boolean {
  return report.event === 'completed' && job.code !== null;
}

/** J1, J2: a result ends the job, and replaces a guess. */
function applyResult(job: Job, report: Result, sent: Report): Events {
  const { event: status, hook, result, detail = null } = report;
  const was = job.outcome?.status;
  const [reason, late] = [report.reason ?? null, was !== undefined];
  return [
    was && { type: 'alerted', kind: 'late', why: { kind: 'late', status, was } },
    { type: 'result_reported', detail, data: report.data ?? job.attempt.data },
    { type: 'progressed' },
    // An applied result's text is the job's output. Any other has only the history to keep it.
    result != null && [
      storeAnswer(job, result),
      { type: 'noted', report: { ...sent, result: undefined } },
    ],
    isClaim(job, report) ? claim(job, reason, late) : { type: 'ended', status, reason, late },
    { type: 'evidence_taken', kind: hook ? 'hook' : 'report', why: hook ?? status },
    status === 'error' &&
      !was && {
        type: 'alerted',
        kind: status,
        why: shortened(detail ?? 'Its agent reported an error.'),
      },
    judged(was ? 'late' : 'applied'),
  ];
}

/** J5. A spool is collected in order, so its reports can only be overtaken by direct ones. */
function isOvertaken({ attempt }: Job, report: Report, now: Now): boolean {
  if (report.seq != null && attempt.lastSeq !== null) return report.seq < attempt.lastSeq;
  return report.spool_age_ms != null && now.wallMs - report.spool_age_ms < attempt.lastReportAtMs;
}

function takeNews(job: Job, report: Report, now: Now): Events {
  const { attempt } = job;
  const { hook, detail } = report;
  const asks = report.event === 'permission_required' && !report.ask;
  const news = {
    lastSeq: report.seq ?? attempt.lastSeq,
    lastReportAtMs: report.spool_age_ms == null ? now.wallMs : attempt.lastReportAtMs,
    permission: asks ? (hook ? 'hook' : 'report') : null,
    // The agent's own words say more than the name of its last tool.
    detail: hook ? attempt.detail : (detail ?? attempt.detail),
    data: report.data ?? attempt.data,
  } as const;
  // The agent has moved on, so a person has answered in its pane.
  const hasMovedOn = hook !== undefined && hook !== 'tool' && hook !== 'permission';
  // J16: a new agent may yet ask what the last one did.
  const isOver = (request: OpenRequest): boolean =>
    request.byHook && (hook !== 'prompt' || request.attempt === attempt.number);
  return [
    { type: 'news_reported', news },
    hasMovedOn && cancelRequests(job, 'The turn is over.', isOver),
    hook === 'turn_failed' && { type: 'alerted', kind: hook, why: detail ?? 'The turn failed.' },
  ];
}

function evidenceOf({ hook, detail, event, spool_age_ms }: Report): Events {
  if (hook) return { type: 'evidence_taken', kind: 'hook', why: shortened(detail ?? hook) };
  const kind = spool_age_ms == null ? 'report' : 'spooled_report';
  return { type: 'evidence_taken', kind, why: event };
}

/** J3, J5, J6, J10, J15: any other report shows life, and tells the news unless newer news is in. */
function applyNews(job: Job, report: Report, now: Now): Events {
  // An agent may report before its bridge has said that the prompt is typed.
  if (isUndelivered(job) && paneOf(job)?.claim?.kind !== 'prompt')
    return judged('outdated', { kind: 'not_delivered' });
  const showsLife = (report.spool_age_ms ?? 0) < job.options.limits.idle_timeout_ms;
  if (!isOpen(job) && hasRunOut(job, 'deadline')) return judged('refused');
  if (!isOpen(job) && !showsLife && job.attempt.startedAt !== null) return judged('outdated');
  const isOld = isOvertaken(job, report, now);
  return [
    reopen,
    canMove(job, 'started') && { type: 'started' },
    showsLife && [{ type: 'progressed' }, evidenceOf(report)],
    !isOld && ((started) => takeNews(started, report, now)),
    judged(!isOpen(job) ? 'reopened' : isOld ? 'outdated' : 'applied'),
  ];
}

/** A result that changes nothing is still kept, and a person hears of it (J4, J12). */
function setAside(report: Report, outcome: 'refused' | 'superseded', why: Cause): Events {
  return [isResult(report) && { type: 'alerted', kind: outcome, why }, judged(outcome)];
}

/** J11 and its one exception. */
function meaningOf(report: Report, { options }: Job): Report {
  if (report.hook !== 'turn_ended' || options.complete_on !== 'turn-end') return report;
  const detail = report.result?.trim().split('\n')[0]?.slice(0, 200);
  return { ...report, event: 'completed', detail, reason: 'turn_end' };
}

function judge(job: Job, report: Report, sent: Report, attempt: number, now: Now): Events {
  const about = { event: report.event, attempt };
  if (attempt < job.attempt.number)
    return setAside(report, 'superseded', { kind: 'old_attempt', ...about });
  if (attempt > job.attempt.number)
    return setAside(report, 'refused', { kind: 'future_attempt', ...about });
  if (job.phase === 'final' && job.outcome) {
    const { status } = job.outcome;
    if (status === report.event) return judged('refused');
    return setAside(report, 'refused', { kind: 'already_final', status, ...about });
  }
  if (isFinishing(job))
    return isClaim(job, report)
      ? judged('refused')
      : setAside(report, 'refused', { kind: 'already_claimed', ...about });
  if (isClaim(job, report) && !canBeClaimed(job))
    return setAside(report, 'refused', { kind: 'nothing_to_check', ...about });
  return isResult(report) ? applyResult(job, report, sent) : applyNews(job, report, now);
}

/** `seen` tells whether a report with the same fingerprint came before. */
export function applyReport(job: Job, sent: Report, seen: boolean, now: Now): Step {
  const fingerprint = fingerprintOf(sent);
  const noted: Events = {
    type: 'noted',
    kind: 'report',
    fingerprint,
    report: seen ? undefined : sent,
  };
  if (seen) return decide(job, now, noted, judged('duplicate'));
  const report = meaningOf(sent, job);
  const attempt = attemptMeantBy(job, report);
  return decide(job, now, [
    noted,
    isResult(report) && withdrawRetry(job, attempt),
    (present) => recordUsage(present, attempt, report.usage),
    (present) => judge(present, report, sent, attempt, now),
    (present) => openRequest(present, sent, attempt, now),
  ]);
}

/**
 * Why a job takes no report from this sender, if it does not. Collectors are bridges and operators.
 * Someone else's broker does not say who sent a message, so there its access list must do.
 */
export function distrust(job: Job, sender: Role | undefined): Cause | undefined {
  if (job.work.kind === 'loop') return { kind: 'report_on_loop' };
  return job.sealed && sender === 'anonymous' ? { kind: 'sealed' } : undefined;
}

/** Kept without its fingerprint, so that the same report still counts if it comes by the spool. */
export function refuseReport(job: Job, report: Report, why: Cause, now: Now): Step {
  const { event, attempt } = report;
  return decide(job, now, [
    why.kind !== 'rule_failed' &&
      setAside(report, 'refused', { kind: 'untrusted', event, attempt: attempt ?? 1 }),
    { type: 'noted', kind: 'report', outcome: 'refused', report, why },
  ]);
}
