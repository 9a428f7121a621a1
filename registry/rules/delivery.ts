import type { ObservationOf, Typing } from '../../protocol/bridge.ts';
import { hasRunOut } from './clocks.ts';
import type { Events } from './decide.ts';
import {
  hasPrompt,
  isHeld,
  type Job,
  type PaneWork,
  paneOf,
  seeksPane,
  targetOf,
  unconfirmedClaimOf,
} from './job.ts';
import { isOpen } from './phases.ts';
import { reopen, verdict } from './verdicts.ts';

// A delivery, in its order: the pane is found, a claim is granted, typed under and confirmed.

/** The job joins the queue of the pane that its target names now. */
export function located(
  job: Job,
  seen: ObservationOf<'located'>,
  facts: { paneHeld: boolean; standing: boolean },
): Events {
  if (!seeksPane(job)) return null;
  const workdir = job.options.workdir ?? seen.workdir ?? job.origin.folder;
  return [
    { type: 'pane_assigned', pane: seen.pane, target: targetOf(job), held: facts.paneHeld },
    { type: 'standing_found', standing: facts.standing },
    !hasPrompt(job) && { type: 'workdir_chosen', workdir },
    job.phase === 'locating' && { type: 'queued' },
  ];
}

/** A target that is missing at submission is a mistake. One that is missing later may come back. */
export function notFound(job: Job, why: string, isStanding: boolean): Events {
  if (job.phase !== 'locating') return null;
  const waitedForOthers = job.inputs.length > 0 || job.attempt.waitedForPaths;
  if (waitedForOthers || isStanding) return { type: 'described', detail: why };
  return verdict('undelivered', 'not_found', why);
}

/** What, if anything, is to be typed into a pane that looks like this. */
function nextInput(job: Job, work: PaneWork, look: ObservationOf<'look'>): Typing['kind'] | null {
  const { pending } = work;
  const { usageLimit } = job.attempt;
  if (pending.interrupt) return 'interrupt';
  if (!look.typeable || isHeld(job)) return null;
  if (job.phase === 'waiting') return pending.fresh ? 'fresh' : 'prompt';
  if (job.phase !== 'working' || job.attempt.permission) return null;
  if (usageLimit) return usageLimit.answered ? null : 'continue';
  // An agent that no profile knows is taken to be at its prompt only when it is about to idle out.
  const stopped = look.at_prompt || hasRunOut(job, 'idle');
  return pending.nudge && stopped ? 'nudge' : null;
}

/** D1: the claim is stored before the bridge hears of it, and names the start of the bridge that may use it. */
export function grantClaim(job: Job, look: ObservationOf<'look'>, run: string): Events {
  const work = paneOf(job);
  const kind = work?.assignment?.owned && !work.claim && nextInput(job, work, look);
  if (!kind) return null;
  return [
    { type: 'claim_granted', claim: { id: work.claims + 1, kind, run } },
    kind === 'nudge' && { type: 'clock_reset', clock: 'idle' },
  ];
}

/** Whether the bridge may still have the text of its claim. */
export function claimStands(job: Job): boolean {
  const work = paneOf(job);
  if (!work?.claim || isHeld(job)) return false;
  if (work.claim.kind === 'interrupt') return work.pending.interrupt;
  return work.claim.kind === 'prompt' ? job.phase === 'waiting' : isOpen(job);
}

function afterTyping(job: Job, claim: Typing, seen: ObservationOf<'typed'>, run: string): Events {
  const { kind } = claim;
  const { usageLimit } = job.attempt;
  if (seen.outcome === 'not_sent' && kind !== 'interrupt') {
    // J15: a report that came while the claim stood was not about this prompt after all.
    const isCertain = kind === 'prompt' && claim.run === run;
    return isCertain && job.phase === 'working' && { type: 'found_untyped' };
  }
  if (kind === 'continue')
    return (
      usageLimit && { type: 'usage_limit_changed', usageLimit: { ...usageLimit, answered: true } }
    );
  if (kind !== 'prompt') return { type: 'pending_changed', now: { [kind]: false } };
  return [
    { type: 'claim_closed', typed: { claim, doubtful: seen.outcome === 'unknown' } },
    job.phase === 'waiting' && [
      { type: 'prompt_typed' },
      { type: 'evidence_taken', kind: 'typed' },
    ],
  ];
}

export function typed(job: Job, seen: ObservationOf<'typed'>, run: string): Events {
  const claim = paneOf(job)?.claim;
  if (claim?.id !== seen.typing) return null;
  const why = { kind: 'typing', input: claim.kind, outcome: seen.outcome, why: seen.why } as const;
  return [
    { type: 'claim_closed' },
    { type: 'noted', kind: 'delivery', why },
    afterTyping(job, claim, seen, run),
  ];
}

/** D5, and J3 if the grace has run out meanwhile. */
export function confirmed(job: Job, { by }: ObservationOf<'confirmed'>): Events {
  if (!unconfirmedClaimOf(job) || (!isOpen(job) && hasRunOut(job, 'deadline'))) return null;
  return [
    isOpen(job) ? { type: 'started' } : reopen,
    { type: 'evidence_taken', kind: by },
    { type: 'noted', kind: 'delivery', why: { kind: 'confirmed', by } },
  ];
}
