import type { CommandBody } from '../../protocol/commands.ts';
import type { ClosedStatus } from '../../protocol/statuses.ts';
import { isUnderway, type Job, type Now } from './job.ts';
import { change, conflict, type Decision, type Draft, type Step } from './step.ts';

function alreadyFinal(job: Job): Decision {
  const { job_id, status } = job.state;
  return conflict(
    `Job ${job_id} is already ${status}, and that is final. "jobwire logs ${job_id}" shows why.`,
  );
}

/** J4: a decision makes any job that is not final, final. */
function decide(draft: Draft, name: string, status: ClosedStatus, detail?: string): void {
  const { state } = draft.job;
  if (state.ended_at !== null) state.revised_from = state.status;
  state.detail = detail ?? state.detail;
  draft.close(status, name === 'resolve' ? 'resolved' : null, true);
  draft.restOn('decision', name);
  draft.note = { kind: 'decision', note: detail === undefined ? name : `${name}: ${detail}` };
}

export function cancel(job: Job, body: CommandBody<'cancel'>, now: Now): Decision {
  if (job.state.final) return alreadyFinal(job);
  const reachable = job.seat?.holds === true && job.bridgeOnline && !job.state.held;
  const interrupt = body.interrupt && reachable && (isUnderway(job) || job.typing !== null);
  return change(job, now, (draft) => {
    draft.job.owes = { ...job.owes, interrupt };
    decide(draft, 'cancel', 'cancelled', body.detail);
  });
}

export function resolve(job: Job, body: CommandBody<'resolve'>, now: Now): Decision {
  if (job.state.final) return alreadyFinal(job);
  return change(job, now, (draft) => decide(draft, 'resolve', body.status, body.detail));
}

/** A person takes the job's pane, or gives it back. */
export function setHeld(job: Job, held: boolean, now: Now): Step {
  return change(job, now, (draft) => {
    draft.job.owes = { ...job.owes, interrupt: false };
    // The bridge may still be about to press a key for a job that is final.
    draft.job.seat &&= { ...draft.job.seat, held };
    if (job.state.final || job.state.held === held) return;
    draft.job.state.held = held;
    draft.note = { kind: 'decision', note: held ? 'hold' : 'resume' };
  });
}
