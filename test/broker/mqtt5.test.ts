import mqttPacket from 'mqtt-packet';
import { expect, test } from 'vitest';
import { until } from '../support/processes.ts';
import { DONE, PERSISTENT, startBroker } from './rig.ts';

const openBroker = (more = {}) => startBroker({ openFilters: ['t/#'], ...more });
const passing = (ms) => {
  const endsAt = Date.now() + ms;
  return until(() => Date.now() > endsAt);
};

test('properties reach live, absent and later readers, and a 3.1.1 client gets the message', async () => {
  const rig = await openBroker();
  const login = { clientId: 'away', ...PERSISTENT };
  const [live, away, old] = [
    await rig.connect(),
    await rig.connect(login),
    await rig.connect({ version: 4 }),
  ];
  for (const wire of [live, away, old]) await wire.subscribe('#');
  await away.leave();
  const properties = {
    payloadFormatIndicator: true,
    contentType: 'text/完了',
    responseTopic: 't/answers',
    correlationData: Buffer.of(0, 255),
    userProperties: { trace: ['a', 'b'] },
  };
  const topics = ['t/a', 'python/mqtt/jobs/j/events'];
  const sender = await rig.connect();
  for (const topic of topics) await sender.publish(topic, DONE, { retain: true, properties });
  const [back, late] = [await rig.connect(login), await rig.connect()];
  await late.subscribe('#');
  for (const wire of [live, back, late])
    expect(await wire.got(2)).toMatchObject(topics.map((topic) => ({ topic, properties })));
  expect((await old.got(2)).map(({ properties }) => properties)).toEqual([undefined, undefined]);
});

test('user properties keep their order, their repeats and their empty values', async () => {
  const rig = await openBroker();
  const wire = await rig.connect();
  await wire.subscribe('t/a');
  const userProperties = [{ b: '' }, { 2: 'x' }, { b: 'y' }, { 1: 'z' }, { ['__proto__']: 'p' }];
  const packet: any = {
    cmd: 'publish',
    topic: 't/a',
    payload: 'p',
    properties: { userProperties },
  };
  const chunks = [];
  wire.socket.on('data', (chunk) => chunks.push(chunk));
  wire.send(packet);
  await wire.got(1);
  expect(Buffer.concat(chunks)).toEqual(mqttPacket.generate(packet, { protocolVersion: 5 }));
});

test('a message expires in a queue and as a retained one, and tells what time it has left', async () => {
  const rig = await openBroker();
  const login = { clientId: 'away', ...PERSISTENT };
  const [away, sender] = [await rig.connect(login), await rig.connect()];
  await away.subscribe('t/#');
  await away.leave();
  for (const messageExpiryInterval of [1, 600])
    await sender.publish(`t/${messageExpiryInterval}`, 'x', {
      retain: true,
      properties: { messageExpiryInterval },
    });
  await passing(1100);
  const [back, late] = [await rig.connect(login), await rig.connect()];
  await late.subscribe('t/#');
  for (const wire of [back, late]) {
    await wire.settle();
    expect(wire.messages).toMatchObject([{ topic: 't/600' }]);
    expect(wire.messages[0].properties.messageExpiryInterval).toSatisfy(
      (left) => left > 500 && left < 600,
    );
  }
});

test('one copy carries the identifier of each subscription, at the highest QoS of them', async () => {
  const rig = await openBroker();
  const wire = await rig.connect();
  await wire.publish('t/a', 'old', { retain: true });
  for (const [topic, qos, id] of [
    ['t/#', 0, 268_435_455],
    ['t/+', 2, 7],
    ['t/b', 1, 9],
  ])
    wire.send({
      cmd: 'subscribe',
      messageId: 1,
      subscriptions: [{ topic, qos }],
      properties: { subscriptionIdentifier: id },
    });
  await wire.publish('t/a', 'new', { qos: 2 });
  await wire.settle();
  const seen = wire.messages.map(({ qos, properties }) => [
    qos,
    ...[properties.subscriptionIdentifier].flat().sort(),
  ]);
  expect(seen).toEqual([
    [0, 268_435_455],
    [1, 7],
    [2, 268_435_455, 7],
  ]);
});

test.each([4, 5])(
  'a shared subscription gives each message to one member, in turn (%i)',
  async (version) => {
    const rig = await openBroker();
    const sender = await rig.connect();
    await sender.publish('t/a', 'old', { retain: true });
    const login = { version, clientId: 'kept', ...PERSISTENT };
    const [kept, other, apart] = [
      await rig.connect(login),
      await rig.connect({ version }),
      await rig.connect({ version }),
    ];
    for (const wire of [kept, other]) await wire.subscribe('$share/g/t/#');
    await apart.subscribe('$share/h/t/#');
    const send = async (...texts) => {
      for (const text of texts) await sender.publish('t/a', text);
    };
    await send('1', '2', '3', '4');
    await kept.settle();
    await kept.leave();
    await send('5', '6');
    await other.settle();
    await other.leave();
    await send('7');
    const back = await rig.connect(login);
    await Promise.all([back.settle(), apart.settle()]);
    expect([kept, other, back, apart].map(({ texts }) => texts.join(''))).toEqual([
      '13',
      '2456',
      '7',
      '1234567',
    ]);
  },
);

