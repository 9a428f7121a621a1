import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { startRedisServer } from '../support/redis.ts';
import { NO_LOGIN, test, type World } from '../support/world.ts';

const REPORTS = ['jobwire/jobs/j/events', 'python/mqtt/jobs/j/events'];
const PUBLIC = [
  'jobs/j/state',
  'jobs/j/result',
  'agents/a/liveness',
  'bridges/b/status',
  'alerts',
  'rejected',
  'receipts/r',
];
const PRIVATE = [
  'jobs/j/stream',
  'commands/submit/c',
  'queries/list/c',
  'queries/claim/c',
  'replies/c',
  'bridges/b/orders/j',
  'bridges/b/observations',
  'bridges/b/inspect/c',
  'registry/pulse/p',
];
const own = (...topics: string[]) => topics.map((topic) => `jobwire/${topic}`);
const ALL = [...REPORTS, ...own(...PUBLIC, ...PRIVATE)];
const SEEN_BY_ALL = [...REPORTS, ...own(...PUBLIC)];

const ACCESS = {
  anonymous: { writes: REPORTS, reads: SEEN_BY_ALL },
  agent: { writes: REPORTS, reads: SEEN_BY_ALL },
  watcher: { writes: [], reads: SEEN_BY_ALL },
  operator: {
    writes: [
      ...REPORTS,
      ...own(
        'jobs/j/stream',
        'commands/submit/c',
        'queries/list/c',
        'queries/claim/c',
        'bridges/b/inspect/c',
      ),
    ],
    reads: ALL,
  },
  bridge: {
    writes: own(
      'jobs/j/events',
      'agents/a/liveness',
      'bridges/b/status',
      'queries/claim/c',
      'replies/c',
      'bridges/b/observations',
    ),
    reads: [...SEEN_BY_ALL, ...own('replies/c', 'bridges/b/orders/j', 'bridges/b/inspect/c')],
  },
  registry: { writes: ALL.filter((topic) => topic.startsWith('jobwire/')), reads: ALL },
};

function loginOf(world: World, user: any) {
  const login =
    user === 'anonymous' ? {} : { username: user, password: world.mosquitto.password(user) };
  return { protocolVersion: 5, ...login };
}

/** Starts the mesh again on a broker that has lost its sessions and all that it had queued. */
async function restartForgetting(world: World, broker) {
  await broker.kill();
  await broker.done;
  writeFileSync(join(world.dir, 'mosquitto/mosquitto.db'), '');
  await world.up('--no-bridge');
}

