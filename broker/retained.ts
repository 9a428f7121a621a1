import { type BrokerLimits, Quota } from './limits.ts';
import { hasExpired, type Message, sizeOf, withOwnBytes } from './message.ts';

interface Held {
  readonly message: Message;
  /** Undefined for the registry and the broker, which bound their own messages. */
  readonly account: string | undefined;
}

/** The retained messages, by topic. */
export class Retained {
  private readonly held = new Map<string, Held>();
  private readonly count: Quota;
  private readonly bytes: Quota;

  constructor(limits: BrokerLimits) {
    this.count = new Quota(limits.retainedPerAccount);
    this.bytes = new Quota(limits.retainedBytesPerAccount);
  }

  get size(): number {
    return this.held.size;
  }

  get(topic: string): Message | undefined {
    return this.held.get(topic)?.message;
  }

  /** Those that the filter may match. It follows changes that are made while it is being read. */
  *candidatesFor(filter: string): Iterable<Message> {
    const all = /[+#]/.test(filter) ? this.held.values() : [this.held.get(filter)];
    for (const one of all) if (one) yield one.message;
  }

  hasRoom(message: Message, account: string | undefined): boolean {
    if (account === undefined || message.payload.length === 0) return true;
    const old = this.held.get(message.topic);
    const freed = old?.account === account ? sizeOf(old.message) : 0;
    return (
      this.count.fits(account, freed ? 0 : 1) && this.bytes.fits(account, sizeOf(message) - freed)
    );
  }

  /** An empty one clears its topic. */
  keep(message: Message, account?: string): void {
    const { topic, payload } = message;
    if (payload.length === 0) {
      this.clear(topic);
      return;
    }
    const held = { message: withOwnBytes(message), account };
    this.charge(this.held.get(topic), -1);
    this.held.set(topic, held);
    this.charge(held, 1);
  }

  clear(topic: string): void {
    this.charge(this.held.get(topic), -1);
    this.held.delete(topic);
  }

  /** Gives back their room. None is delivered after its expiry in any case. */
  clearExpired(): void {
    for (const [topic, { message }] of this.held) if (hasExpired(message)) this.clear(topic);
  }

  private charge(held: Held | undefined, sign: 1 | -1): void {
    if (held?.account === undefined) return;
    this.count.add(held.account, sign);
    this.bytes.add(held.account, sign * sizeOf(held.message));
  }
}
