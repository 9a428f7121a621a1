import fc from 'fast-check';
import mqttPacket from 'mqtt-packet';
import { describe, expect, test } from 'vitest';
import { MAX_PACKET_BYTES } from '../../broker/packet-limiter.ts';
import { until } from '../support/processes.ts';
import { DONE, OPERATOR, PERSISTENT, startBroker, VERSIONS, Wire } from './rig.ts';

const EVENTS = 'jobwire/jobs/j/events';
const STATE = 'jobwire/jobs/j/state';
const FOREIGN = 'python/mqtt/jobs/j/events';

describe.each(VERSIONS)('protocol level %i', (version) => {
  test.each([1, 2])('P1: at QoS %i a report is acknowledged only when stored', async (qos) => {
    const rig = await startBroker();
    const wire = await rig.connect({ version });
    await wire.publish(EVENTS, DONE, { qos });
    expect(await rig.journal()).toHaveLength(1);
    rig.outage.on = true;
    await expect(wire.publish(EVENTS, DONE, { qos })).rejects.toThrow('closed');
    expect(wire.packets.map(({ reasonCode }) => reasonCode)).toEqual(version === 5 ? [0x89] : []);
  });

  test('QoS 2 is stored and delivered once, across a reconnection', async () => {
    const rig = await startBroker();
    const [exact, lower] = [await rig.connect({ version }), await rig.connect({ version })];
    await exact.subscribe({ topic: '#', qos: 2 });
    await lower.subscribe({ topic: '#', qos: 1 });
    const login = { version, clientId: 'sender', ...PERSISTENT };
    await (await rig.connect(login)).publish(EVENTS, DONE, { qos: 2, messageId: 7 });
    const again = await rig.connect(login);
    await again.publish(EVENTS, DONE, { qos: 2, messageId: 7, dup: true });
    again.send({ cmd: 'pubrel', messageId: 7, reasonCode: 0 });
    await again.next('pubcomp', 7);
    await Promise.all([exact.next('pubrel'), exact.settle(), lower.settle()]);
    expect([exact.messages, lower.messages]).toMatchObject([[{ qos: 2 }], [{ qos: 1 }]]);
    expect(await rig.journal()).toHaveLength(1);
  });

  test('a persistent session gets what it missed or left unacknowledged, in order', async () => {
    const rig = await startBroker();
    const login = { version, clientId: 'ops', ...PERSISTENT };
    const first = await rig.connect(login);
    await first.subscribe('#', STATE, 'jobwire/commands/#');
    await rig.link.publish(STATE, 'acknowledged', true);
    await first.settle();
    first.acknowledges = false;
    await rig.link.publish(STATE, 'unacknowledged', true);
    await first.got(2);
    await first.leave();
    await rig.link.publish('jobwire/commands/submit/x', 'a prompt', false);
    await rig.link.publish(STATE, 'missed', true);
    const second = await rig.connect(login);
    await rig.link.publish(STATE, 'live', true);
    await second.settle();
    expect(second.connack.sessionPresent).toBe(true);
    expect(second.texts).toEqual(['unacknowledged', 'missed', 'live']);
    expect(second.messages.map(({ dup }) => dup)).toEqual([true, false, false]);
    await second.leave();
    await rig.link.publish(STATE, 'for the old session', true);
    const fresh = await rig.connect({ ...login, clean: true });
    await rig.link.publish(STATE, 'not subscribed', true);
    await fresh.settle();
    expect([fresh.connack.sessionPresent, fresh.texts]).toEqual([false, []]);
  });

  test('mixed QoS and retain flags are neither dropped nor reordered', async () => {
    const rig = await startBroker();
    const [reader, writer] = [await rig.connect({ version }), await rig.connect({ version })];
    await reader.subscribe(FOREIGN, STATE);
    const flags = fc.sample(fc.record({ qos: fc.nat(2), retain: fc.boolean() }), {
      seed: 5,
      numRuns: 600,
    });
    const texts = flags.map((_flag, seq) => JSON.stringify({ event: 'progress', seq }));
    const packets = flags.map((flag, at) => ({ ...flag, payload: texts[at], messageId: at + 1 }));
    writer.send(...packets.map((packet) => ({ cmd: 'publish', topic: FOREIGN, ...packet })));
    await reader.got(600);
    await Promise.all(flags.map(({ retain }, at) => rig.link.publish(STATE, texts[at], retain)));
    await reader.got(1200);
    expect(reader.texts).toEqual([...texts, ...texts]);
  });

  test.each([{}, PERSISTENT])('a SUBSCRIBE right after an UNSUBSCRIBE stands', async (terms) => {
    const rig = await startBroker();
    const wire = await rig.connect({ version, ...terms });
    await wire.subscribe(STATE);
    wire.send(
      { cmd: 'unsubscribe', messageId: 50, unsubscriptions: [STATE] },
      { cmd: 'subscribe', messageId: 51, subscriptions: [{ topic: STATE, qos: 1 }] },
    );
    await wire.settle();
    await rig.link.publish(STATE, 'news', false);
    await wire.settle();
    expect(wire.texts).toEqual(['news']);
  });

  test('what the specification forbids ends the connection, and is not stored', async () => {
    const rig = await startBroker();
    const publish = { cmd: 'publish', topic: EVENTS, payload: DONE, qos: 1, messageId: 1 };
    const named = (...bytes) =>
      Buffer.concat([Buffer.from('jobwire/jobs/'), Buffer.of(...bytes), Buffer.from('/events')]);
    for (const packet of [
      { ...publish, messageId: 0 },
      { cmd: 'subscribe', messageId: 0, subscriptions: [{ topic: '#', qos: 0 }] },
      ...[[0xff], [0xed, 0xa0, 0x80], [0xc0, 0xaf], [0]].map((bytes) => ({
        ...publish,
        topic: named(...bytes),
      })),
    ]) {
      const wire = await rig.connect({ version });
      wire.send(packet, { cmd: 'pingreq' });
      await expect(wire.next('pingresp')).rejects.toThrow('closed');
    }
    // U+FFFD is good UTF-8 in itself.
    await (await rig.connect({ version })).publish(named(0xef, 0xbf, 0xbd), DONE);
    expect(await rig.journal()).toEqual([]);
    const will = { topic: 'jobwire/#', payload: DONE };
    expect((await rig.connect({ version, will })).code).toBe(version === 5 ? 0x90 : 5);
  });

  test('a session is present even if it has no subscription', async () => {
    const rig = await startBroker();
    const visit = () => rig.connect({ version, clientId: 'ops', ...PERSISTENT });
    expect([
      (await visit()).connack.sessionPresent,
      (await visit()).connack.sessionPresent,
    ]).toEqual([false, true]);
  });

  test('reports of multi-agent-mux are journalled and pass unchanged', async () => {
    const rig = await startBroker();
    const [early, sender] = [await rig.connect({ version }), await rig.connect({ version })];
    await early.subscribe(FOREIGN, 'jobwire/rejected');
    const signed =
      '{"event": "completed", "detail": "\\uc644", "data": {"hmac_sig": "ab", "n": 1.0}}';
    const retained = async () => {
      await sender.settle();
      const late = await rig.connect({ version });
      await late.subscribe('python/mqtt/jobs/+/events');
      await late.settle();
      return late.messages.map(({ payload, retain }) => [payload.toString(), retain]);
    };
    await sender.publish(FOREIGN, signed, { retain: true });
    expect(await retained()).toEqual([[signed, true]]);
    expect((await sender.publish(FOREIGN, '', { retain: true })).reasonCode ?? 0).toBe(0);
    expect(await retained()).toEqual([]);
    await sender.publish(FOREIGN, '{"schema_version":2}', { retain: true });
    expect(await retained()).toEqual([['{"schema_version":2}', true]]);
    await early.got(4);
    expect(early.texts).toEqual([
      signed,
      '',
      expect.stringContaining('BAD_SCHEMA_VERSION'),
      '{"schema_version":2}',
    ]);
    expect(await rig.journal()).toMatchObject([{ jobId: 'j', report: { event: 'completed' } }]);
  });
});

