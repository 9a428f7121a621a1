import type { Duplex } from 'node:stream';
import type { Aedes, AedesOptions, Client } from 'aedes';
import type { Logger } from 'pino';
import { encode } from '../protocol/basics.ts';
import type { Link } from '../protocol/link.ts';
import type { Topics } from '../protocol/topics.ts';
import { Intake } from '../store/intake.ts';
import type { Store } from '../store/store.ts';
import { createAedes } from './aedes.ts';
import { Authenticator, MAX_CLIENT_ID_LENGTH } from './authenticator.ts';
import { Connection, type DropCause } from './connection.ts';
import type { Context } from './context.ts';
import { COUNTERS_MS, countersOf, Traffic } from './counters.ts';
import { Delivery } from './delivery.ts';
import { Front } from './front.ts';
import { internalsOf } from './internals.ts';
import { BROKER_LIMITS, type BrokerLimits } from './limits.ts';
import { type Endpoint, Listeners } from './listeners.ts';
import type { LoginRules } from './login.ts';
import { Outage } from './outage.ts';
import { MAX_SKIPPED_BYTES } from './packet-limiter.ts';
import { Peer } from './peer.ts';
import { COUNTERS, Places } from './places.ts';
import { Publishing } from './publishing.ts';
import { Replies } from './replies.ts';
import { Retained } from './retained.ts';
import { Sessions } from './sessions.ts';
import { restoreRetained } from './stored-messages.ts';
import { makeStrict } from './strict-parser.ts';

export interface BrokerOptions extends LoginRules {
  readonly store: Pick<Store, 'append' | 'get' | 'read' | 'live'>;
  readonly topics: Topics;
  /** Filters of other topics, which are open to ordinary use. */
  readonly openFilters?: readonly string[];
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
  private readonly fronts = new WeakMap<Client, Front>();
  private aedes!: Aedes;
  private counting: NodeJS.Timeout | undefined;

  private constructor(options: BrokerOptions) {
    const { topics, log, store, openFilters = [] } = options;
    const limits = { ...BROKER_LIMITS, ...options.limits };
    this.context = {
      topics,
      places: new Places(topics, openFilters),
      traffic: new Traffic(),
      limits,
      log,
      sessions: new Sessions(limits, (who, will) =>
        this.publishing.take(who, will).catch(() => undefined),
      ),
      retained: new Retained(limits),
      replies: new Replies(),
      outage: new Outage(store, log),
      announce: ({ topic, ...rejection }) =>
        this.publish(topics.of('rejected'), encode({ ...rejection, topic: topic.slice(0, 256) })),
    };
    this.listeners = new Listeners(limits, (...arrival) => this.accept(...arrival));
    this.authenticator = new Authenticator(this.context, options);
    this.delivery = new Delivery(this.context);
    this.publishing = new Publishing(this.context, this.delivery, new Intake(store, topics), store);
  }

  /** The broker takes no connection before `listen`, so retained messages can be put back first. */
  static async create(options: BrokerOptions): Promise<Broker> {
    const broker = new Broker(options);
    await restoreRetained(options.store, broker.context);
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
      publish: async (...message) => this.publish(...message),
      subscribe: async (filter, handle) =>
        this.delivery.listen(filter, ({ topic, payload }) => handle(topic, payload)),
      onReconnect: () => undefined,
      isHealthy: () => this.listeners.isListening && !this.context.outage.isOngoing(),
    };
  }

  async close(): Promise<void> {
    const { sessions } = this.context;
    this.listeners.stopAccepting();
    this.authenticator.close();
    clearInterval(this.counting);
    for (const session of sessions.all()) sessions.end(session, 'shutting_down');
    await new Promise<void>((resolve) => this.aedes.close(resolve));
    this.listeners.destroySockets();
  }

  private async start(): Promise<void> {
    this.aedes = await createAedes(this.hooks(), this.context.sessions);
    this.aedes.on('connackSent', (_connack, client) => {
      this.authenticator.onConnack(Peer.of(client));
      // Aedes takes the client for connected only after this event.
      process.nextTick(() => this.fronts.get(client)?.open());
    });
    this.count();
    this.counting = setInterval(() => this.count(), COUNTERS_MS).unref();
  }

  private count(): void {
    const { retained } = this.context;
    retained.clearExpired();
    for (const [name, value] of Object.entries(countersOf(this.context))) {
      const [topic, text] = [`${COUNTERS}/${name}`, String(value)];
      if (retained.get(topic)?.payload.toString() !== text) this.publish(topic, text, true, 0);
    }
  }

  private accept(stream: Duplex, loopback: boolean, markLoggedIn: () => void): void {
    const onDrop = (cause: DropCause): void => this.dropped(peer, cause);
    const connection = new Connection(stream, this.context.traffic, onDrop);
    const peer: Peer = new Peer(this.aedes.handle(connection), connection, loopback, markLoggedIn);
    makeStrict(internalsOf(peer.client)._parser);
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
        const front = new Front(peer, this.delivery);
        this.fronts.set(client, front);
        // Aedes pauses a tick later, and would read on in between.
        internalsOf(client).pause();
        front.takeConnect(packet, this.context.limits);
        this.authenticator.onConnect(peer, packet);
        done(null, true);
      },
      authenticate: (client, _username, password, done) => {
        void this.authenticator
          .logIn(Peer.of(client), password)
          .then((error) => done(error, !error));
      },
      // A client that was dropped meanwhile gets no acknowledgement.
      authorizePublish: (client, packet, done) =>
        void this.publishing
          .admit(Peer.of(client as Client), packet)
          .then(() => client?.closed || done(null)),
    };
  }

  private publish(topic: string, text: string, retain: boolean = false, qos: 0 | 1 = 1): void {
    this.publishing.publish({ topic, payload: Buffer.from(text), qos, retain });
  }
}
