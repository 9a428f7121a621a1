import type { CommandBody } from '../protocol/commands.ts';
import { overlapOf, pathOf } from '../protocol/scopes.ts';
import type { Reservation } from '../protocol/team.ts';
import { presenceNow, seeMember } from './apply-member.ts';
import { postSignal } from './apply-signal.ts';
import type { Done, Ledger } from './ledger.ts';
import { followPaths } from './rules/gates.ts';
import type { Job, Now } from './rules/job.ts';
import {
  type Held,
  type Holder,
  isHeldBy,
  isInForce,
  type Ruling,
  ruleOn,
  type Wish,
} from './rules/reservations.ts';

export function publicPart({ dueAtMs: _due, ...reservation }: Held): Reservation {
  return reservation;
}

function inForce(ledger: Ledger, now: Now): Held[] {
  for (const held of ledger.reservations.all()) {
    if (!isInForce(held, now.meshMs)) ledger.reservations.delete(held.reservation_id);
  }
  return ledger.reservations.all();
}

function rule(ledger: Ledger, wish: Wish, now: Now): Ruling {
  return ruleOn(wish, inForce(ledger, now), (owner) => presenceNow(ledger, owner, now));
}

function hold(
  ledger: Ledger,
  wish: Wish,
  gone: readonly Held[],
  ttlMs: number | null,
  now: Now,
): Held[] {
  for (const { reservation_id } of gone) ledger.reservations.delete(reservation_id);
  const distinct = wish.scopes.filter(
    (scope, at) => wish.scopes.findIndex((other) => overlapOf(scope, other) === 'exact') >= at,
  );
  return distinct.map((scope) => {
    const held = {
      reservation_id: `r${++ledger.counters.rank}`,
      scope,
      owner: wish.owner,
      job_id: wish.job_id,
      created_at: new Date(now.wallMs).toISOString(),
      expires_at: ttlMs === null ? null : new Date(now.wallMs + ttlMs).toISOString(),
      dueAtMs: ttlMs === null ? null : now.meshMs + ttlMs,
    };
    ledger.reservations.put(held);
    return held;
  });
}

export function reserve(ledger: Ledger, body: CommandBody<'reserve'>, now: Now): Done {
  const { agent: owner, scopes, takeover_stale: takeover } = body;
  const wish = { owner, job_id: null, scopes, takeover };
  const ruling = rule(ledger, wish, now);
  if ('refusal' in ruling) return ruling;
  const refused = seeMember(ledger, owner, now);
  if (refused) return refused;
  const granted = hold(ledger, wish, [...ruling.renewed, ...ruling.displaced], body.ttl_ms, now);
  for (const { owner: to, scope } of ruling.displaced) {
    const detail = `${owner} took over ${pathOf(scope)} from ${to}, who had gone quiet.`;
    postSignal(
      ledger,
      { type: 'incursion', from: owner, to: to ?? '', detail, data: { scope } },
      now,
    );
    ledger.alert('displaced', detail, now);
  }
  return { result: granted.map(publicPart) };
}

export function releaseAll(ledger: Ledger, holder: Holder): Held[] {
  const own = ledger.reservations.all().filter((held) => isHeldBy(held, holder));
  for (const { reservation_id } of own) ledger.reservations.delete(reservation_id);
  return own;
}

/** All or nothing, like reserving. With no paths it releases all that the agent holds. */
export function release(ledger: Ledger, { agent, scopes }: CommandBody<'release'>, now: Now): Done {
  const all = inForce(ledger, now);
  if (scopes.length === 0)
    return { result: releaseAll(ledger, { owner: agent, job_id: null }).map(publicPart) };
  const own = new Set<Held>();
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
  for (const { reservation_id } of own) ledger.reservations.delete(reservation_id);
  return { result: [...own].map(publicPart) };
}

/** Ends what has expired, and gives waiting jobs their paths, in order. A job displaces nobody. */
export function sweepReservations(ledger: Ledger, now: Now): void {
  inForce(ledger, now);
  const waiting = ledger.jobs.at('reserving');
  const stamp = `${ledger.reservations.version} ${waiting.length} ${waiting.at(-1)?.turn}`;
  if (stamp === ledger.pathsJudgedAt) return;
  const ahead: Job[] = [];
  for (const job of waiting) {
    const wish = { owner: null, job_id: job.state.job_id, scopes: job.scopes, takeover: false };
    const ruling = rule(ledger, wish, now);
    // A retried job may still hold its paths, and then those ahead of it are waiting for it.
    const rivals = 'renewed' in ruling && ruling.renewed.length > 0 ? [] : ahead;
    const earlier = rivals.find(({ scopes }) =>
      scopes.some((one) => job.scopes.some((other) => overlapOf(one, other))),
    );
    let obstacle = 'refusal' in ruling ? ruling.refusal.message.replace(/\. [^.]*\.$/, '.') : null;
    obstacle ??= earlier ? `Job ${earlier.state.job_id} wants some of its paths first.` : null;
    if (obstacle !== null) ahead.push(job);
    else if ('renewed' in ruling) hold(ledger, wish, ruling.renewed, null, now);
    if (obstacle === null || obstacle !== job.state.detail)
      ledger.take(followPaths(job, obstacle, now), now);
  }
  ledger.pathsJudgedAt = `${ledger.reservations.version} ${ahead.length} ${ahead.at(-1)?.turn}`;
}
