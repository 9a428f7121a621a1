import type { Duplex } from 'node:stream';
import type { Aedes, AedesOptions, Client, PublishPacket, Subscription } from 'aedes';
import type { Logger } from 'pino';
import type { Link } from '../protocol/link.ts';
import type { Topics } from '../protocol/topics.ts';
import { Intake } from '../store/intake.ts';
import type { Store } from '../store/store.ts';
import { Authenticator, MAX_CLIENT_ID_LENGTH } from './authenticator.ts';
import { Connection, type DropCause } from './connection.ts';
import type { Context } from './context.ts';
import { Delivery } from './delivery.ts';
import { internalsOf, type SubscriptionIndex } from './internals.ts';
import { BROKER_LIMITS, type BrokerLimits } from './limits.ts';
import { type Endpoint, Listeners } from './listeners.ts';
import type { LoginRules } from './login.ts';
import { Mqtt5Adapter } from './mqtt5/adapter.ts';
import { createOrderedAedes } from './ordered-aedes.ts';
import { Outage } from './outage.ts';
import { MAX_SKIPPED_BYTES } from './packet-limiter.ts';
import { Peer } from './peer.ts';
import { replacePersistence } from './persistence.ts';
import { Publishing, rejectionPayload } from './publishing.ts';
import { Replies } from './replies.ts';
import { Retained } from './retained.ts';
import { Sessions } from './sessions.ts';

export interface BrokerOptions extends LoginRules {
  readonly store: Pick<Store, 'append' | 'get'>;
  readonly topics: Topics;
  readonly log: Logger;
  readonly limits?: Partial<BrokerLimits>;
}

/** Wires Aedes to the listeners, the access rules and the journal. */
export class Broker {
  private readonly context: Context;
  private readonly listeners: Listeners;
  private readonly authenticator: Authenticator;
  private readonly publishing: Publishing;
  private readonly delivery: Delivery;
  private aedes!: Aedes;
  private index!: SubscriptionIndex;

  private constructor(options: BrokerOptions) {
    const { topics, log, store } = options;
    const limits = { ...BROKER_LIMITS, ...options.limits };
    this.context = {
      topics,
      limits,
      log,
      sessions: new Sessions(limits, (id) => void this.index.cleanSubscriptions({ id })),
      retained: new Retained(limits),
      replies: new Replies(),
      outage: new Outage(store, log),
      announce: (rejection) =>
        void this.publish(topics.of('rejected'), rejectionPayload(rejection), false).catch(
          () => undefined,
        ),
    };
    this.listeners = new Listeners(limits, (...arrival) => this.accept(...arrival));
    this.authenticator = new Authenticator(this.context, options);
    this.publishing = new Publishing(this.context, new Intake(store, topics), store);
    this.delivery = new Delivery(this.context);
  }

  /** The broker takes no connection before `listen`, so retained messages can be put back first. */
  static async create(options: BrokerOptions): Promise<Broker> {
    const broker = new Broker(options);
    await broker.start();
    return broker;
  }

  /** Opens one more port, and gives its number. */
  listen(endpoint: Endpoint): Promise<number> {
    return this.listeners.open(endpoint);
  }

  /** For a registry in this process. */
  link(): Link {
    return {
      publish: (topic, payload, retain) => this.publish(topic, payload, retain),
      subscribe: (filter, handle) =>
        new Promise((resolve) => {
          const deliver = (packet: PublishPacket, done: () => void): void => {
            handle(packet.topic, packet.payload as Buffer);
            done();
          };
          this.aedes.subscribe(filter, deliver, resolve);
        }),
      onReconnect: () => undefined,
      isHealthy: () => this.listeners.isListening && !this.context.outage.isOngoing(),
    };
  }

  async close(): Promise<void> {
    const { sessions } = this.context;
    this.listeners.stopAccepting();
    this.authenticator.close();
    for (const session of sessions.all()) sessions.end(session, 'shutting_down');
    await new Promise<void>((resolve) => this.aedes.close(resolve));
    this.listeners.destroySockets();
  }

