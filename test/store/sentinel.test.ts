import { randomUUID } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { expect } from 'vitest';
import { collect } from '../../client/team/team.ts';
import { freePort, until } from '../support/processes.ts';
import { SERVER, startRedisServer } from '../support/redis.ts';
import { test, type World } from '../support/world.ts';

const FAILOVERS = Number(process.env.FAILOVERS ?? 3);
const SETTINGS = '--appendonly yes --appendfsync always --repl-diskless-sync-delay 0'.split(' ');

/** Three Redis processes and three Sentinels. */
async function deploy(world: World, onTestFailed) {
  const clientOf = (port: number) => {
    const client = new Redis({ port, commandTimeout: 500, retryStrategy: () => 100 }).on(
      'error',
      () => {},
    );
    world.defer(() => client.disconnect());
    return client;
  };
  const nodes = new Map();
  const start = async (port: number, primary?: number) => {
    const { folder = mkdtempSync(join(world.dir, 'r-')), client = clientOf(port) } =
      nodes.get(port) ?? {};
    const follows = primary ? ['--replicaof', '127.0.0.1', `${primary}`] : [];
    const redis = await startRedisServer(folder, [...SETTINGS, ...follows], port);
    world.defer(redis.stop);
    nodes.set(port, { ...redis, folder, client });
  };
  const first = await freePort();
  await start(first);
  for (const _ of [1, 2]) await start(await freePort(), first);
  await until(async () => (await nodes.get(first).client.wait(2, 100)) === 2);
  const ports = [await freePort(), await freePort(), await freePort()];
  for (const port of ports) {
    const file = join(world.dir, `sentinel-${port}.conf`);
    const terms = [
      `monitor main 127.0.0.1 ${first} 2`,
      // At 1000, which is how often they ping, Sentinels now and then replace a healthy primary.
      'down-after-milliseconds main 2500',
      'failover-timeout main 4000',
      'parallel-syncs main 2',
    ];
    writeFileSync(
      file,
      [`port ${port}`, 'bind 127.0.0.1', ...terms.map((one) => `sentinel ${one}`)].join('\n'),
    );
    const sentinel = await world.spawn([SERVER, file, '--sentinel']).ready(/\+monitor/);
    onTestFailed(() => console.log(sentinel.stdout.slice(-3000)));
  }
  const sentinels = ports.map(clientOf);
  const primary = async () =>
    Number((await sentinels[0].call('SENTINEL', 'get-master-addr-by-name', 'main'))[1]);
  const isWhole = async () => {
    const port = await primary();
    const seen = await Promise.all(sentinels.map((one) => one.info('sentinel')));
    const { client } = nodes.get(port);
    await client.set('probe', '1');
    // One that has only just joined may be behind, and be promoted all the same.
    const inStep = await client.wait(2, 200);
    return (
      inStep === 2 &&
      seen.every((text) =>
        text.includes(`status=ok,address=127.0.0.1:${port},slaves=2,sentinels=3`),
      )
    );
  };
  /** Each makes the Sentinels replace a primary, and gives what brings it back as a replica. */
  const blows = {
    async kill(port: number) {
      await nodes.get(port).server.kill();
      return async () => start(port, await primary());
    },
    freeze(port: number) {
      nodes.get(port).server.signal('SIGSTOP');
      // It wakes up as a primary that takes writes, until the Sentinels tell it otherwise.
      return () => nodes.get(port).server.signal('SIGCONT');
    },
    async replace(port: number) {
      // A Sentinel that gives up on a failover that it was asked for does not try again by itself.
      await until(async () => {
        if ((await primary()) !== port) return true;
        await sentinels[0].call('SENTINEL', 'FAILOVER', 'main');
      }, 60_000);
      return () => {};
    },
  };
  return {
    blows,
    primary,
    isWhole,
    url: `redis+sentinel://${ports.map((port) => `127.0.0.1:${port}`)}/main`,
  };
}

/** What docs/guides/redis.md says that an acknowledged report survives. */
const PROMISES = [
  { query: '', survives: ['kill', 'freeze'], needsAll: false },
  { query: '?replicas=2', survives: ['kill', 'freeze', 'replace'], needsAll: true },
];

test.concurrent.for(PROMISES)(
  `${FAILOVERS} Sentinel failovers by $survives under load need no restart, and lose nothing that was acknowledged`,
  {
    timeout: 120_000 + FAILOVERS * 60_000,
  },
  async ({ query, survives, needsAll }, { world, onTestFailed }) => {
    const { blows, primary, isWhole, url } = await deploy(world, onTestFailed);
    await until(isWhole);
    world.env.JOBWIRE_REDIS = `${url}${query}`;
    const up = await world.up('--no-bridge');
    const mesh = await world.client();
    const acknowledged = new Map<string, string[]>();
    let isOver = false;
    const load = [1, 2, 3, 4].map(async () => {
      const agent = await world.mqtt({ reconnectPeriod: 100 });
      while (!isOver) {
        const key = randomUUID();
        const { job_id } = await until(
          () => mesh.submit({ prompt: key, key, workdir: null }),
          120_000,
        );
        const ids = [];
        acknowledged.set(job_id, ids);
        for (const event of [...Array(20).fill('progress'), 'completed']) {
          const id = randomUUID();
          await agent.publishAsync(
            `jobwire/jobs/${job_id}/events`,
            JSON.stringify({ event, id, detail: id }),
            { qos: 1 },
          );
          ids.push(id);
          await sleep(10);
        }
      }
    });
    const count = () => [...acknowledged.values()].flat().length;
    const pauses = [];
    for (let round = 0; round < FAILOVERS; round++) {
      const port = await primary();
      const began = Date.now();
      const bringBack = await blows[survives[round % survives.length]](port);
      await until(async () => (await primary()) !== port, 60_000);
      if (needsAll) await bringBack();
      const before = count();
      await until(() => count() > before + 100, 60_000);
      pauses.push(Date.now() - began);
      if (!needsAll) await bringBack();
      await until(isWhole, 60_000);
    }
    isOver = true;
    await Promise.all(load);
    for (const [jobId, ids] of acknowledged) {
      const applied = (await world.history(jobId)).filter(({ outcome }) => outcome === 'applied');
      expect(applied.map(({ report }) => report.detail)).toEqual(ids);
      expect(await world.state(jobId)).toMatchObject({ status: 'completed', late: false });
    }
    expect([(await collect(mesh.list())).length, up.code]).toEqual([acknowledged.size, undefined]);
    console.log(
      `${survives}: ${count()} reports of ${acknowledged.size} jobs, none lost. Pauses in ms: ${pauses.sort((a, b) => a - b)}`,
    );
  },
);
