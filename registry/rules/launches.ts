import type { ObservationOf } from '../../protocol/bridge.ts';
import { hasRunOut } from './clocks.ts';
import type { Events } from './decide.ts';
import { hasPrompt, type Job } from './job.ts';
import { isFinishing, isOpen } from './phases.ts';
import { agentGone, canGoAgain, goAgain } from './restarts.ts';
import { verdict } from './verdicts.ts';

// A launch, in its order: it may be deferred, it comes up, it is dismissed, and it is seen gone.

export function deferred(job: Job, { max_agents }: ObservationOf<'deferred'>): Events {
  if (job.phase !== 'starting') return null;
  return [
    { type: 'launch_changed', now: { stage: max_agents === null ? 'deferred' : 'over_limit' } },
    {
      type: 'described',
      detail: max_agents === null ? null : { kind: 'max_agents', limit: max_agents },
    },
  ];
}

export function launched(job: Job, { pane }: ObservationOf<'launched'>): Events {
  const { agent, conversation } = job.launches;
  const why = { kind: 'launched', agent: agent ?? '', resumed: conversation !== null } as const;
  return [
    { type: 'launch_changed', now: { stage: 'up' } },
    job.phase === 'starting' && [
      { type: 'described', detail: null },
      pane
        ? [
            { type: 'pane_assigned', pane: pane.id, target: pane.target, held: false },
            { type: 'queued' },
          ]
        : [{ type: 'started' }, { type: 'evidence_taken', kind: 'runner' }],
      { type: 'noted', kind: 'delivery', why },
    ],
  ];
}

/** S5: an agent is stopped when its attempt is over for certain, and never on another guess. */
export function dismissAgent(job: Job): Events {
  const { live } = job.launches;
  if (!live?.wanted) return null;
  const isPastDeadline = job.phase === 'provisional' && hasRunOut(job, 'deadline');
  const isOver =
    job.phase === 'final' ||
    isFinishing(job) ||
    live.attempt !== job.attempt.number ||
    isPastDeadline;
  // Without a bridge nobody has had the order, and nobody would tell of the agent's end.
  if (isOver && !job.bridge)
    return { type: 'launch_ended', conversation: job.launches.conversation };
  return isOver && { type: 'launch_changed', now: { wanted: false } };
}

/** S2. An agent that would not resume gets one start without its conversation. */
function couldNotRun(job: Job, seen: ObservationOf<'exited'>): Events {
  const { agent, conversation } = job.launches;
  const { again } = job.attempt;
  if (conversation === null || !again || !canGoAgain(job))
    return isOpen(job) && verdict('error', 'cannot_run', seen.why);
  return goAgain(job, again.cause, again.why, { kind: 'resume_refused', agent: agent ?? '' });
}

function afterExit(job: Job, seen: ObservationOf<'exited'>): Events {
  const { how, why } = seen;
  if (how === 'cannot_run') return couldNotRun(job, seen);
  if (how === 'finished') return isOpen(job) && verdict('lost', 'agent_exited', why);
  if (how === 'usage_limit' && canGoAgain(job))
    return goAgain(job, 'usage_limit', { kind: 'limited', attempt: job.attempt.number });
  if (how === 'failed' && canGoAgain(job))
    return [{ type: 'repeat_used', of: 'retries' }, goAgain(job, 'retry', why)];
  return agentGone(job, 'agent_exited', why);
}

export function exited(job: Job, seen: ObservationOf<'exited'>): Events {
  const { live, conversation: before } = job.launches;
  // A conversation that never got the prompt has nothing to resume.
  const isUsed = hasPrompt(job) || job.work.kind === 'headless' || !live?.wanted;
  const conversation = seen.how === 'cannot_run' ? null : (isUsed && seen.conversation) || before;
  return [
    { type: 'launch_ended', conversation },
    { type: 'pane_left' },
    live?.wanted && [afterExit(job, seen), { type: 'noted', screen: seen.screen }],
  ];
}
