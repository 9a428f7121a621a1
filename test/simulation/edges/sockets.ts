// Stands in for all in client/transport/ that touches a socket.
import { EventEmitter } from 'node:events';
import { type Address, unreachable } from '../../../client/settings.ts';
import type { Dialled, DialOptions } from '../../../client/transport/dial.ts';
import type { OneMessage } from '../../../client/transport/publish-once.ts';
import type { Broker, Message, Session } from '../fakes/broker.ts';
import { End, isLoose } from '../fakes/wire.ts';
import { world } from '../world.ts';

const TIMEOUT_MS = 5000;

/** Whichever broker listens just now. */
export const port: { broker?: Broker } = {};

/** As much of an MQTT client as `Connection` uses. */
class Client extends EventEmitter {
  connected = false;
  readonly ended: Promise<void>;
  readonly stream = { destroy: (): void => this.#near.close() };
  /** Takes the place of the `message` event, and resolves when the message may be acknowledged. */
  keep: ((topic: string, payload: Buffer) => Promise<void>) | undefined;
  readonly #broker: Broker;
  readonly #session: Session;
  readonly #near: End;
  readonly #far: End;

  constructor(broker: Broker, clientId: string, will?: Message, isPersistent = false) {
    super();
    this.#broker = broker;
    [this.#near, this.#far] = End.pair(world.process, broker.process);
    const deliver = (message: Message, acknowledge?: () => void): void =>
      this.#deliver(message, acknowledge);
    this.#session = { clientId, will, end: this.#far, filters: new Map(), isPersistent, deliver };
    this.#far.onClose = () => broker.disconnect(this.#session);
    this.ended = new Promise((resolve) => {
      this.#near.onClose = () => {
        this.connected = false;
        resolve();
      };
    });
  }

  async connect(address: Address): Promise<void> {
    const timer = setTimeout(this.stream.destroy, TIMEOUT_MS);
    await this.#ask(() => this.#broker.connect(this.#session))
      .catch((error) => Promise.reject(unreachable(address, error)))
      .finally(() => clearTimeout(timer));
    this.connected = this.#near.isOpen;
  }

  publish(topic: string, text: string | Buffer, { retain, qos = 1 }, done: () => void): void {
    const message = { topic, payload: Buffer.from(text), retain };
    const isReport = topic.endsWith('/events');
    const report = isReport && JSON.parse(text.toString());
    if (report) world.tell('sent', report, world.process);
    const acknowledge = (): void => {
      if (report && this.#far.isOpen) world.tell('acknowledged', report);
      if (world.suffers('lost reply: network', isReport ? 10 : 1, `to ${topic}`)) this.#far.sever();
      else this.#far.send(done);
    };
    const arrive = (): void => this.#broker.publish(this.#session, message, acknowledge);
    if (qos === 0) this.#near.send(arrive);
    else this.#near.sendMessage(arrive, isLoose(topic, message.payload, true));
    if (topic.includes('/queries/claim/')) world.tempt(6);
  }

  subscribeAsync(filters: Record<string, { nl?: boolean; rh?: number }>): Promise<void> {
    return this.#ask(() => {
      for (const [filter, { nl, rh }] of Object.entries(filters)) {
        // After the SUBACK, as a broker sends what is retained.
        queueMicrotask(() => this.#broker.subscribe(this.#session, filter, nl, rh === 2));
      }
    });
  }

  unsubscribe(filter: string): void {
    this.#near.send(() => this.#session.filters.delete(filter));
  }

  end(): void {
    this.#near.send(() => {
      this.#session.will = undefined;
    });
    this.#near.close();
  }

  #ask(work: () => void): Promise<void> {
    return new Promise((resolve, reject) => {
      void this.ended.then(() => reject('it hung up'));
      this.#near.send(() => {
        work();
        this.#far.send(resolve);
      });
    });
  }

  #deliver({ topic, payload }: Message, acknowledge = (): void => undefined): void {
    if (topic.includes('/replies/') && world.suffers('lost reply: network', 20, topic)) return;
    const hear = (): void => {
      if (this.keep)
        this.keep(topic, payload).then(() => this.#near.send(acknowledge), this.stream.destroy);
      else this.emit('message', topic, payload);
    };
    // A worker's job goes at QoS 0, which is never sent again.
    if (topic.endsWith('/job')) this.#far.send(hear);
    else this.#far.sendMessage(hear, isLoose(topic, payload, false));
  }
}

export function acknowledgeWhenKept(client: Client, session, deliver): void {
  client.keep = (topic, payload) =>
    session.keep(topic, payload).then(() => deliver(topic, payload));
}

function isOurs(): boolean {
  return !world.features.has('other broker');
}

function open(address: Address, clientId: string, will?: Message, isPersistent?: boolean): Client {
  const { broker } = port;
  const { sandboxed, state } = world.process;
  if (sandboxed || state === 'dead') throw unreachable(address, 'EPERM');
  if (!broker || broker.process.state === 'dead') throw unreachable(address, 'ECONNREFUSED');
  return new Client(broker, clientId, will, isPersistent);
}

export async function dial(options: DialOptions): Promise<Dialled> {
  const { address, topics, clientId, will, signal } = options;
  const last = will && { topic: will.topic, payload: Buffer.from(will.payload), retain: true };
  const client = open(address, clientId, last, options.persistent);
  options.prepare(client as never, isOurs());
  signal.addEventListener('abort', client.stream.destroy);
  await client
    .connect(address)
    .finally(() => signal.removeEventListener('abort', client.stream.destroy));
  const login = { password: 'operator' };
  return { client: client as never, ended: client.ended, address, topics, ours: isOurs(), login };
}

export async function greet() {
  return { ours: isOurs(), has: () => true };
}

export async function publishOnce({ address, clientId, topic, payload, receipt }: OneMessage) {
  const client = open(address, clientId);
  await client.connect(address);
  const timer = setTimeout(client.stream.destroy, TIMEOUT_MS);
  await new Promise<void>((resolve, reject) => {
    void client.ended.then(() => reject(unreachable(address, 'it hung up')));
    const send = (done: () => void): void =>
      client.publish(topic, payload, { retain: false }, done);
    if (!receipt) return send(resolve);
    client.once('message', () => resolve(world.tell('receipted', JSON.parse(payload))));
    client.subscribeAsync({ [receipt]: {} }).then(
      () => send(() => undefined),
      () => undefined,
    );
  }).finally(() => {
    clearTimeout(timer);
    client.end();
  });
}

export function openStream(): never {
  throw new TypeError('The simulation has no byte streams. Give the caller a stand-in.');
}
