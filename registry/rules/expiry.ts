import { formatDuration } from '../../protocol/durations.ts';
import type { Beat } from '../../protocol/runs.ts';
import type { ClosedStatus } from '../../protocol/statuses.ts';
import { expireRequests } from './approvals.ts';
import { decidingClocks, hasRunOut, limitOf, needsProbe } from './clocks.ts';
import type { ClockName, Job, Now } from './job.ts';
import { change, type Draft, type Step } from './step.ts';

/** Closes a job on a guess, or finally where it is certain that nothing was typed. */
export function pronounce(draft: Draft, status: ClosedStatus, reason: string, why: string): void {
  const final = reason === 'not_found' || reason === 'not_ready';
  draft.close(status, reason, final);
  draft.restOn(reason, why);
  draft.alert(status, why);
  draft.note = { kind: 'verdict' };
  if (final) draft.job.state.detail = why;
}

function whyNotReady(job: Job): string {
  if (job.stage === 'pooled')
    return `No agent has the role ${job.state.role}. Add one with "jobwire agent register".`;
  if (!job.bridgeOnline) return 'No bridge is online. Start one with "jobwire bridge".';
  return job.seat?.why || job.state.detail || 'The bridge could not read the multiplexer.';
}

/** J7 */
export function stall(draft: Draft, { reason, why, fails }: NonNullable<Beat['stall']>): void {
  if (fails) draft.close('timed_out', reason, false);
  draft.job.state.stalled = true;
  draft.restOn(reason, why);
  draft.alert('stalled', why);
  draft.note = { kind: 'verdict' };
}

const VERDICTS: Record<ClockName, (draft: Draft, limit: string) => void> = {
  ready: (draft, limit) => {
    const why = `Nothing was typed in ${limit}. ${whyNotReady(draft.job)}`;
    pronounce(draft, 'undelivered', 'not_ready', why);
  },
  grace: (draft, limit) => {
    const why = `The prompt may have been typed, but nothing confirmed it within ${limit}.`;
    pronounce(draft, 'undelivered', 'unconfirmed', why);
  },
  deadline: (draft, limit) => {
    pronounce(draft, 'timed_out', 'deadline', `The job had no result within ${limit}.`);
  },
  idle: (draft, limit) => {
    const why = `No sign of life for ${limit}. The last evidence was "${draft.job.state.evidence.kind}".`;
    pronounce(draft, 'timed_out', 'idle', why);
  },
  stall: (draft, limit) => {
    const fails = draft.job.limits.on_stall === 'fail';
    stall(draft, { reason: 'stalled', why: `No real progress for ${limit}.`, fails });
  },
  heartbeat: (draft, limit) => {
    pronounce(draft, 'lost', 'runner_gone', `The runner has not been heard from for ${limit}.`);
  },
  reconcile: (draft, limit) => {
    draft.job.state.final = true;
    draft.note = { kind: 'verdict', note: `No result came within ${limit}: the status is final.` };
  },
};

/**
 * Gives the verdict of a clock that has run out, or first asks the bridge to look (J6).
 * `screen` is the last screenful that the bridge sent, for the history.
 */
export function expire(job: Job, screen: string | undefined, now: Now): Step {
  return change(job, now, (draft) => {
    if (expireRequests(draft)) return;
    const overMs = (clock: ClockName): number => draft.job.elapsedMs[clock] - limitOf(job, clock);
    const due = decidingClocks(draft.job)
      .filter((clock) => hasRunOut(draft.job, clock))
      .sort((a, b) => overMs(b) - overMs(a));
    const clock = due.find((name) => job.probe === 'answered' || !needsProbe(job, name));
    if (clock) {
      VERDICTS[clock](draft, formatDuration(limitOf(job, clock)));
      if (draft.note && clock !== 'reconcile') draft.note = { ...draft.note, screen };
      draft.job.probe = 'none';
    } else if (due.length > 0) {
      draft.job.probe = 'asked';
    }
  });
}
