import type { PublishPacket } from 'aedes';
import { Allowance, type BrokerLimits } from './limits.ts';

export interface RetainedMessage {
  readonly topic: string;
  readonly payload: Buffer;
  readonly qos: PublishPacket['qos'];
  /** Undefined for the registry, whose retention bounds its own messages. */
  readonly pool: string | undefined;
}

/** The retained messages, by topic. */
export class Retained {
  readonly #messages = new Map<string, RetainedMessage>();
  readonly #count: Allowance;
  readonly #bytes: Allowance;

  constructor(limits: BrokerLimits) {
    this.#count = new Allowance(limits.retainedPerPool);
    this.#bytes = new Allowance(limits.retainedBytesPerPool);
  }

  get(topic: string): RetainedMessage | undefined {
    return this.#messages.get(topic);
  }

  /** Follows changes that are made while it is being read. */
  all(): Iterable<RetainedMessage> {
    return this.#messages.values();
  }

  /** False if there is no room. The topic then holds nothing, which is better than old news. */
  keep(message: RetainedMessage): boolean {
    const { topic, payload, pool } = message;
    const old = this.#messages.get(topic);
    if (old) this.#charge(old, -1);
    const fits =
      pool === undefined ||
      (this.#count.fits(pool) && this.#bytes.fits(pool, topic.length + payload.length));
    if (payload.length === 0 || !fits) {
      this.#messages.delete(topic);
      return payload.length === 0;
    }
    // A copy, since a slice would keep all that was read with it alive.
    this.#messages.set(topic, { ...message, payload: Buffer.from(payload) });
    this.#charge(message, 1);
    return true;
  }

  #charge({ pool, topic, payload }: RetainedMessage, sign: 1 | -1): void {
    if (pool === undefined) return;
    this.#count.add(pool, sign);
    this.#bytes.add(pool, sign * (topic.length + payload.length));
  }
}
