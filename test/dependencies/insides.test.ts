// What we rely on inside our dependencies, checked on the packages as they come. When one of these
// fails after an update, read the file that it names before you change the test.
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Duplex } from 'node:stream';
import { Aedes } from 'aedes';
import { MqttClient } from 'mqtt';
import mqttPacket from 'mqtt-packet';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { disconnectReason, REASON } from '../../broker/mqtt5/codes.ts';
import { until } from '../support/processes.ts';
import { ROOT } from '../support/world.ts';

const read = (...path: string[]) => readFileSync(join(ROOT, ...path), 'utf8');

/** A stream for the code under test. The test sends it packets, and keeps those that it writes. */
function wire() {
  const written: any[] = [];
  const parser = mqttPacket.parser().on('packet', (packet) => written.push(packet));
  const stream = new Duplex({
    read: () => {},
    write: (chunk, _encoding, done) => {
      parser.parse(chunk);
      done();
    },
  });
  return { stream, written, send: (packet: any) => stream.push(mqttPacket.generate(packet)) };
}

async function stockAedes(options = {}, connect = {}) {
  const aedes: any = await Aedes.createBroker(options);
  onTestFinished(() => aedes.close());
  const { stream, written, send } = wire();
  const client = aedes.handle(stream);
  send({ cmd: 'connect', clientId: 'a', ...connect });
  await once(aedes, 'clientReady');
  const payloads = () => written.flatMap(({ payload }) => (payload ? `${payload}` : []));
  return { aedes, client, send, payloads };
}

test.for(['aedes', 'aedes-persistence', 'mqemitter', 'mqtt', 'mqtt-packet', 'commander'])(
  '%s is pinned to the one version that is installed',
  (name) => {
    const { dependencies, overrides } = JSON.parse(read('package.json'));
    const installed = Object.entries<any>(JSON.parse(read('package-lock.json')).packages)
      .filter(([path, { dev }]) => path.endsWith(`node_modules/${name}`) && !dev)
      .map(([, { version }]) => version);
    expect(installed).toEqual([{ ...dependencies, ...overrides }[name]]);
  },
);

describe('broker/internals.ts', () => {
  test("a client's CONNACK, subscriptions and delivery", async () => {
    const { aedes, client, send, payloads } = await stockAedes();
    expect([aedes.handle(wire().stream).connackSent, client.connackSent]).toEqual([false, true]);
    send({ cmd: 'subscribe', messageId: 1, subscriptions: [{ topic: 'a/+', qos: 2 }] });
    await once(aedes, 'subscribe');
    expect(client.subscriptions).toMatchObject({ 'a/+': { qos: 2 } });
    client.deliverQoS({ topic: 'b', payload: 'direct', qos: 1, retain: true }, () => {});
    await vi.waitFor(() => expect(payloads()).toEqual(['direct']));
  });

  test('a paused client reads nothing', async () => {
    const { client, send } = await stockAedes();
    const parse = vi.spyOn(client._parser, 'parse');
    client.pause();
    send({ cmd: 'pingreq' });
    await once(client.conn, 'readable');
    expect(parse).not.toHaveBeenCalled();
  });
});

describe('broker/ordered-aedes.ts', () => {
  test("a client's message goes through `publish`, which numbers it", async () => {
    const { aedes, client, send } = await stockAedes();
    const [publish, emit] = [vi.spyOn(aedes, 'publish'), vi.spyOn(aedes.mq, 'emit')];
    send({ cmd: 'publish', topic: 'a', payload: '' });
    await until(() => emit.mock.lastCall);
    expect(publish.mock.lastCall).toMatchObject([
      { topic: 'a' },
      { id: client.id },
      expect.any(Function),
    ]);
    const numbered = { brokerId: aedes.id, brokerCounter: aedes.counter };
    expect(emit.mock.lastCall?.[0]).toMatchObject({ topic: 'a', ...numbered });
  });

  test('a message that is overtaken is dropped', async () => {
    const { aedes, send, payloads } = await stockAedes();
    send({ cmd: 'subscribe', messageId: 1, subscriptions: [{ topic: 'a', qos: 0 }] });
    await once(aedes, 'subscribe');
    for (const brokerCounter of [102, 101, 103]) {
      const payload = `${brokerCounter}`;
      aedes.mq.emit({ topic: 'a', payload, qos: 0, brokerId: aedes.id, brokerCounter });
    }
    await vi.waitFor(() => expect(payloads()).toEqual(['102', '103']));
  });

  test('`removeListener` acts later, and its matcher at once', async () => {
    const { mq } = (await stockAedes()).aedes;
    const listener = vi.fn((_, done) => done());
    mq.on('a', listener).removeListener('a', listener).emit({ topic: 'a' });
    expect(listener).toHaveBeenCalledOnce();
    mq._matcher.remove('a', listener);
    mq.emit({ topic: 'a' });
    expect(listener).toHaveBeenCalledOnce();
  });
});

