import { cancelRequests } from './approvals.ts';
import { planChores } from './chores.ts';
import { dueClocks, needsProbe } from './clocks.ts';
import type { Events } from './decide.ts';
import { followApproval } from './finishing.ts';
import { passGates } from './gates.ts';
import { blockerOf, hasPrompt, type Job, paneOf } from './job.ts';
import { dismissAgent } from './launches.ts';
import { isOpen } from './phases.ts';
import { stateOf } from './state.ts';

/** J10. Each request has an alert of its own. */
function followBlocker(before: Job, job: Job): Events {
  const [was, by] = [blockerOf(before), blockerOf(job)];
  if (!by) return was && isOpen(job) && { type: 'clock_reset', clock: 'idle' };
  if (by === was || by === 'approval') return null;
  const why = {
    kind: 'blocked',
    by,
    until: stateOf(job).reset_at,
    seen: job.code?.obstacle?.why,
  } as const;
  return { type: 'alerted', kind: 'blocked', why };
}

/** D2: a closed job gives up its pane once nothing of its own can be running there. */
function releasePane(job: Job): Events {
  const work = paneOf(job);
  if (!work?.assignment?.owned || isOpen(job) || work.claim || work.pending.interrupt) return null;
  const isOver = job.phase === 'final' || !hasPrompt(job);
  return isOver && { type: 'pane_changed', now: { owned: false } };
}

/** J6: a probe is for one verdict, and is void when that is no longer due. */
function endProbe(job: Job): Events {
  if (job.probe === 'none' || dueClocks(job).some((clock) => needsProbe(job, clock))) return null;
  return { type: 'probed', probe: 'none' };
}

/** What follows from any decision, whichever rule made it. */
export function consequences(before: Job): Events {
  return [
    passGates,
    followApproval,
    (job) => job.phase === 'final' && cancelRequests(job, `The job is ${job.outcome?.status}.`),
    (job) => planChores(before, job),
    (job) => followBlocker(before, job),
    releasePane,
    dismissAgent,
    endProbe,
  ];
}