  private async start(): Promise<void> {
    const { sessions } = this.context;
    const aedes = await createOrderedAedes(this.hooks(), {
      take: (packet, sender) =>
        !packet.retain || this.publishing.retain(packet, sender ? Peer.of(sender) : undefined),
      enqueue: (packet) =>
        sessions.anyPersistent
          ? this.index
              .subscriptionsByTopic(packet.topic)
              .then((matches) => this.delivery.enqueue(matches, packet))
          : undefined,
    });
    this.aedes = aedes;
    this.index = replacePersistence(aedes, sessions);
    aedes.on('connackSent', (_connack, client) => this.authenticator.onConnack(Peer.of(client)));
    aedes.on('subscribe', (subscriptions, client) => {
      for (const one of subscriptions) void this.delivery.sendRetained(Peer.of(client), one);
    });
    aedes.on('unsubscribe', (filters, client) => {
      if (client.clean) sessions.unsubscribe(Peer.of(client).session, filters);
    });
  }

  private accept(stream: Duplex, loopback: boolean, markLoggedIn: () => void): void {
    const connection = new Connection(stream, (cause) => this.dropped(peer, cause));
    const peer: Peer = new Peer(this.aedes.handle(connection), connection, loopback, markLoggedIn);
  }

  private dropped(peer: Peer, cause: DropCause): void {
    peer.cause ??= cause;
    this.context.log.warn({ client: peer.client.id, cause }, 'dropped a client');
    if (cause !== 'oversized' || !peer.session) return;
    const detail = `A client was disconnected for a packet over ${MAX_SKIPPED_BYTES} bytes. Put the text in a file and report its path.`;
    this.context.announce({ code: 'TOO_LARGE', topic: '', detail });
  }

  private hooks(): AedesOptions {
    return {
      maxClientsIdLength: MAX_CLIENT_ID_LENGTH,
      preConnect: (client, packet, done) => {
        const peer = Peer.of(client);
        // Aedes pauses a tick later, and would act on a packet that came in between.
        internalsOf(client).pause();
        if (packet.protocolVersion === 5) Mqtt5Adapter.attach(peer, packet, this.context.limits);
        this.authenticator.onConnect(peer, packet);
        done(null, !peer.connection.destroyed);
      },
      authenticate: (client, _username, password, done) => {
        void this.authenticator
          .logIn(Peer.of(client), password)
          .then((error) => done(error, !error));
      },
      authorizePublish: (client, packet, done) => {
        this.publishing.admit(Peer.of(client as Client), packet).then(() => {
          // At QoS 1 Aedes spends a tick on the PUBACK, in which the others would overtake.
          if (packet.qos === 1) done(null);
          else setImmediate(done, null);
        }, done);
      },
      authorizeSubscribe: (client, subscription, done) =>
        done(null, this.subscribe(Peer.of(client), subscription) ? subscription : null),
      authorizeForward: (client, packet) => this.delivery.forward(Peer.of(client), packet),
    };
  }

  private subscribe(peer: Peer, subscription: Subscription): boolean {
    const { client } = peer;
    const cause = this.delivery.subscribe(peer, subscription);
    if (!cause && !client.clean) void this.index.addSubscriptions(client, [subscription]);
    if (cause) peer.mqtt5?.refuseSubscription(subscription, cause);
    if (cause === 'over_quota') {
      this.context.log.warn({ client: client.id, cause }, 'refused a subscription');
    }
    return !cause;
  }

  private publish(topic: string, payload: string, retain: boolean): Promise<void> {
    const flags = { cmd: 'publish', qos: 1, retain, dup: false } as const;
    const packet: PublishPacket = { ...flags, topic, payload: Buffer.from(payload) };
    return new Promise((resolve, reject) => {
      this.aedes.publish(packet, (error) => (error ? reject(error) : resolve()));
    });
  }
}
