import { isOpen, isProvisional } from '../../protocol/statuses.ts';
import { isUnderway, type Job, type Now, type Seat } from './job.ts';
import { change, type Draft, type Step } from './step.ts';

/** Whether the job holds a pane or wants one. */
export function isInQueue(job: Job): boolean {
  return job.seat !== null && (job.seat.holds || isOpen(job.state.status));
}

function moveToHead(job: Job): void {
  if (job.stage !== 'queued') return;
  job.stage = 'waiting';
  job.elapsedMs.ready = 0;
  job.elapsedMs.deadline = 0;
}

function setHolds({ job }: Draft, holds: boolean): void {
  // A job that is reopened later must still know that its pane is gone.
  const condition = job.seat?.condition === 'gone' ? 'gone' : null;
  job.seat &&= { ...job.seat, holds, condition, why: '', free: false };
  moveToHead(job);
}

/** `absence` is the holder's seat while this job waits for an agent to come back there. */
function waitBehind(job: Job, absence: Seat | null, now: Now): Step[] {
  const { condition = null, why = '' } = absence ?? {};
  const stage = absence ? 'waiting' : 'queued';
  if (isUnderway(job) || (job.stage === stage && job.seat?.condition === condition)) return [];
  const step = change(job, now, ({ job: draft }) => {
    moveToHead(draft);
    draft.stage = stage;
    draft.seat &&= { ...draft.seat, condition, why };
    draft.state.detail = why || null;
  });
  return [step];
}

/**
 * D2: gives a pane to the next of the jobs in its queue, if it can be had. A job whose agent is
 * away keeps the pane, so that it sees the agent return, while the next one's limits already run.
 */
export function advanceQueue(queue: readonly Job[], now: Now): Step[] {
  const holder = queue.find((job) => job.seat?.holds);
  const others = queue.filter((job) => !job.seat?.holds).sort((a, b) => a.turn - b.turn);
  const [next] = others;
  if (!next) return [];
  const guessed = holder && isProvisional(holder.state) ? holder.seat : null;
  if (holder && !(guessed?.free && !holder.typing)) {
    const absence = guessed?.agentAway ? guessed : null;
    const head = others.find((job) => !isUnderway(job));
    return others.flatMap((job) => waitBehind(job, job === head ? absence : null, now));
  }
  const seated = change(next, now, (draft) => setHolds(draft, true));
  return holder ? [change(holder, now, (draft) => setHolds(draft, false)), seated] : [seated];
}
