import { setImmediate as yieldToOthers } from 'node:timers/promises';
import type { AedesPublishPacket, Subscription } from 'aedes';
import type { QoS } from 'mqtt-packet';
import { may, type Principal, readableFilters } from './access.ts';
import type { Context } from './context.ts';
import { isValidFilter, overlaps } from './filters.ts';
import { internalsOf, type StoredSubscription } from './internals.ts';
import type { DisconnectCause, Peer } from './peer.ts';
import type { RetainedMessage } from './retained.ts';

const SCANNED_AT_ONCE = 256;

function lower(one: QoS, other: QoS): QoS {
  return Math.min(one, other) as QoS;
}

/** Decides who may subscribe to what, and which messages they then get. */
export class Delivery {
  private readonly readable = new WeakMap<Principal, string[][]>();
  private readonly wantRetained = new WeakSet<Subscription>();

  constructor(private readonly context: Context) {}

  /** Takes a subscription, or says why not. */
  subscribe({ session }: Peer, subscription: Subscription): DisconnectCause | undefined {
    const { topic: filter, rh: retainHandling = 0 } = subscription;
    if (!session || !this.canDeliver(session.who, filter)) return 'not_authorized';
    const isNew = !session.filters.has(filter);
    if (!this.context.sessions.subscribe(session, filter)) return 'over_quota';
    if (retainHandling === 0 || (retainHandling === 1 && isNew)) {
      this.wantRetained.add(subscription);
    }
    return undefined;
  }

  /** After the SUBACK. */
  async sendRetained(peer: Peer, subscription: Subscription): Promise<void> {
    if (!this.wantRetained.has(subscription)) return;
    const { retained } = this.context;
    const send = ({ topic, payload, qos }: RetainedMessage): void => {
      const packet = { topic, payload, qos: lower(qos, subscription.qos), retain: true };
      internalsOf(peer.client).deliverQoS(packet, () => undefined);
    };
    if (!/[+#]/.test(subscription.topic)) {
      const message = retained.get(subscription.topic);
      if (message) send(message);
      return;
    }
    const filter = subscription.topic.split('/');
    let scanned = 0;
    for (const message of retained.all()) {
      if (overlaps(filter, message.topic.split('/'))) send(message);
      if (++scanned % SCANNED_AT_ONCE === 0) await yieldToOthers();
      if (peer.client.closed) return;
    }
  }

  /** Applied to each message, so that a wildcard delivers what its subscriber may see and no more. */
  forward(peer: Peer, packet: AedesPublishPacket): AedesPublishPacket | null {
    const { session, client, connection } = peer;
    // Before its CONNACK a resumed session is served from its outbox.
    if (!session || !internalsOf(client).connackSent) return null;
    if (!this.mayRead(session.who, packet.topic)) return null;
    const { outbox } = session;
    const queued = outbox?.find(packet.brokerCounter);
    if (queued) {
      if (queued.sentOn === connection) return null;
      queued.sentOn = connection;
      return { ...packet, qos: queued.packet.qos, messageId: queued.packet.messageId };
    }
    const qos = packet.qos === 2 && !this.asksForQos2(peer, packet.topic) ? 1 : packet.qos;
    if (outbox) return { ...packet, qos, messageId: outbox.nextId() };
    return qos === packet.qos ? packet : { ...packet, qos };
  }

  /** Puts a message in the outbox of each persistent session that is subscribed to it. */
  enqueue(matches: readonly StoredSubscription[], packet: AedesPublishPacket): void {
    const { sessions, log } = this.context;
    if (matches.length === 0) return;
    const { topic, brokerCounter: serial } = packet;
    // A copy, so that the bytes which are counted are all that is kept.
    const payload = Buffer.from(packet.payload);
    const sender = (packet as { clientId?: string }).clientId;
    for (const { clientId, qos, nl, rap } of [...matches].sort((a, b) => b.qos - a.qos)) {
      const session = sessions.get(clientId);
      if (!session?.outbox || session.outbox.find(serial) || (nl && sender === clientId)) continue;
      if (!this.mayRead(session.who, topic)) continue;
      const flags = { qos: lower(qos, packet.qos), retain: packet.retain && !!rap, dup: false };
      if (sessions.enqueue(session, serial, { cmd: 'publish', topic, payload, ...flags })) continue;
      // A session with a hole in it would pass for complete. A new one tells the client the truth.
      sessions.end(session, 'over_quota');
      log.warn({ client: clientId }, 'ended a persistent session whose queue was full');
      const detail =
        'A persistent session was ended, as its queue was full. Its client must subscribe again, and gets the retained state then.';
      this.context.announce({ code: 'QUOTA_EXCEEDED', topic: '', detail });
    }
  }

  private mayRead(who: Principal, name: string): boolean {
    const topic = this.context.topics.parse(name);
    if (!topic || !may(who, 'read', topic)) return false;
    return topic.kind !== 'reply' || this.context.replies.isOpenTo(who, topic.names[0] ?? '');
  }

  private canDeliver(who: Principal, filter: string): boolean {
    const readable =
      this.readable.get(who) ??
      readableFilters(who, this.context.topics).map((one) => one.split('/'));
    this.readable.set(who, readable);
    const levels = filter.split('/');
    return isValidFilter(filter) && readable.some((other) => overlaps(levels, other));
  }

  /** Aedes lowers the QoS to a subscription's only if that has no wildcard. */
  private asksForQos2({ client }: Peer, topic: string): boolean {
    const levels = topic.split('/');
    return Object.entries(internalsOf(client).subscriptions).some(
      ([filter, { qos }]) => qos === 2 && overlaps(filter.split('/'), levels),
    );
  }
}
