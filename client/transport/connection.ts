import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { MqttClient } from 'mqtt';
import { hasCode, JobwireError } from '../../protocol/errors.ts';
import type { Topics } from '../../protocol/topics.ts';
import { newId } from '../ids.ts';
import { afterMs, withCleanUp } from '../promises.ts';
import { noReceipt, RECEIPT_MS, receiptTopicOf } from '../reports/receipts.ts';
import {
  type Address,
  addressOf,
  isLocal,
  type MeshOptions,
  topicsOf,
  unreachable,
} from '../settings.ts';
import { NOT_AUTHORIZED } from './conversation.ts';
import { type Dialled, dial } from './dial.ts';
import { acknowledgeWhenKept, type PersistentSession } from './persistent-session.ts';
import { type Handler, Subscriptions, type Terms } from './subscriptions.ts';

const RECONNECT_MS = 200;
/** How long the first connection is tried for, which covers a mesh that is just restarting. */
const FIRST_CONNECT_MS = 3000;
const KEEP_ALIVE_S = 10;
/** A local connection cannot break unseen, and the pings of many waiters add up. */
export const LOCAL_KEEP_ALIVE_S = 60;
const NEWS_ONLY: Terms = { qos: 1, nl: true, rh: 2 };

export interface ConnectionOptions extends MeshOptions {
  readonly clientId?: string;
  /** Called for each new connection. The will is retained. */
  readonly will?: () => { topic: string; payload: string };
  /** Keep trying until the broker is there. */
  readonly patient?: boolean;
  /** Give up after the first try. */
  readonly hasty?: boolean;
  /** Asked before each try, for a client id that several processes take turns at. */
  readonly mayConnect?: () => Promise<boolean>;
  /** Runs before each connection to someone else's broker. If it throws FORBIDDEN, no other is tried. */
  readonly vet?: (dialled: Dialled) => Promise<void>;
  readonly session?: PersistentSession;
  /** Fail what is on its way when the connection drops: by the next, it may be out of date. */
  readonly noResend?: boolean;
}

interface Outgoing {
  send(client: MqttClient): void;
  fail(error: JobwireError): void;
}

/** An MQTT connection that comes back by itself, with its subscriptions. */
export class Connection {
  readonly topics: Topics;
  readonly address: Address;
  readonly clientId: string;
  readonly #options: ConnectionOptions;
  readonly #events = new EventEmitter().setMaxListeners(0);
  readonly #subscriptions = new Subscriptions();
  readonly #unacknowledged = new Set<Outgoing>();
  readonly #closing = new AbortController();
  /** The connection that is up, or else the last that was. */
  #dialled: Dialled | undefined;
  isReady = false;
  /** Whether requests are worth a try: with a token, or on someone else's broker, until refused. */
  hasToken = false;
  #lastError: unknown = 'no answer';

