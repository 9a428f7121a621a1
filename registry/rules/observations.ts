import type { Observation, ObservationOf } from '../../protocol/bridge.ts';
import { safelyAfter } from '../../protocol/bridge.ts';
import { takeChoreNews } from './chores.ts';
import { hasRunOut } from './clocks.ts';
import { decide, type Events, type Step } from './decide.ts';
import { confirmed, grantClaim, located, notFound, typed } from './delivery.ts';
import { canReturnToPool } from './gates.ts';
import {
  assignmentOf,
  hasPrompt,
  isHeld,
  type Job,
  type Now,
  type PaneAssignment,
  startOf,
} from './job.ts';
import { deferred, exited, launched } from './launches.ts';
import { isFinishing, isOpen } from './phases.ts';
import { agentGone } from './restarts.ts';
import { beatEvents } from './runs.ts';
import { trackUsageLimit } from './usage-limits.ts';
import { reopen, verdict } from './verdicts.ts';

type Look = ObservationOf<'look'>;

/** The state is published again this often for the same kind of life, and no more. */
const EVIDENCE_REFRESH_MS = 30_000;
/** Only a person can clear these, so that the prompt can be typed. */
const IN_THE_WAY = ['dialog', 'draft', 'viewer', 'obstructed', 'shell'];
const RESET_IDLE = { type: 'clock_reset', clock: 'idle' } as const;
/** J6: for when signs of life or progress may have been missed. */
const FORGET_SILENCE: Events = [RESET_IDLE, { type: 'clock_reset', clock: 'stall' }];

function showsNoAgent({ condition }: Look): boolean {
  return condition === 'gone' || condition === 'shell';
}

/** J3. A spinner is enough to disprove that the agent is gone, but not that it has stalled. */
function showsWork({ outcome }: Job, { condition, progress, life }: Look): boolean {
  if (outcome?.status !== 'lost') return progress;
  return condition === 'busy' && (progress || life === 'busy_marker' || life === 'working');
}

/** J3, J6, J7. A screen is evidence of life and of progress, and never of a result (J11). */
function takeEvidence(job: Job, look: Look, now: Now): Events {
  if (
    job.phase === 'final' ||
    isFinishing(job) ||
    job.attempt.startedAt === null ||
    showsNoAgent(look)
  )
    return null;
  if (!isOpen(job) && (!showsWork(job, look) || hasRunOut(job, 'deadline'))) return null;
  const { kind, at } = job.evidence;
  const isRecent = now.wallMs - Date.parse(at) < EVIDENCE_REFRESH_MS;
  const isKnown = isRecent && ['working', 'busy_marker', 'output', 'stalled'].includes(kind);
  return [
    reopen,
    look.progress && { type: 'progressed' },
    look.life && [RESET_IDLE, !isKnown && { type: 'evidence_taken', kind: look.life }],
  ];
}

/** What the pane's condition means for an open job. */
function takeCondition(job: Job, look: Look, before: PaneAssignment, now: Now): Events {
  if (!isOpen(job) || isFinishing(job)) return null;
  const { condition, why } = look;
  const isNewBlocker =
    condition !== before.condition && (condition === 'dialog' || condition === 'usage_limit');
  // A person who holds the pane may well leave the agent and come back.
  const isLost = showsNoAgent(look) && hasPrompt(job) && !isHeld(job);
  const reason = condition === 'gone' ? 'pane_gone' : 'agent_exited';
  return [
    !showsNoAgent(look) && { type: 'pane_changed', now: { agentAway: false } },
    trackUsageLimit(job, look, now),
    job.phase === 'waiting' && { type: 'described', detail: look.typeable ? null : why },
    job.phase === 'waiting' &&
      condition !== before.condition &&
      IN_THE_WAY.includes(condition) && { type: 'alerted', kind: 'waiting', why },
    isNewBlocker && [
      { type: 'evidence_taken', kind: condition, why },
      { type: 'noted', kind: 'observation' },
    ],
    // A suspended agent may carry on, so no other is given its job.
    isLost && (look.suspended ? verdict('lost', reason, why) : agentGone(job, reason, why)),
  ];
}

