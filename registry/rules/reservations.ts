import { type Cause, wordsOf } from '../../protocol/causes.ts';
import type { ErrorCode, Refusal } from '../../protocol/errors.ts';
import { overlapOf, pathOf, type Scope } from '../../protocol/scopes.ts';
import type { Presence, Reservation } from '../../protocol/team.ts';

const MAX_RESERVATIONS = 5000;

export interface StoredReservation extends Reservation {
  /** In witnessed time (J9). */
  readonly dueAtMs: number | null;
}

export type Owner = Pick<Reservation, 'owner' | 'job_id'>;

export interface ReservationRequest extends Owner {
  readonly scopes: readonly Scope[];
  readonly takeover: boolean;
}

export type Ruling =
  | { readonly refusal: Refusal; readonly obstacle: Cause; readonly inTheWay?: string }
  /** All of the request is granted, once these have gone. */
  | { readonly renewed: StoredReservation[]; readonly displaced: StoredReservation[] };

export function belongsTo(one: Owner, who: Owner): boolean {
  return one.owner === who.owner && one.job_id === who.job_id;
}

export function isInForce(one: StoredReservation, meshMs: number): boolean {
  return one.dueAtMs === null || one.dueAtMs > meshMs;
}

function causeOf({ scope, owner, job_id, expires_at }: Reservation): Cause & { kind: 'reserved' } {
  return {
    kind: 'reserved',
    path: pathOf(scope),
    by: owner ?? `job ${job_id}`,
    until: expires_at,
    job_id: job_id ?? undefined,
  };
}

function refuse(code: ErrorCode, obstacle: Cause, advice: string, by?: Reservation): Ruling {
  return {
    obstacle,
    inTheWay: by?.reservation_id,
    refusal: { code, message: `${wordsOf(obstacle)} ${advice}` },
  };
}

/** All or nothing. Exact and partial overlaps conflict, and an active owner is never displaced. */
export function ruleOn(
  request: ReservationRequest,
  inForce: readonly StoredReservation[],
  presence: (owner: string) => Presence,
): Ruling {
  const overlaps = (one: StoredReservation, kind?: 'exact'): boolean =>
    request.scopes.some((scope) =>
      kind ? overlapOf(scope, one.scope) === kind : overlapOf(scope, one.scope) !== null,
    );
  const inTheWay = inForce.filter((one) => !belongsTo(one, request) && overlaps(one));
  const active = inTheWay.find(({ owner }) => owner === null || presence(owner) === 'active');
  const wait = 'Wait for its release, or reserve other paths.';
  if (active) return refuse('RESERVATION_CONFLICT', causeOf(active), wait, active);
  const [stale] = inTheWay;
  if (stale?.owner && !request.takeover) {
    const obstacle = { ...causeOf(stale), presence: presence(stale.owner) };
    return refuse('RESERVATION_STALE_FOUND', obstacle, 'Take it with --takeover-stale.', stale);
  }
  const renewed = inForce.filter((one) => belongsTo(one, request) && overlaps(one, 'exact'));
  if (inForce.length - renewed.length + request.scopes.length > MAX_RESERVATIONS) {
    const obstacle = { kind: 'too_many_reserved', limit: MAX_RESERVATIONS } as const;
    return refuse('CONFLICT', obstacle, 'Release some, or reserve a folder.');
  }
  return { renewed, displaced: inTheWay };
}
