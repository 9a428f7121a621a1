import { isDeepStrictEqual } from 'node:util';
import { type Cause, wordsOf } from '../../protocol/causes.ts';
import type { CommandBody } from '../../protocol/commands.ts';
import { overlapOf, pathOf } from '../../protocol/scopes.ts';
import type { Reservation } from '../../protocol/team.ts';
import { followPaths } from '../rules/gates.ts';
import { type Job, type Now, timestampOf } from '../rules/job.ts';
import {
  type Holder,
  isHeldBy,
  isInForce,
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

export function publicPart({ dueAtMs: _due, ...reservation }: StoredReservation): Reservation {
  return reservation;
}

function inForce(context: Context, now: Now): StoredReservation[] {
  for (const held of context.reservations.all()) {
    if (!isInForce(held, now.meshMs)) context.reservations.delete(held.reservation_id);
  }
  return context.reservations.all();
}

function rule(context: Context, request: ReservationRequest, now: Now): Ruling {
  return ruleOn(request, inForce(context, now), (owner) => presenceNow(context, owner, now));
}

function store(
  context: Context,
  request: ReservationRequest,
  gone: readonly StoredReservation[],
  ttlMs: number | null,
  now: Now,
): StoredReservation[] {
  for (const { reservation_id } of gone) context.reservations.delete(reservation_id);
  const distinct = request.scopes.filter(
    (scope, at) => request.scopes.findIndex((other) => overlapOf(scope, other) === 'exact') >= at,
  );
  return distinct.map((scope) => {
    const held = {
      reservation_id: `r${++context.counters.rank}`,
      scope,
      owner: request.owner,
      job_id: request.job_id,
      created_at: timestampOf(now),
      expires_at: ttlMs === null ? null : timestampOf({ wallMs: now.wallMs + ttlMs }),
      dueAtMs: ttlMs === null ? null : now.meshMs + ttlMs,
    };
    context.reservations.put(held);
    return held;
  });
}

export function reserve(context: Context, body: CommandBody<'reserve'>, now: Now): Done {
  const { agent: owner, scopes, takeover_stale: takeover } = body;
  const request = { owner, job_id: null, scopes, takeover };
  const ruling = rule(context, request, now);
  if ('refusal' in ruling) return ruling;
  const refused = seeMember(context, owner, now);
  if (refused) return refused;
  const granted = store(
    context,
    request,
    [...ruling.renewed, ...ruling.displaced],
    body.ttl_ms,
    now,
  );
  for (const { owner: to, scope } of ruling.displaced) {
    const why = { kind: 'displaced', path: pathOf(scope), by: owner, from: to } as const;
    const detail = wordsOf(why);
    postSignal(
      context,
      { type: 'incursion', from: owner, to: to ?? '', detail, data: { scope } },
      now,
    );
    context.batch.alert('displaced', why, now);
  }
  return { result: granted.map(publicPart) };
}

export function releaseAll(context: Context, holder: Holder): StoredReservation[] {
  const own = context.reservations.all().filter((held) => isHeldBy(held, holder));
  for (const { reservation_id } of own) context.reservations.delete(reservation_id);
  return own;
}

/** All or nothing, like reserving. With no paths it releases all that the agent holds. */
export function release(
  context: Context,
  { agent, scopes }: CommandBody<'release'>,
  now: Now,
): Done {
  const all = inForce(context, now);
  if (scopes.length === 0)
    return { result: releaseAll(context, { owner: agent, job_id: null }).map(publicPart) };
  const own = new Set<StoredReservation>();
  for (const scope of scopes) {
    const held = all.find((other) => overlapOf(scope, other.scope) === 'exact');
    if (!held) {
      const message = `${pathOf(scope)} is not reserved as such. "jobwire reservations" shows what is.`;
      return { refusal: { code: 'RESERVATION_NOT_FOUND', message } };
    }
    if (held.owner !== agent) {
      const message = `${pathOf(scope)} is not ${agent}'s to release. If its owner is stale, reserve it with --takeover-stale.`;
      return { refusal: { code: 'RELEASE_FORBIDDEN', message } };
    }
    own.add(held);
  }
  for (const { reservation_id } of own) context.reservations.delete(reservation_id);
  return { result: [...own].map(publicPart) };
}

/** Gives the job its paths, or says what stands in the way. `ahead` still wait for theirs. */
function reserveFor(context: Context, job: Job, ahead: readonly Job[], now: Now): Cause | null {
  const { reserve: scopes } = job.options;
  const request = { owner: null, job_id: job.id, scopes, takeover: false };
  const ruling = rule(context, request, now);
  if ('refusal' in ruling) return ruling.obstacle;
  // A retried job may still hold its paths, and then those ahead of it are waiting for it.
  const rival = (ruling.renewed.length > 0 ? [] : ahead).find(({ options }) =>
    options.reserve.some((one) => scopes.some((other) => overlapOf(one, other))),
  );
  if (rival) return { kind: 'wanted_first', job_id: rival.id };
  store(context, request, ruling.renewed, null, now);
  return null;
}

/** Ends what has expired, and gives waiting jobs their paths, in order. A job displaces nobody. */
export function sweepReservations(context: Context, now: Now): void {
  inForce(context, now);
  const waiting = context.jobs.at('reserving');
  const stamp = `${context.reservations.version} ${waiting.map(({ attempt }) => attempt.queuePlace)}`;
  if (stamp === context.sweptAt.paths) return;
  context.sweptAt.paths = stamp;
  const ahead: Job[] = [];
  forEachJob(context, 'reservation', waiting, now, (job) => {
    const obstacle = reserveFor(context, job, ahead, now);
    if (obstacle) ahead.push(job);
    if (!obstacle || !isDeepStrictEqual(obstacle, job.attempt.detail))
      take(context, followPaths(job, obstacle, now), now);
  });
}
