import type { Refusal } from '../../protocol/errors.ts';
import { overlapOf, pathOf, type Scope } from '../../protocol/scopes.ts';
import type { Presence, Reservation } from '../../protocol/team.ts';

const MAX_RESERVATIONS = 5000;

export interface Held extends Reservation {
  /** In witnessed time (J9). */
  readonly dueAtMs: number | null;
}

export type Holder = Pick<Reservation, 'owner' | 'job_id'>;

export interface Wish extends Holder {
  readonly scopes: readonly Scope[];
  readonly takeover: boolean;
}

export type Ruling =
  | { readonly refusal: Refusal }
  /** All of the wish is granted, once these have gone. */
  | { readonly renewed: Held[]; readonly displaced: Held[] };

export function isHeldBy(held: Holder, holder: Holder): boolean {
  return held.owner === holder.owner && held.job_id === holder.job_id;
}

export function isInForce(held: Held, meshMs: number): boolean {
  return held.dueAtMs === null || held.dueAtMs > meshMs;
}

export function describeHeld({ scope, owner, job_id, expires_at }: Reservation): string {
  return `${pathOf(scope)} is reserved by ${owner ?? `job ${job_id}`}${expires_at ? ` until ${expires_at}` : ''}`;
}

/** All or nothing. Exact and partial overlaps conflict, and an active owner is never displaced. */
export function ruleOn(
  wish: Wish,
  inForce: readonly Held[],
  presence: (owner: string) => Presence,
): Ruling {
  const overlaps = (held: Held, kind?: 'exact'): boolean =>
    wish.scopes.some((scope) =>
      kind ? overlapOf(scope, held.scope) === kind : overlapOf(scope, held.scope) !== null,
    );
  const inTheWay = inForce.filter((held) => !isHeldBy(held, wish) && overlaps(held));
  const active = inTheWay.find(({ owner }) => owner === null || presence(owner) === 'active');
  if (active) {
    const message = `${describeHeld(active)}. Wait for its release, or reserve other paths.`;
    return { refusal: { code: 'RESERVATION_CONFLICT', message } };
  }
  const [stale] = inTheWay;
  if (stale?.owner && !wish.takeover) {
    const message = `${describeHeld(stale)}, who is ${presence(stale.owner)}. Take it with --takeover-stale.`;
    return { refusal: { code: 'RESERVATION_STALE_FOUND', message } };
  }
  const renewed = inForce.filter((held) => isHeldBy(held, wish) && overlaps(held, 'exact'));
  if (inForce.length - renewed.length + wish.scopes.length > MAX_RESERVATIONS) {
    const message = `The mesh holds its limit of ${MAX_RESERVATIONS} reservations. Release some, or reserve a folder.`;
    return { refusal: { code: 'CONFLICT', message } };
  }
  return { renewed, displaced: inTheWay };
}