describe.concurrent("on someone else's broker", () => {
  test('the shipped access file gives each user its topics and no more', async ({ world }) => {
    world.useBroker('mosquitto');
    await world.broker();
    const found: any = {};
    const heard: any = {};
    for (const user in ACCESS) heard[user] = await world.watch('#', loginOf(world, user));

    for (const user in ACCESS) {
      const client = await world.mqtt(loginOf(world, user));
      found[user] = { writes: [] };
      for (const topic of ALL) {
        await client.publishAsync(topic, user, { qos: 1 }).then(
          () => found[user].writes.push(topic),
          (error) => expect(error.code).toBe(0x87),
        );
      }
    }
    await (await world.mqtt()).publishAsync(REPORTS[0], 'last', { qos: 1 });

    for (const user in ACCESS) {
      await until(() => heard[user].at(-1)?.$text === 'last');
      found[user].reads = ALL.filter((topic) => heard[user].some((one) => one.$topic === topic));
    }
    expect(found).toEqual(ACCESS);
  });

  test('a report that could not be journalled is not acknowledged, and comes again', async ({
    world,
  }) => {
    world.useBroker('mosquitto');
    const settings = ['--appendonly', 'yes', '--appendfsync', 'always'];
    const redis = await startRedisServer(world.dir, settings);
    world.defer(redis.stop);
    const registry = await world.up('--no-bridge', '--redis', redis.url);
    const agent = await world.mqtt();
    await redis.stop();

    const ids = Array.from({ length: 300 }, (_, at) => `r${at}`);
    await Promise.all(
      ids.map((id) =>
        agent.publishAsync(REPORTS[0], JSON.stringify({ event: 'progress', id }), { qos: 1 }),
      ),
    );
    await until(() => registry.stderr.includes('the store failed'));
    await registry.kill();
    world.defer((await startRedisServer(world.dir, settings, redis.port)).stop);
    await world.up('--no-bridge', '--redis', redis.url);

    expect((await world.history('j')).flatMap((entry) => entry.report?.id ?? [])).toEqual(ids);
  });

  test('bad input is rejected aloud, and what was retained is no news', async ({ world }) => {
    world.useBroker('mosquitto');
    await world.broker();
    const status = { online: true, connection_id: 'c', run: 'r', started_at: 'then', host: 'h' };
    const bridge = await world.mqtt(loginOf(world, 'bridge'));
    const keep = { qos: 1, retain: true } as const;
    await bridge.publishAsync('jobwire/bridges/old/status', JSON.stringify(status), keep);
    await bridge.publishAsync('jobwire/jobs/old/events', '{"event":"completed"}', keep);
    const rejected = await world.watch('jobwire/rejected');
    await world.up('--no-bridge');

    await bridge.publishAsync(REPORTS[0], 'done', { qos: 1 });

    await until(() => rejected.length > 0);
    expect(rejected).toMatchObject([{ code: 'MALFORMED_JSON', topic: REPORTS[0] }]);
    const mesh = await world.client();
    await expect(mesh.status('old')).rejects.toMatchObject({ code: 'UNKNOWN_JOB' });
    await expect(mesh.inspect('old/tmux:a')).rejects.toMatchObject({ code: 'UNKNOWN_TARGET' });
  });

  test('a bridge that died while the registry was away stays dead, without an echo', async ({
    world,
  }) => {
    world.useBroker('mosquitto');
    const registry = await world.up('--no-bridge');
    await world.tmuxAgent('work');
    const bridge = await world.start('bridge', '--name', 'b').ready();
    const liveness = await world.watch('jobwire/agents/+/liveness');
    await until(() => liveness.length > 0);
    await world.witness(1);
    const statuses = await world.watch('jobwire/bridges/b/status');
    await registry.kill();
    await bridge.kill();
    await until(() => statuses.at(-1).online === false);
    statuses.length = 0;

    await world.up('--no-bridge');

    await until(() => statuses.length > 0);
    await world.witness(500);
    expect(statuses.map((status) => status.online)).toEqual([false]);
    // Once for the will and once with everything else. Heard back as news, it would never stop.
    expect(liveness.filter((one) => one.evidence === 'bridge_offline')).toHaveLength(2);
  });

  test('a result leaves the spool only on a receipt, so a broker may lose it', async ({
    world,
  }) => {
    world.useBroker('mosquitto');
    const broker = await world.broker();
    const registry = await world.up('--no-bridge');
    const [first, second] = [
      await world.submit('--agent', 'human'),
      await world.submit('--agent', 'human'),
    ];
    const spooled = () => readdirSync(join(world.workdir, '.jobwire/spool')).length;
    const complete = async (id: string) =>
      (await world.cli('emit', '--job', id, '--event', 'completed', '--json')).json.via;
    expect([await complete(first), spooled()]).toEqual(['mesh', 0]);

    await registry.kill();
    expect([await complete(second), spooled()]).toEqual(['spool', 1]);
    await restartForgetting(world, broker);

    expect((await world.state(second)).status).toBe('pending');
    expect((await world.cli('wait', second)).code).toBe(0);
    await until(() => spooled() === 0);
  });

  test('J6: silence starts anew when the broker may have lost a sign of life', async ({
    world,
  }) => {
    world.useBroker('mosquitto');
    const broker = await world.broker();
    const registry = await world.up('--no-bridge');
    const id = await world.submit('--agent', 'human', '--idle-timeout', '6s');
    await world.witness(4000);

    await registry.kill();
    await world.emit(id, 'progress');
    await restartForgetting(world, broker);
    const backAtMs = Date.now();

    const { ended_at } = await world.reaches(id, { reason: 'idle' });
    expect(Date.parse(ended_at) - backAtMs).toBeGreaterThan(6000);
  });

  test('a client that the access file keeps from asking can still wait', async ({ world }) => {
    world.useBroker('mosquitto');
    await world.up('--no-bridge');
    const id = await world.submit('--agent', 'human', '--idle-timeout', '100ms');
    const anonymous = (...args: string[]) =>
      world.spawn([...world.bin, ...args], { env: NO_LOGIN }).done;

    expect((await anonymous('wait', id)).code).toBe(2);
    const [status, cancel] = await Promise.all([
      anonymous('status', id, '--json'),
      anonymous('cancel', id),
    ]);

    expect(status.json.status).toBe('timed_out');
    expect([cancel.code, cancel.stderr]).toEqual([8, expect.stringContaining('JOBWIRE_USERNAME')]);
  });

  test('a later bridge of the same name replaces the earlier', async ({ world }) => {
    world.useBroker('mosquitto');
    await world.broker();
    const earlier = await world.start('bridge').ready();
    const later = await world.start('bridge').ready();
    expect((await earlier.done).stderr).toContain('Another bridge');
    expect(later.code).toBeUndefined();
  });

  test('a bridge refuses a broker that takes orders from anyone, at a reconnection too', async ({
    world,
  }) => {
    world.useBroker('mosquitto');
    const broker = await world.broker();
    const running = await world.start('bridge').ready();

    await broker.kill();
    writeFileSync(world.mosquitto.acl, 'pattern readwrite #\n');
    await world.broker();

    for (const bridge of [running, world.start('bridge')]) {
      expect((await bridge.done).code).toBe(8);
      expect(bridge.stderr).toMatch(
        /^jobwire: .*lets anonymous clients publish.*access list.*\n$/m,
      );
    }
    const orders = await world.watch('jobwire/bridges/+/orders/+');
    await (await world.mqtt()).publishAsync('jobwire/bridges/b/orders/last', 'last', { qos: 1 });
    await until(() => orders.length > 0);
    expect(orders.map((order) => order.$text)).toEqual(['last']);
  });
});
