import type { ObservationOf, Typing } from '../../protocol/bridge.ts';
import { isOpen } from '../../protocol/statuses.ts';
import { hasRunOut } from './clocks.ts';
import { pronounce } from './expiry.ts';
import { isUnderway, type Job, seeksPane } from './job.ts';
import type { Draft } from './step.ts';

/** The job joins the queue of the pane that its target names now. */
export function located(draft: Draft, seen: ObservationOf<'located'>, held: boolean): void {
  const { job } = draft;
  const { state } = job;
  if (!seeksPane(job)) return;
  if (job.stage === 'locating') job.stage = 'queued';
  job.seat = { pane: seen.pane, holds: false, condition: null, why: '', free: false, held };
  state.held = held;
  if (isUnderway(job)) return;
  const workdir = job.namedWorkdir ?? seen.workdir ?? job.folder;
  // A pane that is made anew may be in another folder, which does not hold the job's token.
  if (state.workdir !== null && state.workdir !== workdir) job.hasCredential = false;
  state.workdir = workdir;
  state.detail = null;
}

/** A target that is missing at submission is a mistake. One that is missing later may come back. */
export function notFound(draft: Draft, why: string): void {
  const { job } = draft;
  if (job.stage !== 'locating' || !seeksPane(job)) return;
  const waitedForOthers = job.inputs.length > 0 || job.waitedForPaths;
  if (waitedForOthers) job.state.detail = why;
  else pronounce(draft, 'undelivered', 'not_found', why);
}

/** What, if anything, is to be typed into a pane that looks like this. */
function nextTyping(job: Job, look: ObservationOf<'look'>): Typing['kind'] | undefined {
  if (job.owes.interrupt) return 'interrupt';
  if (!look.typeable || job.state.held || !isOpen(job.state.status)) return undefined;
  if (job.stage === 'waiting') return job.owes.fresh ? 'fresh' : 'prompt';
  if (job.stage !== 'started' || job.wantsPermission) return undefined;
  if (job.usageLimit) return job.usageLimit.answered ? undefined : 'continue';
  // An agent that no profile knows is taken to be at its prompt only when it is about to idle out.
  const stopped = look.at_prompt || hasRunOut(job, 'idle');
  return job.owes.nudge && stopped ? 'nudge' : undefined;
}

/** D1: the claim is stored before the bridge hears of it, and names the run that may use it. */
export function grantTyping(draft: Draft, look: ObservationOf<'look'>, run: string): void {
  const { job } = draft;
  const kind = job.typing ? undefined : nextTyping(job, look);
  if (!kind) return;
  job.typing = { id: ++job.typings, kind, run };
  if (kind === 'nudge') job.elapsedMs.idle = 0;
}

export function typed(draft: Draft, seen: ObservationOf<'typed'>): void {
  const { job } = draft;
  const { typing } = job;
  if (typing?.id !== seen.typing) return;
  job.typing = null;
  const why = seen.why ? ` (${seen.why})` : '';
  const repeats = seen.outcome === 'not_sent' && typing.kind !== 'interrupt';
  draft.note = { kind: 'delivery', note: `${typing.kind}: ${seen.outcome}${why}` };
  if (repeats) return;
  if (typing.kind === 'continue') {
    job.usageLimit &&= { ...job.usageLimit, answered: true };
  } else if (typing.kind !== 'prompt') {
    job.owes = { ...job.owes, [typing.kind]: false };
  } else if (job.stage === 'waiting') {
    job.stage = 'typed';
    job.typed = { typing, doubtful: seen.outcome === 'unknown' };
    job.usageLimit = null;
    if (!isOpen(job.state.status)) return;
    job.state.detail = null;
    draft.restOn('typed');
  }
}

/** D5, and J3 if the grace has run out meanwhile. */
export function confirmed(draft: Draft, seen: ObservationOf<'confirmed'>): void {
  const { job } = draft;
  if (job.stage !== 'typed' || job.typed?.doubtful || job.state.final) return;
  if (!isOpen(job.state.status)) {
    if (hasRunOut(job, 'deadline')) return;
    draft.reopen();
  }
  draft.start();
  draft.restOn(seen.by);
  draft.note = { kind: 'delivery', note: `prompt: confirmed by ${seen.by}` };
}
