import { isDeepStrictEqual } from 'node:util';
import { type AlertKind, causeOf, type Why, wordsOf } from '../../protocol/causes.ts';
import type { Refusal } from '../../protocol/errors.ts';
import type { HistoryEntry } from '../../protocol/state.ts';
import { advanceClocks } from './clocks.ts';
import { consequences } from './consequences.ts';
import { evolve, type JobEvent } from './events.ts';
import { checkInvariants } from './invariants.ts';
import { changed, type Job, type Now, timestampOf } from './job.ts';
import { orderOf } from './order.ts';
import { stateOf, statusOf } from './state.ts';

type Told = 'kind' | 'outcome' | 'report' | 'screen' | 'fingerprint';
type Note = Partial<Pick<HistoryEntry, Told>> & { why?: Why };

/** What a decision leaves outside the record. All of its notes make one history entry. */
type Effect =
  | ({ type: 'noted' } & Note)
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

function play(from: Job, all: Events, at: string): Omit<Step, 'history'> & { note: Note } {
  let job = from;
  const note: Note = {};
  const alerts: Step['alerts'][number][] = [];
  const blobs: Record<string, string | null> = {};
  const take = (events: Events): void => {
    if (!events) return;
    if (typeof events === 'function') take(events(job));
    else if (!('type' in events)) events.forEach(take);
    else if (events.type === 'noted') Object.assign(note, events);
    else if (events.type === 'alerted') alerts.push(events);
    else if (events.type === 'stored') blobs[events.name] = events.text;
    else job = evolve(job, events, at);
  };
  take(all);
  return { job, note, alerts, blobs };
}

/** Applies the events to the job, with all that follows from them, and checks the result. */
export function decide(before: Job, now: Now, ...events: readonly Events[]): Step {
  const at = timestampOf(now);
  const all = [events, consequences(before)];
  const { job, note, alerts, blobs } = play(advanceClocks(before, now), all, at);
  checkInvariants(job);

  const [was, state] = [statusOf(before), stateOf(job)];
  const { job_id, attempt, status, reason, final } = state;
  const moved = status !== was.status || reason !== was.reason;
  const isNoted = note.kind !== undefined || moved || alerts.length > 0;
  const evidence = job.evidence === before.evidence ? undefined : state.evidence;
  const isNew = job.steps === 0 || evidence !== undefined || differs(stateOf(before), state);
  const steps = job.steps + Number(isNoted || isNew);
  const { kind = 'observation', outcome, why, report, screen, fingerprint } = note.kind ? note : {};
  const history: HistoryEntry = {
    seq: 0,
    job_id,
    revision: steps,
    at,
    kind,
    outcome,
    note: why && wordsOf(why),
    cause: causeOf(why),
    report,
    screen,
    fingerprint,
    attempt,
    status,
    reason,
    final,
    evidence,
  };
  const hasNewOrder = job.earlier !== before.earlier || differs(orderOf(before), orderOf(job));
  const next = changed(job, {
    steps,
    revision: isNew ? steps : job.revision,
    movedAt: moved || attempt !== before.attempt.number ? steps : job.movedAt,
    updatedAt: isNew ? at : job.updatedAt,
    orderRevision: job.orderRevision + Number(hasNewOrder),
  });
  return { job: next, history: isNoted ? history : null, alerts, blobs };
}