test('aliases work both ways, and end with the connection', async () => {
  const rig = await openBroker();
  const login = {
    clientId: 'a',
    clean: false,
    properties: { sessionExpiryInterval: 60, topicAliasMaximum: 1, maximumPacketSize: 200 },
  };
  const wire = await rig.connect(login);
  await wire.subscribe('t/#');
  const properties = { topicAlias: 5 };
  // The first is too large for the client, which must still learn the alias.
  await wire.publish('t/a', 'x'.repeat(300), { properties });
  for (const topic of ['', '', 't/b', '']) await wire.publish(topic, 'x', { properties });
  await wire.settle();
  expect(wire.messages.map(({ topic, properties }) => [topic, properties?.topicAlias])).toEqual([
    ['t/a', 1],
    ['', 1],
    ['t/b', undefined],
    ['t/b', undefined],
  ]);
  const again = await rig.connect(login);
  again.send({ cmd: 'publish', topic: '', payload: 'x', properties });
  expect((await again.next('disconnect')).reasonCode).toBe(0x94);
});

test('a will waits for its delay or the end of its session, and not at all for a client that is back', async () => {
  const rig = await openBroker();
  const watcher = await rig.connect();
  await watcher.subscribe('t/#');
  const cut = async (clientId, willDelayInterval, sessionExpiryInterval) => {
    const will = {
      topic: 't/will',
      payload: clientId,
      properties: { willDelayInterval, contentType: 'a/b' },
    };
    await (await rig.connect({ clientId, will, properties: { sessionExpiryInterval } })).leave({
      reasonCode: 4,
    });
  };
  await cut('back', 2, 600);
  await rig.connect({ clientId: 'back', ...PERSISTENT });
  await cut('delayed', 3, 600);
  await cut('expired', 600, 2);
  await cut('at once', 600, 0);
  await cut('replaced', 600, 600);
  await rig.connect({ clientId: 'replaced' });
  await watcher.got(4);
  expect(watcher.texts).toEqual(['at once', 'replaced', 'expired', 'delayed']);
  expect(watcher.messages[0].properties).toEqual({ contentType: 'a/b' });
});

test('a broker that stops, or whose store fails, publishes no will', async () => {
  const rig = await openBroker();
  const will = { topic: 'jobwire/jobs/j/events', payload: '{"event":"error"}', qos: 1 };
  const [dropped] = [await rig.connect({ will }), await rig.connect({ will })];
  const append = rig.store.append;
  rig.store.append = () => {
    rig.store.append = append;
    return Promise.reject(new Error('the store is away'));
  };
  await expect(dropped.publish(will.topic, DONE)).rejects.toThrow('closed');
  await rig.broker.close();
  await passing(50);
  expect(await rig.journal()).toEqual([]);
});

test("a client that passes the broker's Receive Maximum is told so", async () => {
  const rig = await openBroker({ limits: { unreleasedPerClient: 2 } });
  const wire = await rig.connect();
  expect(wire.connack.properties.receiveMaximum).toBe(2);
  for (const messageId of [1, 2, 2]) await wire.publish('t/a', '', { qos: 2, messageId });
  wire.send({ cmd: 'publish', topic: 't/a', qos: 2, messageId: 3 });
  expect((await wire.next('disconnect')).reasonCode).toBe(0x93);
});

test("what is sent again keeps to the new connection's Receive Maximum, and QoS 2 goes on where it was", async () => {
  const rig = await openBroker();
  const login = (receiveMaximum) => ({
    clientId: 'a',
    clean: false,
    properties: { sessionExpiryInterval: 60, receiveMaximum },
  });
  const [first, sender] = [await rig.connect(login(3)), await rig.connect()];
  first.acknowledges = false;
  await first.subscribe({ topic: 't/a', qos: 2 });
  for (const text of '1234') await sender.publish('t/a', text, { qos: 2 });
  const [{ messageId }] = await first.got(3);
  first.send({ cmd: 'pubrec', messageId, reasonCode: 0 });
  await first.next('pubrel');
  const second = await rig.connect(login(1));
  await second.got(3);
  expect(
    second.packets
      .slice(0, 6)
      .map(({ cmd, dup, payload }) => (payload ? `${payload} ${dup}` : cmd)),
  ).toEqual(['pubrel', '2 true', 'pubrel', '3 true', 'pubrel', '4 false']);
});

test('a retained message that has no room is refused, and one that cannot be stored is not acknowledged', async () => {
  const rig = await openBroker({ limits: { retainedPerAccount: 1 } });
  const wire = await rig.connect();
  const keep = async (topic) => (await wire.publish(topic, 'x', { retain: true })).reasonCode;
  expect([await keep('t/a'), await keep('t/b'), await keep('t/a')]).toEqual([0, 0x97, 0]);
  rig.outage.on = true;
  expect((await wire.publish('t/a', 'not retained')).reasonCode).toBe(0);
  await expect(keep('t/a')).rejects.toThrow('closed');
});
