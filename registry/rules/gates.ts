import type { Liveness } from '../../protocol/bridge.ts';
import { type Cause, wordsOf } from '../../protocol/causes.ts';
import { decide, type Events, type Step } from './decide.ts';
import { assignmentOf, type Job, type Now, paneOf, startOf } from './job.ts';

// Before it goes to an agent a job may wait for other jobs, then for its paths, its turn in its
// group and its worktree, and then for its pool or for capacity.

export function leaveGates(job: Job): Events {
  if (job.work.kind === 'loop') return { type: 'loop_begun' };
  if (job.options.paced && job.phase === 'reserving') return { type: 'turn_wanted' };
  if (job.options.worktree && job.phase !== 'preparing') return { type: 'worktree_wanted' };
  if (startOf(job)) return { type: 'start_wanted' };
  if (job.work.kind !== 'pane') return { type: 'handed_over' };
  // A retried job keeps its pane while a key is still to be pressed there.
  if (assignmentOf(job)) return { type: 'reached_head' };
  return { type: job.options.role === undefined ? 'lookup_begun' : 'entered_pool' };
}

/** Takes a job through the gates that it has no need to wait at. */
export function passGates(job: Job): Events {
  if (job.phase !== 'after' || job.awaiting.length > 0) return null;
  return [{ type: 'predecessors_completed' }, job.options.reserve.length === 0 && leaveGates];
}

/** Another job will act on this one's answer, so only its own agent may give that. */
export function addDependent(job: Job, id: string, now: Now): Step {
  return decide(job, now, { type: 'dependent_added', id });
}

export function hasFailed(job: Job): boolean {
  return job.phase === 'final' && job.outcome?.status !== 'completed';
}

/** Only a final status counts: a timeout may yet be replaced by a late completion. */
export function followPredecessor(job: Job, before: Job, now: Now): Step {
  const { id, outcome, attempt } = before;
  if (job.phase !== 'after' || !job.awaiting.includes(id) || before.phase !== 'final' || !outcome)
    return decide(job, now);
  if (!hasFailed(before)) {
    const input = { label: `The answer of job ${id}`, jobId: id, attempt: attempt.number };
    return decide(job, now, { type: 'answer_received', input });
  }
  const why = { kind: 'predecessor_failed', job_id: id, status: outcome.status } as const;
  return decide(job, now, [
    { type: 'ended', status: 'cancelled', reason: 'predecessor_failed' },
    { type: 'described', detail: why },
    { type: 'evidence_taken', kind: 'predecessor', why },
    { type: 'alerted', kind: 'cancelled', why },
    { type: 'noted', kind: 'verdict' },
  ]);
}

/** `obstacle` says whose paths the job waits for. Null: it has them now. */
export function followPaths(job: Job, obstacle: Cause | null, now: Now): Step {
  const { detail } = job.attempt;
  if (obstacle && detail && wordsOf(obstacle) === wordsOf(detail)) return decide(job, now);
  if (obstacle) return decide(job, now, { type: 'paths_refused', why: obstacle });
  return decide(job, now, { type: 'described', detail: null }, leaveGates);
}

export function assign(job: Job, agent: string, liveness: Liveness, now: Now): Step {
  const { pane, target, bridge, folder, standing } = liveness;
  return decide(job, now, [
    { type: 'bridge_changed', bridge: { name: bridge, online: true } },
    { type: 'pane_assigned', pane, target, held: false },
    { type: 'workdir_chosen', workdir: job.options.workdir ?? folder ?? job.origin.folder },
    { type: 'standing_found', standing: standing !== undefined },
    { type: 'queued' },
    { type: 'noted', kind: 'delivery', why: { kind: 'given', agent } },
  ]);
}

/** Nothing has been typed or is about to be, so another agent of the pool may have the job. */
export function canReturnToPool(job: Job): boolean {
  const work = paneOf(job);
  const isAssigned = job.phase === 'queued' || job.phase === 'waiting';
  return job.options.role !== undefined && isAssigned && !work?.claim && !work?.pending.interrupt;
}

/** A job whose role no agent has is given up like one whose pane is never ready. */
export function setPoolEmpty(job: Job, empty: boolean, now: Now): Step {
  return decide(
    job,
    now,
    { type: 'pool_counted', empty },
    empty && {
      type: 'alerted',
      kind: 'waiting',
      why: { kind: 'empty_pool', role: job.options.role ?? '' },
    },
  );
}
