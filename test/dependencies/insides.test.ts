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
  const { stream, send } = wire();
  const client = aedes.handle(stream);
  send({ cmd: 'connect', clientId: 'a', ...connect });
  await once(aedes, 'clientReady');
  return { aedes, client };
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
  test('a paused client reads nothing', async () => {
    const { client } = await stockAedes();
    const parse = vi.spyOn(client._parser, 'parse');
    client.pause();
    client.conn.push(mqttPacket.generate({ cmd: 'pingreq' }));
    await once(client.conn, 'readable');
    expect(parse).not.toHaveBeenCalled();
  });

  test("a client's parser has one listener, and reads the version that its settings name", async () => {
    const { _parser: parser } = (await stockAedes()).client;
    expect(parser.listeners('packet')).toHaveLength(1);
    const heard = vi.fn();
    parser.removeAllListeners('packet').on('packet', heard);
    parser.settings = { protocolVersion: 5 };
    const used = ['_parseString', '_parseStringPair', '_parseProperties'].map((name) =>
      vi.spyOn(parser, name),
    );
    const packet: any = { cmd: 'publish', topic: 'a', properties: { userProperties: { a: 'b' } } };
    parser.parse(mqttPacket.generate(packet, { protocolVersion: 5 }));
    expect(heard.mock.lastCall).toMatchObject([packet]);
    expect(used.map(({ mock }) => mock.calls.length)).toEqual([3, 1, 1]);
  });

  test('a client has a keep-alive timer, and the words of its error tell when that ran out', async () => {
    const { aedes, client } = await stockAedes({}, { keepalive: 1 });
    expect(client._keepaliveTimer.refresh).toBeTypeOf('function');
    const [, error] = await once(aedes, 'clientError');
    expect(disconnectReason(undefined, error)).toBe(REASON.keepAliveTimeout);
  });
});

test('broker/aedes.ts: Aedes asks its persistence nothing new', () => {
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
