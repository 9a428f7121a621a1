import { isDeepStrictEqual } from 'node:util';
import { type Cause, wordsOf } from '../../protocol/causes.ts';
import type { CommandBody } from '../../protocol/commands.ts';
import { overlapOf, pathOf } from '../../protocol/scopes.ts';
import type { Reservation } from '../../protocol/team.ts';
import { followPaths } from '../rules/gates.ts';
import { type Job, timestampOf } from '../rules/job.ts';
import {
  belongsTo,
  isInForce,
  type Owner,
  type ReservationRequest,
  type Ruling,
  ruleOn,
  type StoredReservation,
} from '../rules/reservations.ts';
import type { Context, Done } from './context.ts';
import { forEachJob } from './guard.ts';
import { presenceNow, seeMember } from './members.ts';
import { postSignal } from './signals.ts';
import { take } from './take.ts';

/** What kept a job from its paths when it was last looked at. */
export interface Hindrance {
  readonly queuePlace: number;
  readonly why: Cause;
  readonly reservation?: string;
}

export function publicPart({ dueAtMs: _due, ...reservation }: StoredReservation): Reservation {
  return reservation;
}

function inForce(context: Context): StoredReservation[] {
  for (const one of context.reservations.all()) {
    if (!isInForce(one, context.now.meshMs)) context.reservations.delete(one.reservation_id);
  }
  return context.reservations.all();
}

function rule(context: Context, request: ReservationRequest): Ruling {
  return ruleOn(request, inForce(context), (owner) => presenceNow(context, owner));
}

function store(
  context: Context,
  request: ReservationRequest,
  gone: readonly StoredReservation[],
  ttlMs: number | null,
): StoredReservation[] {
  for (const { reservation_id } of gone) context.reservations.delete(reservation_id);
  const distinct = request.scopes.filter(
    (scope, at) => request.scopes.findIndex((other) => overlapOf(scope, other) === 'exact') >= at,
  );
  return distinct.map((scope) => {
    const one = {
      reservation_id: `r${++context.counters.rank}`,
      scope,
      owner: request.owner,
      job_id: request.job_id,
      created_at: timestampOf(context.now),
      expires_at: ttlMs === null ? null : timestampOf({ wallMs: context.now.wallMs + ttlMs }),
      dueAtMs: ttlMs === null ? null : context.now.meshMs + ttlMs,
    };
    context.reservations.put(one);
    return one;
  });
}

export function reserve(context: Context, body: CommandBody<'reserve'>): Done {
  const { agent: owner, scopes, takeover_stale: takeover } = body;
  const request = { owner, job_id: null, scopes, takeover };
  const ruling = rule(context, request);
  if ('refusal' in ruling) return ruling;
  const refused = seeMember(context, owner);
  if (refused) return refused;
  const gone = [...ruling.renewed, ...ruling.displaced];
  const granted = store(context, request, gone, body.ttl_ms);
  for (const { owner: to, scope } of ruling.displaced) {
    const why = { kind: 'displaced', path: pathOf(scope), by: owner, from: to } as const;
    const detail = wordsOf(why);
    postSignal(context, { type: 'incursion', from: owner, to: to ?? '', detail, data: { scope } });
    context.batch.alert('displaced', why, context.now);
  }
  return { result: granted.map(publicPart) };
}

export function releaseAll(context: Context, who: Owner): StoredReservation[] {
  const own = context.reservations.all().filter((one) => belongsTo(one, who));
  for (const { reservation_id } of own) context.reservations.delete(reservation_id);
  return own;
}

/** All or nothing, like reserving. With no paths it releases all that the agent holds. */
export function release(context: Context, { agent, scopes }: CommandBody<'release'>): Done {
  const all = inForce(context);
  if (scopes.length === 0)
    return { result: releaseAll(context, { owner: agent, job_id: null }).map(publicPart) };
  const own = new Set<StoredReservation>();
  for (const scope of scopes) {
    const one = all.find((other) => overlapOf(scope, other.scope) === 'exact');
    if (!one) {
      const message = `${pathOf(scope)} is not reserved as such. "jobwire reservations" shows what is.`;
      return { refusal: { code: 'RESERVATION_NOT_FOUND', message } };
    }
    if (one.owner !== agent) {
      const message = `${pathOf(scope)} is not ${agent}'s to release. If its owner is stale, reserve it with --takeover-stale.`;
      return { refusal: { code: 'RELEASE_FORBIDDEN', message } };
    }
    own.add(one);
  }
  for (const { reservation_id } of own) context.reservations.delete(reservation_id);
  return { result: [...own].map(publicPart) };
}

/** Gives the job its paths, or says what stands in the way. `ahead` still wait for theirs. */
function reserveFor(context: Context, job: Job, ahead: readonly Job[]): Hindrance | null {
  const { reserve: scopes } = job.options;
  const request = { owner: null, job_id: job.id, scopes, takeover: false };
  const { queuePlace } = job.attempt;
  const ruling = rule(context, request);
  if ('refusal' in ruling)
    return { queuePlace, why: ruling.obstacle, reservation: ruling.inTheWay };
  // A retried job may still hold its paths, and then those ahead of it are waiting for it.
  const rival = (ruling.renewed.length > 0 ? [] : ahead).find(({ options }) =>
    options.reserve.some((one) => scopes.some((other) => overlapOf(one, other))),
  );
  if (rival) return { queuePlace, why: { kind: 'wanted_first', job_id: rival.id } };
  store(context, request, ruling.renewed, null);
  return null;
}

/** While what was in a job's way is still there, no paths need to be compared for it. */
function isStillHindered({ hindrances, reservations, jobs }: Context, job: Job): boolean {
  const known = hindrances.get(job.id);
  if (known?.queuePlace !== job.attempt.queuePlace) return false;
  if (known.why.kind !== 'wanted_first') return !!reservations.get(known.reservation ?? '');
  const rival = jobs.get(known.why.job_id);
  return rival?.phase === 'reserving' && rival.attempt.queuePlace < known.queuePlace;
}

/** Ends what has expired, and gives waiting jobs their paths, in order. A job displaces nobody. */
export function sweepReservations(context: Context): void {
  const { jobs, reservations, hindrances, undo, now } = context;
  inForce(context);
  const stamp = `${reservations.version} ${jobs.reservingVersion}`;
  if (stamp === context.sweptAt.paths) return;
  context.sweptAt.paths = stamp;
  const ahead: Job[] = [];
  for (const waiting of jobs.at('reserving')) {
    if (!isStillHindered(context, waiting))
      forEachJob(context, 'reservation', [waiting], now, (job) => {
        const hindrance = reserveFor(context, job, ahead);
        undo.set(hindrances, job.id, hindrance ?? undefined);
        if (!hindrance || !isDeepStrictEqual(hindrance.why, job.attempt.detail))
          take(context, followPaths(job, hindrance?.why ?? null, now));
      });
    if (jobs.get(waiting.id)?.phase === 'reserving') ahead.push(waiting);
  }
}
