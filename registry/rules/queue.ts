import { decide, type Events, type Step } from './decide.ts';
import { assignmentOf, hasPrompt, type Job, type Now, type PaneAssignment, paneOf } from './job.ts';
import { isOpen } from './phases.ts';

/** The pane that the job owns or wants, if any. */
export function queueOf(job: Job): string | undefined {
  const assignment = assignmentOf(job);
  return assignment && (assignment.owned || isOpen(job)) ? assignment.pane : undefined;
}

function setOwned(job: Job, owned: boolean, now: Now): Step {
  // A job that is reopened later must still know that its pane is gone.
  const condition = assignmentOf(job)?.condition === 'gone' ? 'gone' : null;
  return decide(job, now, [
    { type: 'pane_changed', now: { owned, condition, why: '', free: false } },
    job.phase === 'queued' && { type: 'reached_head' },
  ]);
}

type Absence = Pick<PaneAssignment, 'condition' | 'why'>;

/** Why a closed owner may never hand its pane on: its agent is away, or its bridge is. */
function absenceOf(owner: Job): Absence | null {
  const assignment = assignmentOf(owner);
  if (isOpen(owner)) return null;
  if (owner.bridge?.online === false) return { condition: null, why: '' };
  return owner.phase === 'provisional' && assignment?.agentAway ? assignment : null;
}

function waitBehind(job: Job, absence: Absence | null, now: Now): Step[] {
  const { condition = null, why = '' } = absence ?? {};
  const isThere = job.phase === (absence ? 'waiting' : 'queued');
  if (hasPrompt(job) || (isThere && assignmentOf(job)?.condition === condition)) return [];
  const events: Events = [
    !isThere && { type: absence ? 'reached_head' : 'queued' },
    { type: 'pane_changed', now: { condition, why } },
    { type: 'described', detail: why || null },
  ];
  return [decide(job, now, events)];
}

/**
 * D2: gives a pane to the next of the jobs in its queue, if it can be had. A job whose agent is
 * away keeps the pane, so that it sees the agent return, while the next one's limits already run.
 */
export function advanceQueue(queue: readonly Job[], now: Now): Step[] {
  const owner = queue.find((job) => assignmentOf(job)?.owned);
  const others = queue
    .filter((job) => job !== owner)
    .sort((a, b) => a.attempt.queuePlace - b.attempt.queuePlace);
  const [next] = others;
  if (!next) return [];
  if (!owner) return [setOwned(next, true, now)];
  if (owner.phase === 'provisional' && assignmentOf(owner)?.free && !paneOf(owner)?.claim)
    return [setOwned(owner, false, now), setOwned(next, true, now)];
  const head = others.find((job) => !hasPrompt(job));
  return others.flatMap((job) => waitBehind(job, job === head ? absenceOf(owner) : null, now));
}

/** For a final job that leaves memory: nobody will hear of its claim any more. */
export function leaveQueue(job: Job, now: Now): Step {
  const left = { type: 'pane_changed', now: { owned: false } } as const;
  return decide(job, now, { type: 'claim_closed' }, left);
}
