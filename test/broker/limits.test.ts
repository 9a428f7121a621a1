import { once } from 'node:events';
import { expect, test } from 'vitest';
import { MAX_CONNECT_BYTES, MAX_SKIPPED_BYTES } from '../../broker/packet-limiter.ts';
import { DONE, liveness, OPERATOR, PERSISTENT, startBroker, VERSIONS, Wire } from './rig.ts';

const EVENTS = 'jobwire/jobs/j/events';
const stateOf = (job) => `jobwire/jobs/${job}/state`;
const MESH = ['operator', 'jobwire-bridge-b', 'jobwire-registry-r'];

/** The fixed header of a packet, with none of the body that it promises. */
function header(type, length) {
  const digits = [0, 7, 14, 21].map((bits) => ((length >> bits) & 127) | (bits < 21 ? 128 : 0));
  return Buffer.from([type << 4, ...digits]);
}

test.each(VERSIONS)(
  'incident 39: a subscriber that stops reading is dropped (%i)',
  async (version) => {
    const rig = await startBroker();
    const [frozen, awake, sender] = await Promise.all(
      [1, 2, 3].map(() => rig.connect({ version })),
    );
    await frozen.subscribe(EVENTS);
    await awake.subscribe(EVENTS);
    frozen.socket.pause();
    // Its id is taken for as long as it is connected.
    const isGone = async () => (await rig.connect({ clientId: 'c1', token: OPERATOR })).code === 0;
    const report = JSON.stringify({ event: 'progress', detail: 'x'.repeat(100_000) });
    for (let count = 0; count < 200; count++) await sender.publish(EVENTS, report);
    await awake.got(200);
    await expect.poll(isGone, { timeout: 20_000, interval: 100 }).toBe(true);
    frozen.socket.resume();
    await frozen.closed;
    expect(frozen.messages.length).toBeLessThan(200);
    await awake.settle();
  },
);

test('incident 39: so is one that holds its Receive Maximum shut', async () => {
  const rig = await startBroker();
  const wire = await rig.connect({ properties: { receiveMaximum: 1 } });
  wire.acknowledges = false;
  await wire.subscribe(stateOf('j'));
  for (let at = 0; at < 5; at++) await rig.link.publish(stateOf('j'), 'x'.repeat(100_000), false);
  expect((await wire.next('disconnect')).reasonCode).toBe(0x97);
});

test('a packet is judged by its header, and more strictly before CONNECT', async () => {
  const rig = await startBroker({ limits: { loginMs: 600_000 } });
  const stranger = new Wire(rig.port, 4);
  stranger.socket.write(header(1, MAX_CONNECT_BYTES + 1));
  await stranger.closed;
  const [wire, watcher] = [await rig.connect(), await rig.connect()];
  await watcher.subscribe('jobwire/rejected');
  wire.socket.write(header(3, MAX_SKIPPED_BYTES + 1));
  expect((await wire.next('disconnect')).reasonCode).toBe(0x95);
  await watcher.got(1);
  expect(watcher.texts[0]).toContain('TOO_LARGE');
});

test('sockets that never log in give way to those that do, and time out', async () => {
  const rig = await startBroker({ limits: { pendingConnections: 2, loginMs: 1500 } });
  const member = await rig.connect();
  const idle = [];
  for (let count = 0; count < 3; count++) {
    idle.push(new Wire(rig.port, 4));
    await once(idle[count].socket, 'connect');
  }
  expect((await rig.connect({ token: OPERATOR })).code).toBe(0);
  await member.settle();
  expect(idle.map(({ socket }) => socket.destroyed)).toEqual([true, true, false]);
  await idle[2].closed;
  await member.settle();
});

test.each([
  ['connections', { connectionsPerAccount: 2 }, {}],
  ['persistent sessions', { sessionsPerAccount: 2 }, PERSISTENT],
])('%s are limited for each role apart', async (_name, limits, terms) => {
  const rig = await startBroker({ limits });
  await rig.connect(terms);
  await rig.connect({ ...terms, clientId: 'second' });
  expect((await rig.connect(terms)).code).toBe(0x97);
  expect((await rig.connect({ ...terms, version: 4 })).code).toBe(3);
  for (const clientId of MESH) {
    expect((await rig.connect({ ...terms, clientId, token: OPERATOR })).code).toBe(0);
  }
  await (await rig.connect({ clientId: 'second' })).leave();
  expect((await rig.connect(terms)).code).toBe(0);
});

test("one job's token cannot use up the connections of the others", async () => {
  const rig = await startBroker({ limits: { connectionsPerJobToken: 1 } });
  const [one, two] = [
    await rig.token('job', { job_id: 'a' }),
    await rig.token('job', { job_id: 'b' }),
  ];
  const codes = [];
  for (const token of [one, one, two]) codes.push((await rig.connect({ token })).code);
  expect(codes).toEqual([0, 0x97, 0]);
});

