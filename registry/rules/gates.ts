import type { Liveness } from '../../protocol/bridge.ts';
import { isOpen } from '../../protocol/statuses.ts';
import type { Job, Now, Stage } from './job.ts';
import { change, type Draft, type Step } from './step.ts';

// Before it goes to an agent a job may wait for other jobs, then for its paths, then for its pool.

export function stageAfter(gate: 'start' | 'after' | 'reserving', job: Job): Stage {
  if (gate === 'start' && job.awaiting.length > 0) return 'after';
  if (gate !== 'reserving' && job.scopes.length > 0) return 'reserving';
  if (job.loop) return 'looping';
  if (job.state.role !== null) return 'pooled';
  return job.state.target === null ? 'handed' : 'locating';
}

/** Another job will act on this one's answer, so only its own agent may give that. */
export function addDependent(job: Job, dependent: string, now: Now): Step {
  return change(job, now, (draft) => {
    draft.job.dependents = [...job.dependents, dependent];
    if (!job.state.final) draft.job.state.sealed = true;
  });
}

/** Only a final status counts: a timeout may yet be replaced by a late completion. */
export function followPredecessor(job: Job, before: Job, now: Now): Step {
  const { job_id, status, final, attempt } = before.state;
  return change(job, now, (draft) => {
    if (
      job.stage !== 'after' ||
      !isOpen(job.state.status) ||
      !final ||
      !job.awaiting.includes(job_id)
    )
      return;
    if (status !== 'completed') {
      const why = `It was to follow job ${job_id}, which ended ${status}.`;
      draft.job.state.detail = why;
      draft.close('cancelled', 'predecessor_failed', true);
      draft.restOn('predecessor', why);
      draft.alert('cancelled', why);
      draft.note = { kind: 'verdict' };
      return;
    }
    draft.job.awaiting = job.awaiting.filter((id) => id !== job_id);
    draft.job.inputs = [
      ...job.inputs,
      { label: `The answer of job ${job_id}`, jobId: job_id, attempt },
    ];
    if (draft.job.awaiting.length === 0) draft.job.stage = stageAfter('after', job);
  });
}

/** `obstacle` says whose paths the job waits for. Null: it has them now. */
export function followPaths(job: Job, obstacle: string | null, now: Now): Step {
  return change(job, now, (draft) => {
    draft.job.state.detail = obstacle;
    if (obstacle === null) draft.job.stage = stageAfter('reserving', job);
    else draft.job.waitedForPaths = true;
  });
}

export function assign(job: Job, agent: string, liveness: Liveness, now: Now): Step {
  return change(job, now, (draft) => {
    const { state } = draft.job;
    Object.assign(draft.job, {
      stage: 'queued',
      bridge: liveness.bridge,
      bridgeOnline: true,
      poolEmpty: false,
    } satisfies Partial<Job>);
    draft.job.seat = {
      pane: liveness.pane,
      holds: false,
      condition: null,
      why: '',
      free: false,
      held: false,
    };
    state.target = liveness.target;
    state.workdir = job.namedWorkdir ?? liveness.folder ?? job.folder;
    draft.note = { kind: 'delivery', note: `given to ${agent}` };
  });
}

/** Nothing has been typed, and another agent of the pool may be ready sooner. */
export function returnToPool(draft: Draft): void {
  leavePane(draft);
  draft.job.stage = 'pooled';
}

/** Undoes `assign`. */
export function leavePane({ job }: Draft): void {
  Object.assign(job, {
    seat: null,
    bridge: null,
    bridgeOnline: false,
    usageLimit: null,
    hasCredential: false,
  } satisfies Partial<Job>);
  Object.assign(job.state, {
    target: null,
    workdir: null,
    detail: null,
    held: false,
    agent: job.namedAgent,
  });
  job.owes = { ...job.asked, interrupt: false };
}

/** A job whose role no agent has is given up like one whose pane is never ready. */
export function setPoolEmpty(job: Job, poolEmpty: boolean, now: Now): Step {
  return change(job, now, (draft) => {
    draft.job.poolEmpty = poolEmpty;
    draft.job.elapsedMs.ready = 0;
  });
}
