// Stands in for dial.ts, greeting.ts, publish-once.ts and transport.ts in client/.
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
  readonly #broker: Broker;
  readonly #session: Session;
  readonly #near: End;
  readonly #far: End;

  constructor(broker: Broker, clientId: string, will?: Message) {
    super();
    this.#broker = broker;
    [this.#near, this.#far] = End.pair(world.process, broker.process);
    const deliver = (message: Message): void => this.#deliver(message);
    this.#session = { clientId, will, end: this.#far, filters: new Map(), deliver };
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

  publish(topic: string, text: string | Buffer, { retain }, done: () => void): void {
    const message = { topic, payload: Buffer.from(text), retain };
    const isReport = topic.endsWith('/events');
    const report = isReport && JSON.parse(text.toString());
    if (report) world.tell('sent', report, world.process);
    const acknowledge = (): void => {
      if (report && this.#far.isOpen) world.tell('acknowledged', report);
      if (world.suffers('lost reply: network', isReport ? 10 : 1, `to ${topic}`)) this.#far.sever();
      else this.#far.send(done);
    };
    this.#near.sendMessage(
      () => this.#broker.publish(this.#session, message, acknowledge),
      isLoose(topic, message.payload, true),
    );
    if (topic.includes('/queries/claim/')) world.tempt(6);
  }

  subscribeAsync(filters: Record<string, { nl?: boolean }>): Promise<void> {
    return this.#ask(() => {
      for (const [filter, { nl }] of Object.entries(filters)) {
        // After the SUBACK, as a broker sends what is retained.
        queueMicrotask(() => this.#broker.subscribe(this.#session, filter, nl));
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

  #deliver({ topic, payload }: Message): void {
    if (topic.includes('/replies/') && world.suffers('lost reply: network', 20, topic)) return;
    const hear = (): void => void this.emit('message', topic, payload);
    this.#far.sendMessage(hear, isLoose(topic, payload, false));
  }
}

function open(address: Address, clientId: string, will?: Message): Client {
  const { broker } = port;
  const { sandboxed, state } = world.process;
  if (sandboxed || state === 'dead') throw unreachable(address, 'EPERM');
  if (!broker || broker.process.state === 'dead') throw unreachable(address, 'ECONNREFUSED');
  return new Client(broker, clientId, will);
}

export async function dial(options: DialOptions): Promise<Dialled> {
  const { address, topics, clientId, will, signal } = options;
  const last = will && { topic: will.topic, payload: Buffer.from(will.payload), retain: true };
  const client = open(address, clientId, last);
  options.prepare(client as never, true);
  signal.addEventListener('abort', client.stream.destroy);
  await client
    .connect(address)
    .finally(() => signal.removeEventListener('abort', client.stream.destroy));
  const login = { password: 'operator' };
  return { client: client as never, ended: client.ended, address, topics, ours: true, login };
}

export async function greet() {
  return { ours: true, has: () => true };
}

export async function publishOnce({ address, clientId, topic, payload }: OneMessage) {
  const client = open(address, clientId);
  await client.connect(address);
  const timer = setTimeout(client.stream.destroy, TIMEOUT_MS);
  await new Promise<void>((resolve, reject) => {
    void client.ended.then(() => reject(unreachable(address, 'it hung up')));
    client.publish(topic, payload, { retain: false }, resolve);
  }).finally(() => {
    clearTimeout(timer);
    client.end();
  });
}

export function openStream(): never {
  throw new TypeError('The simulation has no byte streams. Give the caller a stand-in.');
}
