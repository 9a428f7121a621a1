import type { ParsedTopic } from '../protocol/topics.ts';
import type { Principal } from './access.ts';

/** Longer than a client waits for an answer before it asks again or gives up. */
const LEASE_MS = 60_000;
const MAX_LEASES = 100_000;

interface Lease {
  readonly owner: string;
  readonly endsAtMs: number;
  /** The bridges that were asked to inspect. */
  readonly bridges: Set<string | undefined>;
}

/**
 * A request makes its reply topic the sender's for a while. A client id is free as soon as its
 * holder hangs up, and without this the next holder would get the answer that was on its way.
 */
export class Replies {
  private readonly leases = new Map<string, Lease>();

  /** Notes a request. False for one on another's reply topic, and for an answer nobody asked for. */
  admit(who: Principal, { kind, names }: ParsedTopic): boolean {
    const [first = '', client = ''] = names;
    if (who.role === 'registry') return true;
    if (kind === 'reply') return this.leaseOf(first)?.bridges.has(who.bridge) ?? false;
    if (kind !== 'command' && kind !== 'query' && kind !== 'inspect') return true;
    if (!this.isOpenTo(who, client)) return false;
    const bridges = this.leaseOf(client)?.bridges ?? new Set();
    if (kind === 'inspect') bridges.add(first);
    const nowMs = performance.now();
    this.leases.delete(client);
    for (const [oldest, { endsAtMs }] of this.leases) {
      if (endsAtMs > nowMs && this.leases.size < MAX_LEASES) break;
      this.leases.delete(oldest);
    }
    this.leases.set(client, { owner: who.owner, endsAtMs: nowMs + LEASE_MS, bridges });
    return true;
  }

  isOpenTo(who: Principal, client: string): boolean {
    if (who.role === 'operator' || who.role === 'registry') return true;
    return (this.leaseOf(client)?.owner ?? who.owner) === who.owner;
  }

  private leaseOf(client: string): Lease | undefined {
    const lease = this.leases.get(client);
    return lease && lease.endsAtMs > performance.now() ? lease : undefined;
  }
}
