import { EventEmitter, once, setMaxListeners } from 'node:events';
import { connect as connectTcp } from 'node:net';
import { type IClientOptions, MqttClient } from 'mqtt';
import { JobwireError } from '../protocol/errors.ts';
import type { Topics } from '../protocol/topics.ts';
import { newId } from './ids.ts';
import {
  type Address,
  addressOf,
  type MeshOptions,
  tokenOf,
  topicsOf,
  unreachable,
} from './settings.ts';

const RECONNECT_MS = 200;
/** How long the first connection is tried for, which covers a mesh that is just restarting. */
const FIRST_CONNECT_MS = 1500;

export type Handler = (topic: string, payload: Buffer) => void;

export interface ConnectionOptions extends MeshOptions {
  readonly clientId?: string;
  /** Called for each new connection. The will is retained. */
  readonly will?: () => { topic: string; payload: string };
  /** Keep trying until the broker is there. */
  readonly patient?: boolean;
}

function matches(filter: string, topic: string): boolean {
  const levels = topic.split('/');
  const wanted = filter.split('/');
  return wanted.length === levels.length && wanted.every((l, at) => l === '+' || l === levels[at]);
}

/** An MQTT connection that comes back by itself, with its subscriptions. */
export class Connection {
  readonly topics: Topics;
  readonly address: Address;
  readonly clientId: string;
  readonly hasToken: boolean;
  readonly #client: MqttClient;
  readonly #events = new EventEmitter().setMaxListeners(0);
  readonly #exact = new Map<string, Set<Handler>>();
  readonly #wildcards = new Map<string, Set<Handler>>();
  readonly #closing = new AbortController();
  #ready = false;
  #lastError: unknown = 'no answer';

  private constructor(options: ConnectionOptions) {
    this.topics = topicsOf(options);
    this.address = addressOf(options);
    this.clientId = options.clientId ?? `client-${newId()}`;
    const token = tokenOf(options, this.address);
    setMaxListeners(0, this.#closing.signal);
    this.hasToken = token !== undefined;
    const settings: IClientOptions = {
      clientId: this.clientId,
      keepalive: 10,
      reconnectPeriod: RECONNECT_MS,
      connectTimeout: 5000,
      reconnectOnConnackError: true,
      resubscribe: false,
      writeCache: false,
      ...(token ? { username: 'jobwire', password: token } : {}),
    };
    const { host, port } = this.address;
    this.#client = new MqttClient((client) => {
      const will = options.will?.();
      if (will) client.options.will = { ...will, qos: 1, retain: true };
      return connectTcp({ host, port, noDelay: true });
    }, settings);
    this.#client.on('connect', () => void this.#restore());
    this.#client.on('message', (topic, payload) => this.#dispatch(topic, payload));
    this.#client.on('close', () => {
      this.#ready = false;
    });
    this.#client.on('error', (error) => {
      this.#lastError = error;
      if ('code' in error && (error.code === 4 || error.code === 5)) this.#events.emit('refused');
    });
  }

  static async open(options: ConnectionOptions): Promise<Connection> {
    options.signal?.throwIfAborted();
    const connection = new Connection(options);
    const giveUp = new AbortController();
    const stop = (): void => giveUp.abort(options.signal?.reason);
    const { address } = connection;
    let timer: NodeJS.Timeout | undefined;
    const wait = (ms: number): void => {
      timer = setTimeout(() => {
        // On a busy machine a mesh that has taken the connection may need longer to answer.
        if (ms === FIRST_CONNECT_MS && connection.#lastError === 'no answer') wait(5000);
        else giveUp.abort(unreachable(address, connection.#lastError));
      }, ms);
    };
    if (!options.patient) wait(FIRST_CONNECT_MS);
    options.signal?.addEventListener('abort', stop);
    connection.#events.once('refused', () => giveUp.abort(connection.#refusal()));
    try {
      await once(connection.#events, 'ready', { signal: giveUp.signal });
      return connection;
    } catch {
      await connection.close();
      throw giveUp.signal.reason;
    } finally {
      clearTimeout(timer);
      options.signal?.removeEventListener('abort', stop);
    }
  }

  get isReady(): boolean {
    return this.#ready;
  }

  /** Aborts when the connection is closed for good. */
  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  /** Called after each later connection, once the subscriptions are back. Gives the undo. */
  onReconnect(listener: () => void): () => void {
    this.#events.on('ready', listener);
    return () => this.#events.off('ready', listener);
  }

  /** QoS 1. What is on its way when the connection drops is sent again on the next. */
  async publish(topic: string, payload: string | Buffer, retain: boolean = false): Promise<void> {
    if (!this.#ready) throw unreachable(this.address, this.#lastError);
    await this.#client.publishAsync(topic, payload, { qos: 1, retain }).catch((error: unknown) => {
      throw unreachable(this.address, error);
    });
  }

  /** `filter` may hold `+`. While the broker is away this resolves at once and takes effect later. */
  async subscribe(filter: string, handler: Handler): Promise<void> {
    const table = filter.includes('+') ? this.#wildcards : this.#exact;
    table.set(filter, (table.get(filter) ?? new Set<Handler>()).add(handler));
    // Asked again even if known, so that this handler too gets the retained message.
    if (this.#client.connected) await this.#ask([filter]);
  }

  unsubscribe(filter: string, handler: Handler): void {
    const table = filter.includes('+') ? this.#wildcards : this.#exact;
    const handlers = table.get(filter);
    if (!handlers?.delete(handler) || handlers.size > 0) return;
    table.delete(filter);
    if (this.#ready) this.#client.unsubscribe(filter, () => undefined);
  }

  async close(): Promise<void> {
    const wasReady = this.#ready;
    this.#ready = false;
    this.#closing.abort(new JobwireError('MESH_UNREACHABLE', 'The connection was closed.'));
    // A polite end waits for every acknowledgement, which a frozen broker never sends.
    const timer = setTimeout(() => this.#client.stream.destroy(), 1000);
    await new Promise((resolve) => {
      if (wasReady) this.#client.stream.once('close', resolve);
      this.#client.end(!wasReady, resolve);
    });
    clearTimeout(timer);
  }

  #refusal(): JobwireError {
    const cause = this.hasToken ? 'this token' : 'a client without a token';
    return new JobwireError(
      'FORBIDDEN',
      `The mesh at ${this.address.url} refused ${cause}. Use the JOBWIRE_HOME that it runs with, or set JOBWIRE_TOKEN.`,
    );
  }

  /** False if the connection dropped first; `#restore` then asks again. */
  #ask(filters: string[]): Promise<boolean> {
    return this.#client.subscribeAsync(filters, { qos: 1 }).then(
      () => true,
      () => false,
    );
  }

  async #restore(): Promise<void> {
    const filters = [...this.#exact.keys(), ...this.#wildcards.keys()];
    for (let at = 0; at < filters.length; at += 500) {
      if (!(await this.#ask(filters.slice(at, at + 500)))) return;
    }
    this.#ready = !this.#closing.signal.aborted;
    this.#events.emit('ready');
  }

  #dispatch(topic: string, payload: Buffer): void {
    for (const handler of this.#exact.get(topic) ?? []) handler(topic, payload);
    for (const [filter, handlers] of this.#wildcards) {
      if (matches(filter, topic)) for (const handler of handlers) handler(topic, payload);
    }
  }
}
