import { createHash } from 'node:crypto';
import type { Role } from '../../protocol/credentials.ts';
import type { Report } from '../../protocol/report.ts';
import type { HistoryEntry } from '../../protocol/state.ts';
import { isOpen } from '../../protocol/statuses.ts';
import { openRequest } from './approvals.ts';
import { recordUsage, withdrawRetry } from './attempts.ts';
import { checkpointBlob, outputBlob } from './blobs.ts';
import { hasRunOut } from './clocks.ts';
import type { Job, Now } from './job.ts';
import { change, type Draft, type Step } from './step.ts';

type Outcome = NonNullable<HistoryEntry['outcome']>;

/** J5: what two copies of one report have in common, or undefined if nothing marks them. */
export function fingerprintOf(report: Report): string | undefined {
  if (report.id != null) return `id:${report.id}`;
  if (report.seq == null) return undefined;
  const content = [report.event, report.detail ?? null, report.data ?? null, report.result ?? null];
  const digest = createHash('sha256').update(JSON.stringify(content)).digest('base64url');
  return `seq:${report.attempt ?? 1}:${report.seq}:${digest.slice(0, 16)}`;
}

function isResult(report: Report): report is Report & { event: 'completed' | 'error' } {
  return report.event === 'completed' || report.event === 'error';
}

/** J1, J2: a result ends the job, and replaces a guess. */
function applyResult(draft: Draft, report: Report, status: 'completed' | 'error'): Outcome {
  const { state } = draft.job;
  const late = !isOpen(state.status);
  if (late) {
    Object.assign(state, { late, revised_from: state.status });
    draft.alert('late', `The job reported ${status} after it was taken for ${state.status}.`);
  }
  draft.start();
  draft.progress();
  state.detail = report.detail ?? null;
  state.data = report.data ?? state.data;
  if (report.result != null) {
    draft.blobs[outputBlob(state.attempt)] = report.result;
    for (let index = 0; index < draft.job.checkpoints.count; index++) {
      draft.blobs[checkpointBlob(state.attempt, index)] = null;
    }
    draft.job.checkpoints = { count: 0, bytes: 0 };
  }
  draft.close(status, report.reason ?? null, true);
  draft.restOn(report.hook ? 'hook' : 'report', report.hook ?? status);
  return late ? 'late' : 'applied';
}

/** J3, J5, J6, J10: any other report shows life, and tells the news unless newer news is in. */
function applyNews(draft: Draft, report: Report): Outcome {
  const { job } = draft;
  const ageMs = report.spool_age_ms ?? 0;
  const showsLife = ageMs < job.limits.idle_timeout_ms;
  const reopens = !isOpen(job.state.status);
  if (reopens) {
    if (hasRunOut(job, 'deadline')) return 'refused';
    if (!showsLife && job.stage === 'started') return 'outdated';
    draft.reopen();
  }
  draft.start();
  if (showsLife) {
    draft.progress();
    if (report.hook) draft.restOn('hook', report.detail ?? report.hook);
    else draft.restOn(report.spool_age_ms == null ? 'report' : 'spooled_report', report.event);
  }
  const writtenAtMs = draft.now.wallMs - ageMs;
  const outdated =
    report.seq != null && job.lastSeq !== null
      ? report.seq < job.lastSeq
      : !isLatest(job, report, writtenAtMs);
  if (!outdated) {
    job.lastSeq = report.seq ?? job.lastSeq;
    if (report.spool_age_ms == null) job.lastReportAtMs = writtenAtMs;
    const asks = report.event === 'permission_required' && !report.ask;
    job.wantsPermission = asks ? (report.hook ? 'hook' : 'report') : null;
    // The agent's own words say more than the name of its last tool.
    if (!report.hook) job.state.detail = report.detail ?? job.state.detail;
    // The agent has moved on, so a person has answered in its pane.
    if (report.hook && report.hook !== 'tool' && report.hook !== 'permission')
      draft.cancelRequests('The turn is over.', (ask) => ask.byHook);
    if (report.hook === 'turn_failed')
      draft.alert('turn_failed', report.detail ?? 'The turn failed.');
    job.state.data = report.data ?? job.state.data;
  }
  if (reopens) return 'reopened';
  return outdated ? 'outdated' : 'applied';
}

/** A spool is collected in order, so its reports can only be overtaken by direct ones. */
function isLatest(job: Job, report: Report, writtenAtMs: number): boolean {
  return report.spool_age_ms == null || writtenAtMs >= job.lastReportAtMs;
}

/** A result that changes nothing is still kept, and a person hears of it (J4, J12). */
function setAside(draft: Draft, report: Report, outcome: Outcome, why: string): Outcome {
  if (isResult(report)) {
    draft.alert(outcome, `A ${report.event} report came ${why}. "jobwire logs" has it.`);
  }
  return outcome;
}

/** J11 and its one exception. */
function meaningOf(report: Report, { state }: Job): Report {
  if (report.hook !== 'turn_ended' || state.complete_on !== 'turn-end') return report;
  const detail = report.result?.trim().split('\n')[0]?.slice(0, 200);
  return { ...report, event: 'completed', detail, reason: 'turn_end' };
}

function judge(draft: Draft, report: Report): Outcome {
  const { state } = draft.job;
  const attempt = report.attempt ?? 1;
  if (isResult(report)) withdrawRetry(draft, attempt);
  recordUsage(draft, attempt, report.usage);
  if (attempt < state.attempt) {
    return setAside(draft, report, 'superseded', `for attempt ${attempt}, which was retried`);
  }
  if (attempt > state.attempt) {
    return setAside(draft, report, 'refused', `for attempt ${attempt}, which has not begun`);
  }
  if (state.final) {
    if (state.status === report.event) return 'refused';
    return setAside(draft, report, 'refused', `after the job was finally ${state.status}`);
  }
  return isResult(report) ? applyResult(draft, report, report.event) : applyNews(draft, report);
}

/**
 * Why a job takes no report from this sender, if it does not. Collectors are bridges and operators.
 * Someone else's broker does not say who sent a message, so there its access list must do.
 */
export function distrust(job: Job, sender: Role | undefined): string | undefined {
  if (job.loop) return 'A loop takes no reports. Report on the job of its present round.';
  if (!job.state.sealed || sender !== 'anonymous') return undefined;
  return 'This job passes an answer on, so it takes reports only by "jobwire emit" in its workdir.';
}

/** Kept without its fingerprint, so that the same report still counts if it comes by the spool. */
export function refuseReport(job: Job, report: Report, why: string, now: Now): Step {
  return change(job, now, (draft) => {
    setAside(draft, report, 'refused', 'from a sender that the job does not trust');
    draft.note = { kind: 'report', outcome: 'refused', report, note: why };
  });
}

/** `seen` tells whether a report with the same fingerprint came before. */
export function applyReport(job: Job, report: Report, seen: boolean, now: Now): Step {
  return change(job, now, (draft) => {
    const fingerprint = fingerprintOf(report);
    if (seen) {
      draft.note = { kind: 'report', outcome: 'duplicate', fingerprint };
      return;
    }
    const outcome = judge(draft, meaningOf(report, job));
    openRequest(draft, report);
    // An applied result's text is the job's output. Any other has only the history to keep it.
    const stored = outputBlob(job.state.attempt) in draft.blobs;
    const kept = stored ? { ...report, result: undefined } : report;
    draft.note = { kind: 'report', outcome, report: kept, fingerprint };
  });
}