  /** Does not wait for the broker, as `open` does. `onReconnect` tells of the first connection too. */
  constructor(options: ConnectionOptions) {
    this.topics = topicsOf(options);
    this.address = addressOf(options);
    this.clientId = options.clientId ?? `client-${newId()}`;
    this.#options = options;
    this.closed.addEventListener('abort', () => this.#events.emit('close', this.closed.reason));
    void this.#keepConnected();
  }

  static async open(options: ConnectionOptions): Promise<Connection> {
    options.signal?.throwIfAborted();
    const connection = new Connection(options);
    const giveUp = new AbortController();
    const stop = (): void => giveUp.abort(options.signal?.reason);
    let timer: NodeJS.Timeout | undefined;
    const wait = (ms: number): void => {
      timer = setTimeout(() => {
        // On a busy machine a mesh that has taken the connection may need longer to answer.
        if (ms === FIRST_CONNECT_MS && connection.#lastError === 'no answer') wait(5000);
        else giveUp.abort(connection.#whyDown());
      }, ms);
    };
    if (!options.patient) wait(FIRST_CONNECT_MS);
    options.signal?.addEventListener('abort', stop);
    connection.onFailure(
      (error) => (options.hasty || error.code !== 'MESH_UNREACHABLE') && giveUp.abort(error),
    );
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

  /** Whether the broker is someone else's, as of the last connection. */
  get isForeign(): boolean {
    return this.#dialled?.ours === false;
  }

  /** Aborts when the connection is closed for good. */
  get closed(): AbortSignal {
    return this.#closing.signal;
  }

  /** Called after each later connection, once the subscriptions are back. Gives the undo. */
  onReconnect(listener: () => void): () => void {
    return this.#listen('ready', listener);
  }

  /** Calls `listener` when the connection is closed for good, and throws if it is. Gives the undo. */
  onClose(listener: (reason: unknown) => void): () => void {
    this.closed.throwIfAborted();
    return this.#listen('close', listener);
  }

  /** Called for each try to connect that fails. */
  onFailure(listener: (error: JobwireError) => void): void {
    this.#events.on('failure', listener);
  }

  /** Called when `vet` has refused the broker. */
  onUnfit(listener: (error: JobwireError) => void): void {
    this.#events.once('unfit', listener);
  }

  forbidden(topic: string): JobwireError {
    const { username, password } = this.#dialled?.login ?? {};
    if (this.isForeign) {
      const problem = `The broker at ${this.address.url} does not let ${username ?? 'anonymous clients'} publish on ${topic}.`;
      const nextStep =
        'Set JOBWIRE_USERNAME and JOBWIRE_TOKEN_FILE to a login that its access list allows.';
      return new JobwireError('FORBIDDEN', problem, { nextStep });
    }
    const problem = `This needs the operator token, and ${password ? 'the one given may not do it' : 'none was found'}.`;
    const nextStep = 'Use the JOBWIRE_HOME that the mesh runs with, or set JOBWIRE_TOKEN.';
    return new JobwireError('FORBIDDEN', problem, { nextStep });
  }

  /**
   * At QoS 1, what is on its way when the connection drops is sent again on the next. On someone
   * else's broker a job's result resolves only with the registry's receipt.
   */
  async publish(
    topic: string,
    payload: string | Buffer,
    retain: boolean = false,
    qos: 0 | 1 = 1,
  ): Promise<void> {
    const receipt = this.isForeign && receiptTopicOf(this.topics, topic, payload);
    if (!receipt) return this.#send(topic, payload, retain, qos);
    return withCleanUp((resolve, reject, later) => {
      const hear = (): void => resolve();
      later(afterMs(RECEIPT_MS, () => reject(noReceipt(this.address.url))));
      later(() => this.unsubscribe(receipt, hear));
      this.subscribe(receipt, hear)
        .then(() => this.#send(topic, payload, retain, qos))
        .catch(reject);
    });
  }

  /** `filter` may hold `+`. While the broker is away this resolves at once and takes effect later. */
  async subscribe(filter: string, handler: Handler, terms?: Terms): Promise<void> {
    await this.trySubscribe(filter, handler, terms);
  }

  /** False if the broker denies it. */
  async trySubscribe(
    filter: string,
    handler: Handler,
    terms: Terms = { qos: 1 },
  ): Promise<boolean> {
    // A known filter is asked for again only so that this handler gets the retained message.
    if (!this.#subscriptions.add(filter, handler, terms) && terms.rh === 2) return true;
    const dialled = this.#dialled;
    return !dialled || (await ask(dialled, [[filter, terms]])) || !dialled.client.connected;
  }

  unsubscribe(filter: string, handler: Handler): void {
    if (!this.#subscriptions.remove(filter, handler) || !this.isReady) return;
    this.#dialled?.client.unsubscribe(filter, () => undefined);
  }

  async close(): Promise<void> {
    const wasReady = this.isReady;
    this.isReady = false;
    this.#closing.abort(new JobwireError('MESH_UNREACHABLE', 'The connection was closed.'));
    if (!this.#dialled) return;
    const { client, ended } = this.#dialled;
    // A polite end waits for every acknowledgement, which a frozen broker never sends.
    const timer = setTimeout(() => client.stream.destroy(), wasReady ? 1000 : 0);
    if (wasReady) client.end();
    await ended;
    clearTimeout(timer);
  }

  #listen(event: string, listener: (reason: unknown) => void): () => void {
    this.#events.on(event, listener);
    return () => this.#events.off(event, listener);
  }

  #whyDown(): JobwireError {
    const error = this.#lastError;
    const told = hasCode(error, 'MESH_UNREACHABLE');
    return told ? error : unreachable(this.address, error);
  }

  async #send(topic: string, payload: string | Buffer, retain: boolean, qos: 0 | 1): Promise<void> {
    const client = this.#dialled?.client;
    if (!this.isReady || !client) throw this.#whyDown();
    return withCleanUp((resolve, fail, later) => {
      const send = (over: MqttClient): void => {
        over.publish(topic, payload, { qos, retain }, (error) => {
          const code = (error as { code?: unknown } | undefined)?.code;
          if (code === NOT_AUTHORIZED) fail(this.forbidden(topic));
          // Any other code of our broker's is for a bad message, which it has rejected aloud.
          else if (!error || (typeof code === 'number' && !this.isForeign)) resolve();
          else if (typeof code === 'number') fail(unreachable(this.address, error.message));
        });
      };
      const outgoing = { send, fail };
      this.#unacknowledged.add(outgoing);
      later(() => this.#unacknowledged.delete(outgoing));
      send(client);
    });
  }

  async #keepConnected(): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      try {
        if (await (this.#options.mayConnect?.() ?? true)) await this.#serve(await this.#dial());
      } catch (error) {
        this.#lastError = error;
        this.#events.emit('failure', error instanceof JobwireError ? error : this.#whyDown());
      }
      if (this.#options.noResend || signal.aborted) this.#failUnacknowledged();
      await sleep(RECONNECT_MS, undefined, { signal }).catch(() => undefined);
    }
    this.#failUnacknowledged();
  }

  #failUnacknowledged(): void {
    for (const outgoing of this.#unacknowledged) outgoing.fail(this.#whyDown());
  }

  #dial(): Promise<Dialled> {
    const { address, topics, clientId } = this;
    const { session, will, vet } = this.#options;
    const isPart = this.#options.clientId !== undefined;
    const deliver: Handler = (...message) => this.#subscriptions.dispatch(...message);
    return dial({
      ...{ address, topics, clientId, mesh: this.#options, signal: this.#closing.signal },
      will: will?.(),
      persistent: session !== undefined,
      asks: !isPart,
      keepAliveS: isPart || !isLocal(address) ? KEEP_ALIVE_S : LOCAL_KEEP_ALIVE_S,
      vet: vet && ((trial) => vet(trial).catch((error: unknown) => this.#unfit(error))),
      prepare: (client, ours) => {
        if (ours || !session) {
          client.on('message', (topic, payload, packet) => deliver(topic, payload, packet?.retain));
          return;
        }
        session.doubt();
        acknowledgeWhenKept(client, session, deliver);
      },
    });
  }

  /** Resolves when the connection has ended. */
  async #serve(dialled: Dialled): Promise<void> {
    const { client, ended, ours, login } = dialled;
    try {
      if (!client.connected || this.#closing.signal.aborted) return;
      const last = this.#dialled;
      if (last?.ours !== ours || last.login.password !== login.password) {
        this.hasToken = !ours || login.password !== undefined;
      }
      this.#dialled = dialled;
      await this.#restore(dialled);
      if (!client.connected || this.#closing.signal.aborted) return;
      this.isReady = true;
      for (const outgoing of this.#unacknowledged) outgoing.send(client);
      this.#events.emit('ready');
      await ended;
    } finally {
      this.isReady = false;
      client.stream.destroy();
    }
  }

  #unfit(error: unknown): never {
    if (hasCode(error, 'FORBIDDEN')) {
      this.#events.emit('unfit', error);
      this.#closing.abort(error);
    }
    throw error;
  }

  async #restore(dialled: Dialled): Promise<void> {
    const session = dialled.ours ? undefined : this.#options.session;
    const wanted = this.#subscriptions.all();
    for (const filter of session?.filters ?? []) {
      if ((await ask(dialled, [[filter, NEWS_ONLY]])) || !dialled.client.connected) continue;
      const message = `The broker at ${this.address.url} denies a subscription to ${filter}. Allow it in its access list.`;
      throw new JobwireError('FORBIDDEN', message);
    }
    session?.doubt();
    for (let at = 0; at < wanted.length; at += 500) await ask(dialled, wanted.slice(at, at + 500));
  }
}

/** False if it was denied, or if the connection dropped first: the next one then asks again. */
function ask({ client, ours }: Dialled, filters: readonly [string, Terms][]): Promise<boolean> {
  if (!client.connected) return Promise.resolve(false);
  // Our broker drops a client sooner than a message, so acknowledging each would add nothing.
  const wanted = filters.map(([filter, terms]) => [filter, ours ? { ...terms, qos: 0 } : terms]);
  return client.subscribeAsync(Object.fromEntries(wanted)).then(
    () => true,
    () => false,
  );
}
