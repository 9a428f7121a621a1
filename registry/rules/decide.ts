import { isDeepStrictEqual } from 'node:util';
import { type AlertKind, causeOf, type Why, wordsOf } from '../../protocol/causes.ts';
import type { Refusal } from '../../protocol/errors.ts';
import type { HistoryEntry, JobState } from '../../protocol/state.ts';
import { advanceClocks } from './clocks.ts';
import { consequences } from './consequences.ts';
import { evolve, type JobEvent } from './events.ts';
import { checkInvariants } from './invariants.ts';
import { type Job, type Now, timestampOf } from './job.ts';
import { orderOf } from './order.ts';
import { stateOf } from './state.ts';

type Note = Partial<Pick<HistoryEntry, 'kind' | 'outcome' | 'report' | 'screen' | 'fingerprint'>>;

/** What a decision leaves outside the record. All of its notes make one history entry. */
type Effect =
  | ({ type: 'noted'; why?: Why } & Note)
  | { type: 'alerted'; kind: AlertKind; why: Why }
  | { type: 'stored'; name: string; text: string | null };

/** What happened, in order. A rule in the list sees the job as the events before it left it. */
export type Events = JobEvent | Effect | Rule | false | null | undefined | readonly Events[];
export type Rule = (job: Job) => Events;

/** A decided change: the job as it now stands, and the effects. */
export interface Step {
  readonly job: Job;
  /** Its `seq` is given when it is committed. */
  readonly history: HistoryEntry | null;
  readonly alerts: readonly { readonly kind: AlertKind; readonly why: Why }[];
  /** Text to keep beside the record, by name. Null deletes it. */
  readonly blobs: Readonly<Record<string, string | null>>;
}

export type Decision = Step | { readonly refusal: Refusal };

export function conflict(message: string): { readonly refusal: Refusal } {
  return { refusal: { code: 'CONFLICT', message } };
}

function differs<Fields extends object>(before: Fields | null, after: Fields | null): boolean {
  if (!before || !after) return before !== after;
  for (const field in after) {
    if (before[field] !== after[field] && !isDeepStrictEqual(before[field], after[field]))
      return true;
  }
  return false;
}

function play(from: Job, all: Events, at: string): { job: Job; effects: Effect[] } {
  let job = from;
  const effects: Effect[] = [];
  const take = (events: Events): void => {
    if (!events) return;
    if (typeof events === 'function') take(events(job));
    else if (!('type' in events)) events.forEach(take);
    else if (events.type === 'noted' || events.type === 'alerted' || events.type === 'stored')
      effects.push(events);
    else job = evolve(job, events, at);
  };
  take(all);
  return { job, effects };
}

function entryOf(note: Note & { why?: Why }, state: JobState, at: string): HistoryEntry {
  const { kind = 'observation', outcome, why, report, screen, fingerprint } = note;
  const { job_id, attempt, status, reason, final } = state;
  const told = { kind, outcome, note: why && wordsOf(why), cause: causeOf(why) };
  const kept = { report, screen, fingerprint };
  return { seq: 0, job_id, revision: 0, at, ...told, ...kept, attempt, status, reason, final };
}

/** Applies the events to the job, with all that follows from them, and checks the result. */
export function decide(before: Job, now: Now, ...events: readonly Events[]): Step {
  const at = timestampOf(now);
  const { job, effects } = play(advanceClocks(before, now), [events, consequences(before)], at);
  checkInvariants(job);

  let note: Note = {};
  const alerts: Step['alerts'][number][] = [];
  const blobs: Record<string, string | null> = {};
  for (const effect of effects) {
    if (effect.type === 'noted') note = { ...note, ...effect };
    else if (effect.type === 'alerted') alerts.push(effect);
    else blobs[effect.name] = effect.text;
  }

  const [was, state] = [stateOf(before), stateOf(job)];
  const moved = state.status !== was.status || state.reason !== was.reason;
  const isNoted = note.kind !== undefined || moved || alerts.length > 0;
  const hasEvidence = job.evidence !== before.evidence;
  const changed = job.steps === 0 || hasEvidence || differs(was, state);
  const steps = job.steps + Number(isNoted || changed);
  const history = isNoted ? entryOf(note.kind ? note : {}, state, at) : null;
  const hasNewOrder = job.earlier !== before.earlier || differs(orderOf(before), orderOf(job));
  return {
    job: {
      ...job,
      steps,
      revision: changed ? steps : job.revision,
      updatedAt: changed ? at : job.updatedAt,
      orderRevision: job.orderRevision + Number(hasNewOrder),
    },
    history: history && {
      ...history,
      revision: steps,
      evidence: hasEvidence ? state.evidence : undefined,
    },
    alerts,
    blobs,
  };
}
