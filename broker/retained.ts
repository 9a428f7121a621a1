import type { PublishPacket } from 'aedes';
import { Allowance, type BrokerLimits } from './limits.ts';

export interface RetainedMessage {
  readonly topic: string;
  readonly payload: Buffer;
  readonly qos: PublishPacket['qos'];
  /** Undefined for the registry, whose retention bounds its own messages. */
  readonly pool: string | undefined;
}

/** A character for each byte. A small Buffer would keep the 8 KiB that it was cut from alive. */
class Kept implements RetainedMessage {
  readonly topic: string;
  readonly qos: RetainedMessage['qos'];
  readonly pool: string | undefined;
  readonly #bytes: string;

  constructor({ topic, payload, qos, pool }: RetainedMessage) {
    this.topic = topic;
    this.qos = qos;
    this.pool = pool;
    this.#bytes = payload.toString('latin1');
  }

  get payload(): Buffer {
    return Buffer.from(this.#bytes, 'latin1');
  }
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
    this.#messages.set(topic, new Kept(message));
    this.#charge(message, 1);
    return true;
  }

  #charge(message: RetainedMessage, sign: 1 | -1): void {
    const { pool, topic } = message;
    if (pool === undefined) return;
    this.#count.add(pool, sign);
    this.#bytes.add(pool, sign * (topic.length + message.payload.length));
  }
}