test('MQTT 3.1.1 has no persistent session without a client id', async () => {
  const wire = new Wire((await startBroker()).port, 4);
  wire.socket.write(Buffer.from('100c00044d5154540400003c0000', 'hex'));
  expect((await wire.next('connack')).returnCode).toBe(2);
});

test('clearing a topic that holds nothing tells nobody, unless it is an order', async () => {
  const rig = await startBroker();
  const wire = await rig.connect({ token: OPERATOR });
  await wire.subscribe('#');
  for (const topic of [STATE, 'jobwire/bridges/b/orders/j'])
    await rig.link.publish(topic, '', true);
  await wire.settle();
  expect(wire.messages).toMatchObject([{ topic: 'jobwire/bridges/b/orders/j' }]);
});

describe('MQTT 5', () => {
  test('CONNACK says what is missing, and using that gets its code', async () => {
    const rig = await startBroker();
    const properties = { sessionExpiryInterval: 0xffffffff };
    const wire = await rig.connect({ clientId: '', properties });
    expect(wire.connack.properties).toMatchObject({
      assignedClientIdentifier: expect.stringMatching(/./),
      sessionExpiryInterval: 86_400,
      maximumPacketSize: MAX_PACKET_BYTES,
      topicAliasMaximum: 100,
      userProperties: { not_offered: expect.stringContaining('enhanced authentication') },
    });
    expect(await wire.subscribe('$share/g', '$share//#', '$share/+/#')).toEqual([0x8f, 0x8f, 0x8f]);
    expect(await wire.subscribe('a/#/b', STATE, 'x', STATE)).toEqual([0x8f, 1, 0x87, 1]);
    wire.send({ cmd: 'unsubscribe', messageId: 9, unsubscriptions: [STATE, EVENTS, 'a#'] });
    expect((await wire.next('unsuback')).granted).toEqual([0, 0x11, 0x8f]);
    expect((await rig.connect({ properties: { authenticationMethod: 'SCRAM' } })).code).toBe(0x8c);
    expect((await rig.connect({ properties: { receiveMaximum: 0 } })).code).toBe(0x82);

    const subscribe = { cmd: 'subscribe', messageId: 1, subscriptions: [{ topic: '#', qos: 0 }] };
    for (const [packet, code] of [
      [{ cmd: 'publish', topic: EVENTS, payload: DONE, properties: { topicAlias: 0 } }, 0x94],
      [{ cmd: 'publish', topic: EVENTS, payload: DONE, properties: { topicAlias: 101 } }, 0x94],
      [{ cmd: 'publish', topic: '', payload: DONE, properties: { topicAlias: 1 } }, 0x94],
      [{ cmd: 'publish', topic: EVENTS, properties: { subscriptionIdentifier: 1 } }, 0x82],
      [{ cmd: 'publish', topic: EVENTS, properties: { contentType: ['a', 'b'] } }, 0x82],
      [{ cmd: 'publish', topic: EVENTS, properties: { responseTopic: 'a/#' } }, 0x82],
      [{ ...subscribe, subscriptions: [{ topic: '$share/g/#', qos: 0, nl: true }] }, 0x82],
      [{ cmd: 'publish', topic: 'jobwire/#', payload: DONE }, 0x90],
      [{ ...subscribe, properties: { subscriptionIdentifier: 0 } }, 0x82],
      [{ cmd: 'auth', reasonCode: 0x19, properties: { authenticationMethod: 'x' } }, 0x82],
      [{ cmd: 'disconnect', reasonCode: 0, properties }, 0x82],
    ]) {
      const offender = await rig.connect();
      offender.send(packet);
      expect((await offender.next('disconnect')).reasonCode).toBe(code);
    }
  });

  test('a client is told why the broker hangs up', async () => {
    const rig = await startBroker();
    const [silent, first] = [
      await rig.connect({ keepalive: 1 }),
      await rig.connect({ clientId: 'x' }),
    ];
    const second = await rig.connect({ clientId: 'x' });
    expect((await first.next('disconnect')).reasonCode).toBe(0x8e);
    expect((await silent.next('disconnect')).reasonCode).toBe(0x8d);
    await rig.broker.close();
    expect((await second.next('disconnect')).reasonCode).toBe(0x8b);
  });

  test.each([1, 2])('a rejection at QoS %i has a code, and frees its packet id', async (qos) => {
    const rig = await startBroker();
    const wire = await rig.connect();
    await wire.subscribe('jobwire/rejected');
    const codes = [];
    for (const [topic, payload] of [
      [STATE, DONE],
      [EVENTS, 'not json'],
      ['jobwire/jobs/-/events', DONE],
      [EVENTS, DONE + ' '.repeat(2 * MAX_PACKET_BYTES)],
      [EVENTS, DONE],
    ]) {
      codes.push((await wire.publish(topic, payload, { qos, messageId: 3 })).reasonCode);
    }
    await wire.got(4);
    expect(codes).toEqual([0x87, 0x99, 0x90, 0x97, 0]);
    expect(wire.texts.map((text) => JSON.parse(text).code).join()).toBe(
      'FORBIDDEN,MALFORMED_JSON,BAD_NAME,TOO_LARGE',
    );
    expect(wire.packets).toHaveLength(4);
    expect(await rig.journal()).toHaveLength(1);
  });

  test('a will is withdrawn only by a normal DISCONNECT', async () => {
    const rig = await startBroker();
    const withWill = (job) =>
      rig.connect({ will: { topic: `jobwire/jobs/${job}/events`, payload: DONE, qos: 1 } });
    await (await withWill('normal')).leave();
    await (await withWill('asked')).leave({ reasonCode: 4 });
    (await withWill('cut')).socket.destroy();
    await until(async () => (await rig.journal()).length >= 2);
    expect((await rig.journal()).map(({ jobId }) => jobId)).toEqual(['asked', 'cut']);
  });

  test('a session lasts as long as it was asked to', async () => {
    const rig = await startBroker();
    const visit = async (clientId, clean, seconds, parting = {}) => {
      const properties = { sessionExpiryInterval: seconds };
      const wire = await rig.connect({ clientId, clean, properties });
      await wire.leave(parting);
      return wire.connack.sessionPresent;
    };
    await visit('a', true, 600);
    expect([await visit('a', false, 0), await visit('a', false, 0)]).toEqual([true, false]);
    await visit('b', true, 600, { properties: { sessionExpiryInterval: 1 } });
    // The id is its owner's for as long as the session is there.
    const stranger = () => rig.connect({ clientId: 'b', token: OPERATOR });
    expect((await stranger()).code).toBe(0x85);
    await until(async () => (await stranger()).code === 0, 10_000);
  });

  test("the client's Receive Maximum and Maximum Packet Size hold", async () => {
    const rig = await startBroker();
    const wire = await rig.connect({ properties: { receiveMaximum: 2, maximumPacketSize: 100 } });
    wire.acknowledges = false;
    await wire.subscribe(STATE);
    for (const text of ['x'.repeat(100), '1', '2', '3', '4'])
      await rig.link.publish(STATE, text, false);
    await wire.settle();
    expect(wire.texts).toEqual(['1', '2']);
    wire.send({ cmd: 'puback', messageId: wire.messages[0].messageId, reasonCode: 0 });
    await wire.settle();
    expect(wire.texts).toEqual(['1', '2', '3']);
    expect(await wire.publish(STATE, DONE)).toMatchObject({ reasonCode: 0x87, length: 4 });
  });

  test('subscription options', async () => {
    const rig = await startBroker();
    await rig.link.publish(STATE, 'old', true);
    const wire = await rig.connect();
    const gained = async (step) => {
      wire.packets = [];
      await step();
      await wire.settle();
      return wire.messages.map(({ retain, qos }) => ({ retain, qos }));
    };
    const subscribing = (options) => gained(() => wire.subscribe({ topic: '#', ...options }));
    expect(await subscribing({ rh: 1, qos: 0 })).toEqual([{ retain: true, qos: 0 }]);
    expect(await subscribing({ rh: 1 })).toEqual([]);
    expect(await subscribing({ rh: 0 })).toEqual([{ retain: true, qos: 1 }]);
    const update = () => gained(() => rig.link.publish(STATE, 'new', true));
    const report = () => gained(() => wire.publish(EVENTS, DONE));
    expect([await update(), await report()]).toMatchObject([[{ retain: false }], [{}]]);
    expect(await subscribing({ rh: 2, rap: true, nl: true })).toEqual([]);
    expect([await update(), await report()]).toMatchObject([[{ retain: true }], []]);
  });

  test('garbled packets harm only their own connection', async () => {
    const rig = await startBroker();
    const userProperties = { a: 'b' };
    const will = { topic: EVENTS, payload: DONE, properties: { willDelayInterval: 1 } };
    const sound = Buffer.concat(
      [
        { cmd: 'connect', protocolVersion: 5, clientId: 'g', will, ...PERSISTENT },
        { cmd: 'subscribe', messageId: 1, subscriptions: [{ topic: '#', qos: 2 }] },
        {
          cmd: 'publish',
          topic: EVENTS,
          payload: DONE,
          qos: 2,
          messageId: 2,
          properties: { userProperties },
        },
        { cmd: 'pubrel', messageId: 2, reasonCode: 0x92, properties: { reasonString: 'r' } },
        { cmd: 'unsubscribe', messageId: 3, unsubscriptions: ['#'] },
      ].map((packet: any) => mqttPacket.generate(packet, { protocolVersion: 5 })),
    );
    const typo = fc.tuple(fc.nat(sound.length - 1), fc.nat(255));
    const samples = fc.sample(fc.array(typo, { maxLength: 3 }), { seed: 39, numRuns: 400 });
    for (const typos of samples) {
      const bytes = Buffer.from(sound);
      for (const [at, byte] of typos) bytes[at] = byte;
      const wire = new Wire(rig.port, 5);
      wire.socket.write(bytes, () => setTimeout(() => wire.socket.end(), 2));
      await wire.closed;
    }
    expect((await (await rig.connect()).publish(EVENTS, DONE)).reasonCode).toBe(0);
  });
});
