import { once } from 'node:events';
import { type AddressInfo, BlockList, createServer, type Server, type Socket } from 'node:net';
import type { Aedes, AedesOptions, Client, PublishPacket } from 'aedes';
import type { Logger } from 'pino';
import { encode } from '../protocol/basics.ts';
import { errnoOf, JobwireError, messageOf } from '../protocol/errors.ts';
import type { Link } from '../protocol/link.ts';
import type { Rejection } from '../protocol/state.ts';
import type { Topics } from '../protocol/topics.ts';
import { Intake } from '../store/intake.ts';
import type { Store } from '../store/store.ts';
import { identify, mayPublish, mayRead, type Principal } from './access.ts';
import { Connection, type DropCause } from './connection.ts';
import { createOrderedAedes } from './ordered-aedes.ts';
import { MAX_SKIPPED_BYTES } from './packet-gate.ts';

export interface BrokerOptions {
  readonly store: Pick<Store, 'append'>;
  readonly topics: Topics;
  readonly operatorToken: string;
  readonly log: Logger;
}

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

export class Broker {
  readonly #options: BrokerOptions;
  readonly #intake: Intake;
  readonly #principals = new WeakMap<Client, Principal>();
  readonly #fromLoopback = new WeakSet<object>();
  readonly #sockets = new Set<Socket>();
  readonly #server: Server = createServer({ noDelay: true }, (socket) => this.#accept(socket));
  #aedes!: Aedes;

  private constructor(options: BrokerOptions) {
    this.#options = options;
    this.#intake = new Intake(options.store, options.topics);
  }

  /** The broker takes no connection before `listen`, so retained messages can be put back first. */
  static async create(options: BrokerOptions): Promise<Broker> {
    const broker = new Broker(options);
    broker.#aedes = await createOrderedAedes(broker.#hooks());
    return broker;
  }

  /** Gives the port, which the system picks if `port` is 0. */
  async listen(host: string, port: number): Promise<number> {
    try {
      await once(this.#server.listen({ host, port, backlog: 4096 }), 'listening');
    } catch (cause) {
      throw errnoOf(cause) === 'EADDRINUSE'
        ? new JobwireError(
            'PORT_BUSY',
            `Port ${port} on ${host} is in use. Stop what listens there, or choose another with --port.`,
          )
        : new JobwireError(
            'BAD_USAGE',
            `Cannot listen on ${host}:${port}: ${messageOf(cause)}. Check --bind and --port.`,
          );
    }
    return (this.#server.address() as AddressInfo).port;
  }

  /** For a registry in this process. */
  link(): Link {
    return {
      publish: (topic, payload, retain) => this.#publish(topic, payload, retain),
      subscribe: (filter, handle) =>
        new Promise((resolve) => {
          const deliver = (packet: PublishPacket, done: () => void): void => {
            handle(packet.topic, packet.payload as Buffer);
            done();
          };
          this.#aedes.subscribe(filter, deliver, resolve);
        }),
      onReconnect: () => undefined,
      isHealthy: () => this.#server.listening,
    };
  }

  async close(): Promise<void> {
    this.#server.close();
    await new Promise<void>((resolve) => this.#aedes.close(resolve));
    for (const socket of this.#sockets) socket.destroy();
  }

  #accept(socket: Socket): void {
    this.#sockets.add(socket);
    socket.on('close', () => this.#sockets.delete(socket));
    const connection = new Connection(socket, (cause) => this.#dropped(client, cause));
    const family = socket.remoteFamily === 'IPv6' ? 'ipv6' : 'ipv4';
    if (LOOPBACK.check(socket.remoteAddress ?? '', family)) this.#fromLoopback.add(connection);
    const client: Client = this.#aedes.handle(connection);
  }

  #dropped(client: Client, cause: DropCause): void {
    this.#options.log.warn({ client: client.id, cause }, 'dropped a client');
    if (cause !== 'oversized' || !this.#principals.has(client)) return;
    const detail = `A client was disconnected for a packet over ${MAX_SKIPPED_BYTES} bytes. Put the text in a file and report its path.`;
    const rejection: Rejection = { code: 'TOO_LARGE', topic: '', detail };
    void this.#publish(this.#options.topics.of('rejected'), encode(rejection), false);
  }

  #hooks(): AedesOptions {
    const { topics, operatorToken } = this.#options;
    return {
      maxClientsIdLength: 128,
      authenticate: (client, _username, password, done) => {
        const loopback = this.#fromLoopback.has(client.conn);
        const who = identify({ clientId: client.id, password, loopback }, operatorToken);
        if (who) this.#principals.set(client, who);
        done(null, who !== undefined);
      },
      authorizePublish: (client, packet, done) => {
        this.#admit(client, packet).then(() => done(null), done);
      },
      authorizeForward: (client, packet) => {
        const who = this.#principals.get(client);
        return who && mayRead(who, topics.parse(packet.topic)) ? packet : null;
      },
    };
  }

  /** Aedes acknowledges as soon as this resolves, so the journal is written here (P1). */
  async #admit(client: Client | null, packet: PublishPacket): Promise<void> {
    const { topics, log } = this.#options;
    const who = client && this.#principals.get(client);
    const topic = topics.parse(packet.topic);
    const allowed = who && mayPublish(who, topic);
    // The registry repeats what bridges said, and must not hear it back as news.
    const journalled = allowed && who.role !== 'registry';
    let rejection: Rejection | undefined;
    try {
      rejection = await this.#intake.admit(
        journalled ? packet.topic : '',
        packet.payload as Buffer,
      );
    } catch (error) {
      log.error({ cause: messageOf(error) }, 'could not journal a message; not acknowledging it');
      throw error;
    }
    if (!allowed) rejection = forbidden(packet.topic, topics);
    if (rejection) {
      // An error here would close the connection, and the client would send the same again.
      packet.topic = topics.of('rejected');
      packet.payload = Buffer.from(encode({ ...rejection, topic: rejection.topic.slice(0, 256) }));
    }
    packet.retain &&= !rejection && who?.role !== 'operator' && topic?.kind !== 'events';
  }

  #publish(topic: string, payload: string, retain: boolean): Promise<void> {
    const packet: PublishPacket = {
      cmd: 'publish',
      topic,
      payload: Buffer.from(payload),
      qos: 1,
      retain,
      dup: false,
    };
    return new Promise((resolve, reject) => {
      this.#aedes.publish(packet, (error) => (error ? reject(error) : resolve()));
    });
  }
}

function forbidden(topic: string, topics: Topics): Rejection {
  const detail = `This client may not publish there. Reports go to ${topics.of('events', '<job>')}; commands need the operator token.`;
  return { code: 'FORBIDDEN', topic, detail };
}
