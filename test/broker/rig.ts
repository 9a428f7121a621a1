import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import mqttPacket from 'mqtt-packet';
import { pino } from 'pino';
import { onTestFinished } from 'vitest';
import { Broker } from '../../broker/broker.ts';
import { CREDENTIAL, newToken } from '../../protocol/credentials.ts';
import { DEFAULT_LIMITS } from '../../protocol/limits.ts';
import { Topics } from '../../protocol/topics.ts';
import { adopt } from '../../registry/rules/create.ts';
import { openSqliteStore } from '../../store/sqlite.ts';
import { JOB } from '../../store/store.ts';

export const OPERATOR = 'the-operator-token-of-the-tests';
export const topics = new Topics('jobwire');
export const DONE = '{"event":"completed"}';
export const VERSIONS = [4, 5];

/** A client that sends exactly the packets that it is told to, and keeps all that it gets. */
export class Wire {
  packets: any[] = [];
  connack: any;
  acknowledges = true;
  readonly socket;
  readonly closed;
  readonly #settings;
  #wakers: (() => void)[] = [];
  #lastId = 0;

  constructor(port, protocolVersion) {
    this.#settings = { protocolVersion };
    this.socket = connect({ port, host: '127.0.0.1', noDelay: true }).on('error', () => {});
    this.closed = new Promise((resolve) => this.socket.on('close', resolve));
    const wake = () => this.#wakers.splice(0).map((waker) => waker());
    const parser = mqttPacket.parser(this.#settings).on('packet', (packet: any) => {
      this.packets.push(packet);
      const { cmd, qos, messageId } = packet;
      const answer = { publish: [undefined, 'puback', 'pubrec'][qos], pubrel: 'pubcomp' }[cmd];
      if (answer && this.acknowledges) this.send({ cmd: answer, messageId, reasonCode: 0 });
      wake();
    });
    this.socket.on('data', (chunk) => parser.parse(chunk)).on('close', wake);
  }

  send(...packets) {
    this.socket.write(
      Buffer.concat(packets.map((one) => mqttPacket.generate(one, this.#settings))),
    );
  }

  async until(check) {
    for (;;) {
      const found = check();
      if (found) return found;
      if (this.socket.destroyed) throw new Error(`closed before ${check}`);
      await new Promise<void>((resolve) => this.#wakers.push(resolve));
    }
  }

  /** Takes the first such packet out of the list. */
  async next(cmd, messageId?) {
    const fits = (one) => one.cmd === cmd && (!messageId || one.messageId === messageId);
    const found = await this.until(() => this.packets.find(fits));
    this.packets.splice(this.packets.indexOf(found), 1);
    return found;
  }

  get code() {
    return this.connack.reasonCode ?? this.connack.returnCode;
  }

  get messages() {
    return this.packets.filter(({ cmd }) => cmd === 'publish');
  }

  get texts() {
    return this.messages.map(({ payload }) => payload.toString());
  }

  async got(count) {
    await this.until(() => this.packets.length >= count && this.messages.length >= count);
    return this.messages;
  }

  /** Gives the PUBACK or PUBREC. */
  publish(topic, payload, more: any = {}) {
    const packet = { cmd: 'publish', topic, payload, qos: 1, messageId: ++this.#lastId, ...more };
    this.send(packet);
    return this.next(packet.qos === 2 ? 'pubrec' : 'puback', packet.messageId);
  }

  /** Gives the codes. */
  async subscribe(...wanted) {
    const subscriptions = wanted.map((one) => ({ qos: 1, ...(one.topic ? one : { topic: one }) }));
    const messageId = ++this.#lastId;
    this.send({ cmd: 'subscribe', messageId, subscriptions });
    return (await this.next('suback', messageId)).granted;
  }

  /** After this, what the broker had to send before has come. */
  async settle() {
    for (let round = 0; round < 3; round++) {
      this.send({ cmd: 'pingreq' });
      await this.next('pingresp');
    }
  }

  async leave(more = {}) {
    this.send({ cmd: 'disconnect', reasonCode: 0, ...more });
    await this.closed;
  }
}

/** A broker in this process, on a real store whose outages the test decides. */
export async function startBroker(options = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'jw-broker-'));
  const store = await openSqliteStore(join(dir, 'db'));
  const { epoch } = await store.acquire();
  const outage = { on: false };
  const guarded =
    (method) =>
    async (...args) => {
      if (outage.on) throw new Error('the store is away');
      return store[method](...args);
    };
  const broker = await Broker.create({
    store: {
      append: guarded('append'),
      get: guarded('get'),
      read: guarded('read'),
      live: guarded('live'),
    },
    topics,
    operatorToken: OPERATOR,
    log: pino({ level: 'silent' }),
    ...options,
  });
  const port = await broker.listen({ host: '127.0.0.1', port: 0, flag: '--port' });
  onTestFinished(async () => {
    await broker.close();
    await store.close();
    rmSync(dir, { recursive: true, force: true });
  });
  const nothing = { purgedJobs: [], deletions: [], records: [], history: [], blobs: [] };
  const commit = (change) => store.commit({ epoch, cursor: '', ...nothing, ...change });
  let clients = 0;
  return {
    broker,
    port,
    outage,
    link: broker.link(),
    store,
    journal: async () =>
      (await store.read('', 100_000))
        .flatMap((batch): any => batch.entries)
        .filter(({ type }) => type !== 'retained'),
    async token(role, more = {}) {
      const { token, id, digest } = newToken();
      const value = { id, role, name: 'one', digest, job_id: null, attempt: null, ...more };
      await commit({ records: [{ kind: CREDENTIAL, id, value, live: true }] });
      return token;
    },
    job(id) {
      const value = adopt(id, 1, DEFAULT_LIMITS, { wallMs: 0, meshMs: 0 });
      return commit({ records: [{ kind: JOB, id, value, live: true }] });
    },
    revoke: (token) => commit({ deletions: [{ kind: CREDENTIAL, id: token.split('_')[1] }] }),
    async connect({ version = 5, token, ...more }: any = {}) {
      const wire = new Wire(port, version);
      await once(wire.socket, 'connect');
      const login = token ? { username: 'anyone', password: Buffer.from(token) } : {};
      const clientId = `c${++clients}`;
      wire.send({ cmd: 'connect', protocolVersion: version, clientId, ...login, ...more });
      wire.connack = await wire.next('connack');
      return wire;
    },
  };
}

/** What makes a session outlive its connection, in either version. */
export const PERSISTENT = { clean: false, properties: { sessionExpiryInterval: 600 } };

export function liveness(agent_id, bridge) {
  const text = { target: '', pane: '', kind: '', evidence: '', observed_at: '', expires_at: '' };
  return JSON.stringify({ ...text, agent_id, bridge, status: 'idle', ready: true, job_id: null });
}
