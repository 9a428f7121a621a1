import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { describe, expect } from 'vitest';
import { freePort, type Running, until } from '../support/processes.ts';
import { startRedisServer } from '../support/redis.ts';
import { test, type World } from '../support/world.ts';
import { finalEntries } from './checks.ts';
import { reporter } from './reporter.ts';
import { needsMount, smallDisk, smallHome } from './small-disk.ts';
import { DURABLE } from './victims.ts';

const IDLE_MS = 2500;
/** A separate registry learns of a refusal when its pulse has been missing for this long. */
const PULSE_MS = 1500;
const MAX_MEMORY = ['--maxmemory', '6mb'];

interface Outage {
  /** The broker, or `up`. */
  broker: Running;
  logs: RegExp;
  begin(): unknown;
  meanwhile?(jobId: string): Promise<unknown>;
  end(): unknown;
}

/** Reports until told to stop, and gives the ids that got a PUBACK. */
async function keepReporting(world: World, jobId: string) {
  const report = await reporter(world);
  const sent: Promise<string>[] = [];
  const timer = setInterval(() => {
    const id = `r${sent.length}`;
    sent.push(report(jobId, { event: 'progress', id }).then(() => id));
  }, 200);
  world.defer(() => clearInterval(timer));
  return () => {
    clearInterval(timer);
    return Promise.all(sent);
  };
}

/** What must hold whenever the store takes no writes, and afterwards. */
async function ridesOut(world: World, outage: Outage) {
  const mesh = await world.client();
  const submit = async (more = {}) =>
    (await mesh.submit({ prompt: 'p', workdir: null, ...more })).job_id;
  const busy = await submit();
  const spooled = await submit({ workdir: world.workdir });
  const waited = mesh.wait(spooled).catch((error) => error);
  const stopReporting = await keepReporting(world, busy);
  const unheard = await submit({ idleTimeoutMs: IDLE_MS });

  await outage.begin();
  await until(() => outage.logs.test(outage.broker.stderr));
  const refusingAtMs = Date.now();
  const [unkept, saved] = await Promise.all([
    world.cli('emit', '--job', busy, '--event', 'error'),
    world.cli('emit', '--job', spooled, '--event', 'completed', '--json'),
    outage.meanwhile?.(busy),
    // Nothing is to happen, so there is no condition to wait for.
    sleep(IDLE_MS + 500),
  ]);
  const endedAtMs = Date.now();
  const refusals = outage.broker.stderr.match(/not acknowledging/g);
  await outage.end();

  expect([unkept.code, unkept.stderr]).toEqual([
    3,
    expect.stringMatching(/store may be full.*log.*The report was not kept/),
  ]);
  expect([saved.code, saved.json.via]).toEqual([0, 'spool']);
  expect(refusals?.length, 'one line for the outage, not one for each report').toBeLessThan(4);
  expect((await waited).status).toBe('completed');
  expect(finalEntries(await world.history(spooled))).toHaveLength(1);
  const acknowledged = await stopReporting();
  const stored = (await world.history(busy)).flatMap(({ report }) => report?.id ?? []);
  expect(stored.sort()).toEqual(acknowledged.sort());
  const verdictAtMs = Date.parse((await mesh.wait(unheard)).ended_at as string);
  expect(verdictAtMs > refusingAtMs + PULSE_MS && verdictAtMs < endedAtMs).toBe(false);
  expect(outage.broker.code).toBeUndefined();
}

async function redisIn(world: World, settings: string[]) {
  const redis = await startRedisServer(world.dir, settings);
  const admin = new Redis(redis.url);
  world.defer(() => [admin.disconnect(), redis.stop()]);
  world.env.JOBWIRE_REDIS = redis.url;
  return { ...redis, admin };
}

async function redisOnSmallDisk(world: World, appendfsync: string) {
  const folder = join(world.dir, 'redis');
  const disk = await smallDisk(world, folder);
  const port = await freePort();
  const flags = { port, bind: '127.0.0.1', dir: folder, save: '', appendonly: 'yes', appendfsync };
  const argv = Object.entries(flags).flatMap(([flag, value]) => [`--${flag}`, `${value}`]);
  const start = () =>
    world.spawn([...disk.enter, 'redis-server', ...argv]).ready(/Ready to accept/);
  world.env.JOBWIRE_REDIS = `redis://127.0.0.1:${port}`;
  return { disk, start, server: await start() };
}