test('subscriptions are limited for each client and each role', async () => {
  const rig = await startBroker({
    limits: { subscriptionsPerClient: 2, subscriptionsPerAccount: 3 },
  });
  const [one, two] = [await rig.connect(), await rig.connect({ version: 4 })];
  const filters = ['a', 'b', 'c'].map(stateOf);
  expect(await one.subscribe(...filters)).toEqual([1, 1, 0x97]);
  expect(await one.subscribe(filters[0])).toEqual([1]);
  expect(await two.subscribe(...filters)).toEqual([1, 0x80, 0x80]);
  expect(await (await rig.connect({ token: OPERATOR })).subscribe('#')).toEqual([1]);
  one.send({ cmd: 'unsubscribe', messageId: 99, unsubscriptions: [filters[0]] });
  await one.next('unsuback');
  expect(await one.subscribe(filters[2])).toEqual([1]);
  await one.leave();
  expect(await two.subscribe(filters[1])).toEqual([1]);
});

test.each([{ retainedPerAccount: 2 }, { retainedBytesPerAccount: 250 }])(
  'past %o a report still counts, but is not retained',
  async (limits) => {
    const rig = await startBroker({ limits });
    const wire = await rig.connect();
    const bridge = await rig.connect({ clientId: MESH[1], token: OPERATOR });
    await wire.subscribe('jobwire/rejected');
    const keep = (job, payload = DONE.padEnd(80)) =>
      wire.publish(`python/mqtt/jobs/${job}/events`, payload, { retain: true });
    for (const job of ['a', 'b', 'b', 'c']) await keep(job);
    await keep('a', '');
    await keep('d');
    expect(await rig.journal()).toHaveLength(5);
    await bridge.publish('jobwire/agents/x/liveness', liveness('x', 'b'), { retain: true });
    await bridge.settle();
    for (const job of ['e', 'f', 'g']) await rig.link.publish(stateOf(job), DONE.padEnd(200), true);
    await wire.settle();
    expect(wire.texts.map((text) => JSON.parse(text))).toMatchObject([
      { code: 'QUOTA_EXCEEDED', topic: 'python/mqtt/jobs/c/events' },
    ]);
    const late = await rig.connect();
    await late.subscribe('#');
    await late.settle();
    const kept = late.messages.map(({ topic }) => topic.split('/').at(-2));
    expect(kept.sort().join('')).toBe('bdefgx');
  },
);

test.each([
  { queuedPerSession: 3 },
  { queuedBytesPerSession: 400 },
  { queuedBytesPerAccount: 400 },
])('past %o a session ends, and its client can tell', async (limits) => {
  const rig = await startBroker({ limits });
  const watcher = await rig.connect();
  await watcher.subscribe('jobwire/rejected');
  const login = { clientId: 'ops', ...PERSISTENT };
  const flood = async (count) => {
    for (let at = 0; at < count; at++) await rig.link.publish(stateOf('j'), 'x'.repeat(100), false);
  };
  const first = await rig.connect(login);
  await first.subscribe(stateOf('j'));
  await first.leave();
  await flood(3);
  const second = await rig.connect(login);
  await second.got(3);
  await second.settle();
  second.acknowledges = false;
  await flood(3);
  await second.got(6);
  await flood(1);
  expect((await second.next('disconnect')).reasonCode).toBe(0x97);
  expect((await rig.connect(login)).connack.sessionPresent).toBe(false);
  await watcher.got(1);
  expect(watcher.texts[0]).toContain('QUOTA_EXCEEDED');
});

test('the limits leave room for 1,000 waiters, and for one that waits on 10,000 jobs', async () => {
  const rig = await startBroker();
  const states = Array.from({ length: 10_000 }, (_none, job) => stateOf(job));
  await Promise.all(states.map((topic) => rig.link.publish(topic, 'running', true)));
  const waiters = await Promise.all(states.slice(0, 1000).map(() => rig.connect({ version: 4 })));
  await Promise.all(waiters.map((waiter, job) => waiter.subscribe(states[job])));
  const greedy = await rig.connect({ version: 4 });
  expect(new Set(await greedy.subscribe(...states))).toEqual(new Set([1]));
  await greedy.got(10_000);
  await Promise.all(states.map((topic) => rig.link.publish(topic, 'completed', true)));
  await Promise.all([greedy.got(20_000), ...waiters.map((waiter) => waiter.got(2))]);
  expect(new Set(waiters.map(({ texts }) => texts.join()))).toEqual(new Set(['running,completed']));
});
