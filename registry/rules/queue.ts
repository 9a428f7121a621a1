import { isOpen, isProvisional } from '../../protocol/statuses.ts';
import type { Job, Now } from './job.ts';
import { change, type Draft, type Step } from './step.ts';

/** Whether the job holds a pane or wants one. */
export function isInQueue(job: Job): boolean {
  return job.seat !== null && (job.seat.holds || isOpen(job.state.status));
}

function setHolds({ job }: Draft, holds: boolean): void {
  job.seat &&= { ...job.seat, holds, condition: null, why: '', free: false };
  if (job.stage !== 'queued') return;
  job.stage = 'waiting';
  job.elapsedMs.ready = 0;
  job.elapsedMs.deadline = 0;
}

/** D2: gives a pane to the next of the jobs in its queue, if it can be had. */
export function advanceQueue(queue: readonly Job[], now: Now): Step[] {
  const holder = queue.find((job) => job.seat?.holds);
  const [next] = queue.filter((job) => !job.seat?.holds).sort((a, b) => a.turn - b.turn);
  if (!next) return [];
  if (holder && !(isProvisional(holder.state) && holder.seat?.free && !holder.typing)) return [];
  const seated = change(next, now, (draft) => setHolds(draft, true));
  return holder ? [change(holder, now, (draft) => setHolds(draft, false)), seated] : [seated];
}
