import type { PublishPacket } from 'aedes';
import { type BrokerLimits, Quota } from './limits.ts';

export interface RetainedMessage {
  readonly topic: string;
  readonly payload: Buffer;
  readonly qos: PublishPacket['qos'];
  /** Undefined for the registry, whose retention bounds its own messages. */
  readonly account: string | undefined;
}

/** The retained messages, by topic. */
export class Retained {
  private readonly messages = new Map<string, RetainedMessage>();
  private readonly count: Quota;
  private readonly bytes: Quota;

  constructor(limits: BrokerLimits) {
    this.count = new Quota(limits.retainedPerAccount);
    this.bytes = new Quota(limits.retainedBytesPerAccount);
  }

  get(topic: string): RetainedMessage | undefined {
    return this.messages.get(topic);
  }

  /** Follows changes that are made while it is being read. */
  all(): Iterable<RetainedMessage> {
    return this.messages.values();
  }

  /** False if there is no room. The topic then holds nothing, which is better than old news. */
  keep(message: RetainedMessage): boolean {
    const { topic, payload, account } = message;
    const old = this.messages.get(topic);
    if (old) this.charge(old, -1);
    const fits =
      account === undefined ||
      (this.count.fits(account) && this.bytes.fits(account, topic.length + payload.length));
    if (payload.length === 0 || !fits) {
      this.messages.delete(topic);
      return payload.length === 0;
    }
    // A copy of its own, because a slice would keep alive all that it was cut from.
    this.messages.set(topic, { ...message, payload: Buffer.alloc(payload.length, payload) });
    this.charge(message, 1);
    return true;
  }

  private charge(message: RetainedMessage, sign: 1 | -1): void {
    const { account, topic } = message;
    if (account === undefined) return;
    this.count.add(account, sign);
    this.bytes.add(account, sign * (topic.length + message.payload.length));
  }
}