test('broker/persistence.ts: Aedes asks its persistence nothing new', () => {
  const folder = 'node_modules/aedes';
  const files = readdirSync(join(ROOT, folder, 'lib'), { recursive: true, encoding: 'utf8' });
  const sources = files
    .filter((name) => name.endsWith('.js'))
    .map((name) => read(folder, 'lib', name));
  const asked = [read(folder, 'aedes.js'), ...sources].join().match(/(?<=persistence\.)\w+/g);
  expect([...new Set(asked)].sort()).toEqual([
    ...['addSubscriptions', 'cleanIncoming', 'cleanSubscriptions', 'createRetainedStreamCombi'],
    ...['delWill', 'incomingDelPacket', 'incomingGetPacket', 'incomingStorePacket'],
    ...['outgoingClearMessageId', 'outgoingEnqueue', 'outgoingEnqueueCombi', 'outgoingStream'],
    ...['outgoingUpdate', 'putWill', 'removeSubscriptions', 'setup', 'storeRetained'],
    ...['streamWill', 'subscriptionsByClient', 'subscriptionsByTopic'],
  ]);
});

test("broker/persistence.ts: the persistence's index is of persistent sessions, by topic", async () => {
  const { persistence } = (await stockAedes()).aedes;
  const subscription = { topic: 'a/+', qos: 1, nl: true, rap: true };
  await persistence.addSubscriptions({ id: 'away' }, [subscription]);
  const found = await persistence.subscriptionsByTopic('a/b');
  expect(found).toMatchObject([{ clientId: 'away', ...subscription }]);
  await persistence.cleanSubscriptions({ id: 'away' });
  expect(await persistence.subscriptionsByTopic('a/b')).toEqual([]);
});

describe('broker/mqtt5', () => {
  test("a client's parser has one listener, and reads the version that its settings name", async () => {
    const { _parser: parser } = (await stockAedes()).client;
    expect(parser.listeners('packet')).toHaveLength(1);
    const heard = vi.fn();
    parser.removeAllListeners('packet').on('packet', heard);
    parser.settings = { protocolVersion: 5 };
    const packet: any = { cmd: 'publish', topic: 'a', properties: { topicAlias: 7 } };
    parser.parse(mqttPacket.generate(packet, { protocolVersion: 5 }));
    expect(heard.mock.lastCall).toMatchObject([packet]);
  });

  const publish = (topic: string, messageId = 1) => ({ cmd: 'publish', topic, qos: 2, messageId });
  test.for<[keyof typeof REASON, object[]]>([
    ['keepAliveTimeout', []],
    ['receiveMaximumExceeded', [publish('a', 1), publish('a', 2)]],
    ['badTopic', [publish('a/#')]],
    ['badTopic', [publish('a/'.repeat(101))]],
  ])('the words of an error tell %s', async ([reason, packets]) => {
    const keepalive = packets.length === 0 ? 1 : 0;
    const { aedes, send } = await stockAedes({ maxInflightInbound: 1 }, { keepalive });
    for (const packet of packets) send(packet);
    const [, error] = await once(aedes, 'clientError');
    expect(disconnectReason(undefined, error)).toBe(REASON[reason]);
  });
});

test('client/transport/persistent-session.ts: after an error mqtt.js reads on, and does not acknowledge', async () => {
  const { stream, written, send } = wire();
  const client = new MqttClient(() => stream, { reconnectPeriod: 0 });
  onTestFinished(() => void client.end(true));
  client.handleMessage = ({ messageId }, done) => done(messageId === 1 ? new Error() : undefined);
  send({ cmd: 'connack', returnCode: 0 });
  for (const messageId of [1, 2]) send({ cmd: 'publish', topic: 'a', qos: 1, messageId });
  await until(() => written.at(-1)?.messageId === 2);
  expect(written).toMatchObject([{ cmd: 'connect' }, { cmd: 'puback', messageId: 2 }]);
});

test('broker/connection.ts: a packet needs of a stream only `write`', () => {
  const pieces: Buffer[] = [];
  const packet: any = { cmd: 'publish', topic: 'a', payload: 'Größe', qos: 1, messageId: 1 };
  const write = (piece: Buffer | string) => pieces.push(Buffer.from(piece)) > 0;
  mqttPacket.writeToStream(packet, { write } as any);
  expect(Buffer.concat(pieces)).toEqual(mqttPacket.generate(packet));
});
