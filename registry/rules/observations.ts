import type { Observation, ObservationOf } from '../../protocol/bridge.ts';
import { isOpen } from '../../protocol/statuses.ts';
import { hasRunOut } from './clocks.ts';
import { confirmed, grantTyping, located, notFound, typed } from './delivery.ts';
import { pronounce } from './expiry.ts';
import { returnToPool } from './gates.ts';
import { isUnderway, type Job, type Now } from './job.ts';
import { change, type Draft, type Step } from './step.ts';

type Look = ObservationOf<'look'>;

/** The state is published again this often for the same kind of life, and no more. */
const EVIDENCE_REFRESH_MS = 30_000;

/** J10: the reset time is taken once, because "in 2 hours" stays on the screen as it is. */
function trackUsageLimit(draft: Draft, look: Look): void {
  const { job } = draft;
  const hitAgain = job.usageLimit?.answered && look.progress;
  const resetsLater = (look.reset_at_ms ?? 0) > draft.now.wallMs;
  if (look.condition !== 'usage_limit') {
    // A person who types or scrolls hides the banner without ending the limit.
    if (!['draft', 'viewer', 'obstructed'].includes(look.condition)) job.usageLimit = null;
  } else if (!job.usageLimit || (hitAgain && resetsLater)) {
    job.usageLimit = { resetAtMs: look.reset_at_ms, answered: false };
  }
}

/** J3. A spinner is enough to disprove that the agent is gone, but not that it has stalled. */
function showsWork({ state }: Job, { condition, progress, life }: Look): boolean {
  if (state.status !== 'lost') return progress;
  return condition === 'busy' && (progress || life === 'busy_marker' || life === 'working');
}

/** J3, J6, J7. A screen is evidence of life and of progress, and never of a result (J11). */
function takeEvidence(draft: Draft, look: Look): void {
  const { job } = draft;
  const { state } = job;
  if (!isOpen(state.status)) {
    if (!showsWork(job, look) || hasRunOut(job, 'deadline')) return;
    draft.reopen();
  }
  if (look.progress) draft.progress();
  if (!look.life) return;
  job.elapsedMs.idle = 0;
  const recent = draft.now.wallMs - Date.parse(state.evidence.at) < EVIDENCE_REFRESH_MS;
  if (!recent || !['working', 'busy_marker', 'output', 'stalled'].includes(state.evidence.kind)) {
    draft.restOn(look.life);
  }
}

function applyLook(draft: Draft, look: Look, run: string, current: boolean): void {
  const { job } = draft;
  const { state, seat } = job;
  if (!seat?.holds) return;
  const { condition, why } = look;
  const pooled =
    state.role !== null && job.stage === 'waiting' && !job.typing && isOpen(state.status);
  if (pooled && !job.owes.interrupt && !['ready', 'busy', 'obstructed'].includes(condition)) {
    returnToPool(draft);
    return;
  }
  const agentGone = condition === 'gone' || condition === 'shell';
  // J6: a run's first look has nothing to compare with, so it cannot tell that the pane was silent.
  if (seat.seenBy !== run) job.elapsedMs.idle = 0;
  const agentAway = condition === 'shell' || seat.agentAway === true;
  // D2: after a shell, a still screen is the only sign that an agent without a profile is back.
  const free = look.at_prompt || condition === 'gone' || (agentAway && look.typeable);
  job.seat = { ...seat, condition, why, free, agentAway, seenBy: run };
  // Nobody can resume a pane that is gone, and a hold would stop the job's clocks for ever.
  if (condition === 'gone' && !state.final) state.held = false;
  // A hook tells of a dialog, and of nothing more until the tool that it allowed has finished.
  const answered = seat.condition === 'dialog' && condition !== 'dialog';
  if (answered && job.wantsPermission === 'hook') job.wantsPermission = null;
  if (!state.final) {
    state.agent = job.namedAgent ?? look.agent ?? state.agent;
    if (job.stage === 'started' && !agentGone) takeEvidence(draft, look);
  }
  if (isOpen(state.status)) {
    if (!agentGone) job.seat = { ...job.seat, agentAway: false };
    trackUsageLimit(draft, look);
    if (job.stage === 'waiting') state.detail = look.typeable ? null : why;
    if (condition !== seat.condition && (condition === 'dialog' || condition === 'usage_limit')) {
      draft.restOn(condition, why);
      if (job.stage === 'waiting' && condition === 'dialog') draft.alert('waiting', why);
      draft.note = { kind: 'observation' };
    }
    // A person who holds the pane may well leave the agent and come back.
    const excused = state.held && condition === 'shell';
    if (agentGone && isUnderway(job) && !excused) {
      pronounce(draft, 'lost', condition === 'gone' ? 'pane_gone' : 'agent_exited', why);
    }
  }
  if (current) grantTyping(draft, look, run);
}

export interface Witness {
  /** The run of the bridge that saw it. */
  readonly run: string;
  /** Whether a person holds the pane that a `located` names. */
  readonly paneHeld: boolean;
  /** The last screenful that the bridge sent for this job. */
  readonly screen: string | undefined;
}

export function observe(job: Job, seen: Observation, witness: Witness, now: Now): Step {
  // Only an answer to the order as it stands can answer a probe or earn a claim.
  const current = seen.revision === job.orderRevision;
  return change(job, now, (draft) => {
    if (seen.attempt !== job.state.attempt) return;
    if (seen.kind === 'located') located(draft, seen, witness.paneHeld);
    if (seen.kind === 'not_found') notFound(draft, seen.why);
    if (seen.kind === 'typed') typed(draft, seen);
    if (seen.kind === 'confirmed') confirmed(draft, seen);
    if (seen.kind === 'look') applyLook(draft, seen, witness.run, current);
    if (seen.kind === 'look' && draft.note) draft.note = { ...draft.note, screen: witness.screen };
    const answers = ['look', 'collected', 'not_found'].includes(seen.kind);
    if (answers && current && job.probe === 'asked') draft.job.probe = 'answered';
  });
}

/** J10: the job's bridge came or went. */
export function setBridge(job: Job, bridge: string, online: boolean, now: Now): Step {
  return change(job, now, ({ job: draft }) => {
    draft.bridge = bridge;
    draft.bridgeOnline = online;
    draft.probe = 'none';
    // J6: what the bridge saw while it was away may never have reached us.
    if (online && job.seat?.holds) draft.elapsedMs.idle = 0;
    if (online) return;
    // By the time the bridge is back, the pane may be doing anything.
    draft.owes = { ...job.owes, interrupt: false };
    draft.seat &&= { ...draft.seat, free: false };
  });
}
