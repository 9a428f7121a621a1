import type { Principal } from './access.ts';

const MIB = 1024 * 1024;

export const BROKER_LIMITS = {
  /** Sockets that have not logged in. One more pushes out the oldest, so none can hold the door. */
  pendingConnections: 2048,
  loginMs: 10_000,
  connectionsPerPool: 4096,
  connectionsPerJobToken: 64,
  subscriptionsPerClient: 20_000,
  subscriptionsPerPool: 200_000,
  retainedPerPool: 10_000,
  retainedBytesPerPool: 16 * MIB,
  sessionsPerPool: 1000,
  sessionSeconds: 24 * 60 * 60,
  queuedPerSession: 10_000,
  queuedBytesPerSession: 16 * MIB,
  queuedBytesPerPool: 256 * MIB,
};
export type BrokerLimits = Readonly<typeof BROKER_LIMITS>;

/** Each role, and each bridge, draws on a pool of its own, so that none can crowd out another. */
export function poolOf(who: Principal): string {
  return who.role === 'bridge' ? who.owner : who.role;
}

/** How much of one thing each pool holds, up to a limit. */
export class Allowance {
  readonly #limit: number;
  readonly #used = new Map<string, number>();

  constructor(limit: number) {
    this.#limit = limit;
  }

  get isInUse(): boolean {
    return this.#used.size > 0;
  }

  fits(pool: string, amount: number = 1): boolean {
    return (this.#used.get(pool) ?? 0) + amount <= this.#limit;
  }

  /** A negative amount gives back. */
  add(pool: string, amount: number): void {
    const used = (this.#used.get(pool) ?? 0) + amount;
    if (used > 0) this.#used.set(pool, used);
    else this.#used.delete(pool);
  }
}
