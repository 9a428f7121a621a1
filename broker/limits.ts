import type { Principal } from './access.ts';

const MIB = 1024 * 1024;

export const BROKER_LIMITS = {
  /** Sockets that have not logged in. One more pushes out the oldest, so none can block logins. */
  pendingConnections: 2048,
  loginMs: 10_000,
  connectionsPerAccount: 4096,
  connectionsPerJobToken: 64,
  subscriptionsPerClient: 20_000,
  subscriptionsPerAccount: 200_000,
  /** QoS 2 messages that await their PUBREL. It is the broker's Receive Maximum. */
  unreleasedPerClient: 1000,
  aliasesPerClient: 100,
  retainedPerAccount: 10_000,
  retainedBytesPerAccount: 16 * MIB,
  sessionsPerAccount: 1000,
  sessionSeconds: 24 * 60 * 60,
  queuedPerSession: 10_000,
  queuedBytesPerSession: 16 * MIB,
  queuedBytesPerAccount: 256 * MIB,
};
export type BrokerLimits = Readonly<typeof BROKER_LIMITS>;

/** Each role, and each bridge, is an account with quotas of its own, so none can crowd out another. */
export function accountOf(who: Principal): string {
  return who.role === 'bridge' ? who.owner : who.role;
}

/** How much of one thing each account uses, up to a limit. */
export class Quota {
  private readonly used = new Map<string, number>();

  constructor(private readonly limit: number) {}

  fits(account: string, amount: number = 1): boolean {
    return (this.used.get(account) ?? 0) + amount <= this.limit;
  }

  /** A negative amount gives back. */
  add(account: string, amount: number): void {
    const used = (this.used.get(account) ?? 0) + amount;
    if (used > 0) this.used.set(account, used);
    else this.used.delete(account);
  }
}
