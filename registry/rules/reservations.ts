import { type Cause, wordsOf } from '../../protocol/causes.ts';
import type { ErrorCode, Refusal } from '../../protocol/errors.ts';
import { overlapOf, pathOf, type Scope } from '../../protocol/scopes.ts';
import type { Presence, Reservation } from '../../protocol/team.ts';

const MAX_RESERVATIONS = 5000;

export interface StoredReservation extends Reservation {
  /** In witnessed time (J9). */
  readonly dueAtMs: number | null;
}

export type Holder = Pick<Reservation, 'owner' | 'job_id'>;

export interface ReservationRequest extends Holder {
  readonly scopes: readonly Scope[];
  readonly takeover: boolean;
}

export type Ruling =
  | { readonly refusal: Refusal; readonly obstacle: Cause }
  /** All of the request is granted, once these have gone. */
  | { readonly renewed: StoredReservation[]; readonly displaced: StoredReservation[] };

export function isHeldBy(held: Holder, holder: Holder): boolean {
  return held.owner === holder.owner && held.job_id === holder.job_id;
}

export function isInForce(held: StoredReservation, meshMs: number): boolean {
  return held.dueAtMs === null || held.dueAtMs > meshMs;
}

function causeOf({ scope, owner, job_id, expires_at }: Reservation): Cause & { kind: 'reserved' } {
  return { kind: 'reserved', path: pathOf(scope), by: owner ?? `job ${job_id}`, until: expires_at };
}

function refuse(code: ErrorCode, obstacle: Cause, advice: string): Ruling {
  return { obstacle, refusal: { code, message: `${wordsOf(obstacle)} ${advice}` } };
}

/** All or nothing. Exact and partial overlaps conflict, and an active owner is never displaced. */
export function ruleOn(
  request: ReservationRequest,
  inForce: readonly StoredReservation[],
  presence: (owner: string) => Presence,
): Ruling {
  const overlaps = (held: StoredReservation, kind?: 'exact'): boolean =>
    request.scopes.some((scope) =>
      kind ? overlapOf(scope, held.scope) === kind : overlapOf(scope, held.scope) !== null,
    );
  const inTheWay = inForce.filter((held) => !isHeldBy(held, request) && overlaps(held));
  const active = inTheWay.find(({ owner }) => owner === null || presence(owner) === 'active');
  if (active)
    return refuse(
      'RESERVATION_CONFLICT',
      causeOf(active),
      'Wait for its release, or reserve other paths.',
    );
  const [stale] = inTheWay;
  if (stale?.owner && !request.takeover) {
    const obstacle = { ...causeOf(stale), presence: presence(stale.owner) };
    return refuse('RESERVATION_STALE_FOUND', obstacle, 'Take it with --takeover-stale.');
  }
  const renewed = inForce.filter((held) => isHeldBy(held, request) && overlaps(held, 'exact'));
  if (inForce.length - renewed.length + request.scopes.length > MAX_RESERVATIONS) {
    return refuse(
      'CONFLICT',
      { kind: 'too_many_reserved', limit: MAX_RESERVATIONS },
      'Release some, or reserve a folder.',
    );
  }
  return { renewed, displaced: inTheWay };
}