function looked(job: Job, look: Look, { run, screen }: LookFacts, now: Now): Events {
  const before = assignmentOf(job);
  // The end of a started agent is known by its processes, and not by its pane.
  if (!before?.owned || (startOf(job) && showsNoAgent(look))) return null;
  const { condition, why, agent } = look;
  const isLimitOver = look.reset_at_ms !== null && safelyAfter(look.reset_at_ms) <= now.wallMs;
  const isUsable =
    ['ready', 'busy', 'obstructed'].includes(condition) ||
    (condition === 'usage_limit' && isLimitOver);
  if (canReturnToPool(job) && !isUsable) return { type: 'entered_pool' };
  const agentAway = condition === 'shell' || before.agentAway;
  // D2: after a shell, a still screen is the only sign that an agent without a profile is back.
  const free = look.at_prompt || condition === 'gone' || (agentAway && look.typeable);
  // A hook tells of a dialog, and of nothing more until the tool that it allowed has finished.
  const isAnswered = before.condition === 'dialog' && condition !== 'dialog';
  return [
    // J6: a bridge's first look after a start has nothing to compare with, so it cannot tell that the pane was silent.
    before.seenBy !== run && FORGET_SILENCE,
    { type: 'pane_changed', now: { condition, why, free, agentAway, seenBy: run } },
    isAnswered && job.attempt.permission === 'hook' && { type: 'permission_answered' },
    agent !== null && job.phase !== 'final' && { type: 'agent_seen', agent },
    (seen) => takeEvidence(seen, look, now),
    (seen) => takeCondition(seen, look, before, now),
    // Only an answer to the order as it stands can earn a claim.
    (seen) =>
      look.revision === job.orderRevision &&
      seen.attempt.number === look.attempt &&
      grantClaim(seen, look, run),
    { type: 'noted', screen },
  ];
}

export interface LookFacts {
  /** The start of the bridge that saw it. */
  readonly run: string;
  /** Whether a person holds the pane that a `located` names. */
  readonly paneHeld: boolean;
  /** Whether the job's target is a standing agent. */
  readonly standing: boolean;
  /** The last screenful that the bridge sent for this job. */
  readonly screen: string | undefined;
}

export function observe(job: Job, seen: Observation, witness: LookFacts, now: Now): Step {
  // A launch may outlast its attempt.
  if ('launch' in seen) {
    if (seen.launch !== job.launches.live?.number) return decide(job, now);
    return decide(job, now, (clocked) => [
      seen.kind === 'deferred' && deferred(clocked, seen),
      seen.kind === 'launched' && launched(clocked, seen),
      seen.kind === 'exited' && exited(clocked, { screen: witness.screen, ...seen }),
    ]);
  }
  if (seen.kind === 'chore')
    return decide(job, now, takeChoreNews(job, seen.chore, seen.news, now));
  if (seen.kind === 'beat') return decide(job, now, beatEvents(job, seen.beat));
  if (seen.attempt !== job.attempt.number) return decide(job, now);
  const isAnswer = ['look', 'collected', 'not_found'].includes(seen.kind);
  const answersProbe = isAnswer && job.probe === 'asked' && seen.revision === job.orderRevision;
  return decide(job, now, (clocked) => [
    seen.kind === 'located' && located(clocked, seen, witness),
    seen.kind === 'not_found' && notFound(clocked, seen.why, witness.standing),
    seen.kind === 'typed' && typed(clocked, seen, witness.run),
    seen.kind === 'confirmed' && confirmed(clocked, seen),
    seen.kind === 'look' && looked(clocked, seen, witness, now),
    answersProbe && { type: 'probed', probe: 'answered' },
  ]);
}

/** J6: what the job's agent or bridge said may have been lost on its way. */
export function doubtSilence(job: Job, now: Now): Step {
  return decide(job, now, FORGET_SILENCE);
}

/** J10: the job's bridge came or went. */
export function setBridge(job: Job, name: string, online: boolean, now: Now): Step {
  const changed = { type: 'bridge_changed', bridge: { name, online } } as const;
  // J6: what the bridge saw while it was away may never have reached us.
  if (online)
    return decide(
      job,
      now,
      changed,
      (assignmentOf(job)?.owned || !!job.launches.live) && FORGET_SILENCE,
    );
  return decide(job, now, [
    changed,
    // By the time the bridge is back, the pane may be doing anything.
    { type: 'pending_changed', now: { interrupt: false } },
    { type: 'pane_changed', now: { free: false } },
    (alone) => canReturnToPool(alone) && { type: 'entered_pool' },
  ]);
}
