import type { Role } from '../../../protocol/credentials.ts';
import type { Link } from '../../../protocol/link.ts';
import { REGISTRY_CLIENT_ID, Topics } from '../../../protocol/topics.ts';
import { Intake } from '../../../store/intake.ts';
import type { Store } from '../../../store/store.ts';
import { world } from '../world.ts';
import type { End } from './wire.ts';

export const TOPICS = new Topics('jobwire');

export interface Message {
  readonly topic: string;
  readonly payload: Buffer;
  readonly retain: boolean;
}

export interface Session {
  readonly clientId: string;
  readonly end?: End;
  will?: Message;
  /** With whether the subscriber asked not to get its own messages. */
  filters: Map<string, { readonly pattern: RegExp; readonly noLocal: boolean }>;
  /** A persistent session is given each message until it has called `acknowledge`. */
  readonly isPersistent?: boolean;
  deliver(message: Message, acknowledge?: () => void): void;
}

const patterns = new Map<string, RegExp>();

function subscriptionOf(filter: string, noLocal: boolean) {
  if (!filter.includes('+')) return { pattern: { test: (topic) => topic === filter }, noLocal };
  if (!patterns.has(filter)) patterns.set(filter, RegExp(`^${filter.replaceAll('+', '[^/]+')}$`));
  return { pattern: patterns.get(filter), noLocal };
}

/**
 * Routing, retained messages and wills around the real Intake. It checks no access. Without a store
 * it is someone else's broker, which has persistent sessions instead, and loses all in a crash.
 */
export class Broker {
  readonly process = world.process;
  readonly retained = new Map<string, Message>();
  readonly #intake: Intake | undefined;
  readonly #kept = new Map<string, { filters: Session['filters']; unacknowledged: Set<Message> }>();
  readonly #sessions = new Map<string, Session>();

  constructor(store?: Pick<Store, 'append'>) {
    this.#intake = store && new Intake(store, TOPICS);
    void store?.append([{ type: 'broker_started' }]).catch(() => undefined);
  }

  get isOurs(): boolean {
    return this.#intake !== undefined;
  }

  connect(session: Session): void {
    const old = this.#sessions.get(session.clientId);
    if (old) this.disconnect(old);
    this.#sessions.set(session.clientId, session);
    if (this.isOurs || !session.isPersistent) return;
    const kept = this.#kept.get(session.clientId) ?? {
      filters: new Map(),
      unacknowledged: new Set(),
    };
    this.#kept.set(session.clientId, kept);
    session.filters = kept.filters;
    // After the CONNACK.
    queueMicrotask(() => {
      for (const message of kept.unacknowledged)
        session.deliver(message, () => kept.unacknowledged.delete(message));
    });
  }

  disconnect(session: Session): void {
    if (this.#sessions.get(session.clientId) !== session) return;
    this.#sessions.delete(session.clientId);
    session.end?.close();
    if (session.will) this.publish(session, session.will, () => undefined);
  }

  /** P1: `acknowledge` is called only when the Intake has let the message in. */
  publish(from: Session, message: Message, acknowledge: () => void): void {
    if (!this.#intake) {
      acknowledge();
      this.#route(from, message);
      return;
    }
    const role: Role = from.clientId.startsWith(REGISTRY_CLIENT_ID) ? 'registry' : 'operator';
    this.#intake
      .admit(role === 'registry' ? '' : message.topic, message.payload, { sender: role })
      .then(
        (rejection) => {
          if (rejection) world.violate('no-exception', `${message.topic}: ${rejection.detail}`);
          acknowledge();
          this.#route(from, message);
        },
        () => this.disconnect(from),
      );
  }

  subscribe(session: Session, filter: string, noLocal = false, newsOnly = false): void {
    const subscription = subscriptionOf(filter, noLocal);
    session.filters.set(filter, subscription);
    for (const message of newsOnly ? [] : this.retained.values()) {
      if (subscription.pattern.test(message.topic)) session.deliver(message);
    }
  }

  /** For a registry in the broker's process. */
  link(isHealthy: () => boolean): Link {
    let count = 0;
    return {
      publish: (topic, text, retain) =>
        new Promise((resolve) => {
          const message = { topic, payload: Buffer.from(text), retain };
          setImmediate(() => resolve(this.#route(undefined, message)));
        }),
      subscribe: async (filter, handle) => {
        const deliver = ({ topic, payload }: Message): void => handle(topic, payload);
        const session = { clientId: `link-${++count}`, filters: new Map(), deliver };
        this.connect(session);
        this.subscribe(session, filter);
      },
      onReconnect: () => undefined,
      isHealthy,
    };
  }

  #route(from: Session | undefined, message: Message): void {
    if (this.process.state === 'dead') return;
    const { topic, payload, retain } = message;
    if (retain && payload.length > 0) this.retained.set(topic, message);
    else if (retain) this.retained.delete(topic);
    if (retain && payload.length > 0) {
      if (topic.includes('/orders/')) world.tell('ordered', JSON.parse(payload.toString()));
      if (topic.includes('/jobs/')) world.tell('published', JSON.parse(payload.toString()));
    }
    const wants = (clientId: string, filters: Session['filters']): boolean => {
      for (const { pattern, noLocal } of filters.values())
        if (pattern.test(topic) && !(noLocal && clientId === from?.clientId)) return true;
      return false;
    };
    for (const [clientId, { filters, unacknowledged }] of this.#kept) {
      if (!wants(clientId, filters)) continue;
      // What the registry audits comes at QoS 0, and is not kept.
      if (!/\/(state|result)$|\/orders\//.test(topic)) unacknowledged.add(message);
      this.#sessions.get(clientId)?.deliver(message, () => unacknowledged.delete(message));
    }
    for (const [clientId, session] of this.#sessions)
      if (!this.#kept.has(clientId) && wants(clientId, session.filters)) session.deliver(message);
  }
}