describe.concurrent('a store that takes no writes', () => {
  test('SQLite on a full disk', async ({ world, skip }) => {
    needsMount(skip);
    const home = await smallHome(world);
    const broker = await home.start('up', '--no-bridge').ready();
    const logs = /disk is full\. Free some room/;
    await ridesOut(world, { broker, logs, begin: home.fill, end: home.free });

    await broker.kill();
    home.fill();
    const refused = await home.start('up', '--no-bridge').done;
    expect([refused.code, refused.stderr]).toEqual([3, expect.stringMatching(logs)]);
  });

  test('a full disk under appendfsync everysec, of which a start warns', async ({
    world,
    skip,
  }) => {
    needsMount(skip);
    const { disk } = await redisOnSmallDisk(world, 'everysec');
    const broker = await world.up('--no-bridge');
    const logs = /Redis cannot write to its disk.*Free some room/;
    await ridesOut(world, { broker, logs, begin: disk.fill, end: disk.free });
    expect(broker.stderr).toMatch(/appendfsync everysec.*acknowledged.*appendfsync always/);
  });

  test('a full disk under appendfsync always, where Redis exits', async ({ world, skip }) => {
    needsMount(skip);
    const { disk, server, start } = await redisOnSmallDisk(world, 'always');
    const broker = await world.up('--no-bridge');
    await ridesOut(world, {
      broker,
      logs: /Redis does not answer.*its disk/,
      begin: () => Promise.all([disk.fill(), server.done]),
      end: () => Promise.all([disk.free(), start()]),
    });
    expect(broker.stderr).not.toContain('appendfsync');
  });

  test('Redis at its maxmemory, which can still be asked', async ({ world }) => {
    const { admin } = await redisIn(world, [...DURABLE, ...MAX_MEMORY]);
    const broker = await world.up('--no-bridge');
    await ridesOut(world, {
      broker,
      logs: /Redis is full.*maxmemory.*--keep/,
      begin: () => admin.setrange('ballast', 8_000_000, 'x'),
      meanwhile: (jobId) => world.state(jobId),
      end: () => admin.del('ballast'),
    });
  });

  test('a broker that has lost Redis, while the registry has not', async ({ world }) => {
    const redis = await redisIn(world, DURABLE);
    const proxy = await world.proxy(redis.port);
    const broker = await world.start('broker', `--redis=redis://127.0.0.1:${proxy.port}`).ready();
    await world.start('registry').ready();
    const end = () => (proxy.open = true);
    await ridesOut(world, { broker, logs: /Redis does not answer/, begin: proxy.cut, end });
  });

  test('a Redis that the journal has filled is freed by --keep alone', async ({ world }) => {
    const { admin } = await redisIn(world, [...DURABLE, ...MAX_MEMORY]);
    const broker = await world.broker();
    const report = await reporter(world);
    const refused = until(() => broker.stderr.includes('not acknowledging')).then(() => 'refused');
    const send = (n: number) =>
      report(`j${n}`, { event: 'completed', id: 'r', result: 'x'.repeat(100_000) });
    const acknowledged: string[] = [];
    while ((await Promise.race([send(acknowledged.length), refused])) !== 'refused') {
      acknowledged.push(`j${acknowledged.length}`);
    }
    await broker.kill();
    // Or the buffers of the clients that have left would be room enough.
    await admin.config('SET', 'maxmemory', '4mb');

    const up = await world.up('--no-bridge');
    const listed = (await world.cli('list', '--status', 'completed', '--json')).jsonLines;
    expect(listed.map(({ job_id }) => job_id)).toEqual(expect.arrayContaining(acknowledged));
    expect(up.stderr).toMatch(/is full.*maxmemory/);
    await up.kill();
    await world.up('--no-bridge', '--keep', '1s');

    await until(() => world.emit('next', 'completed'));
  });
});
