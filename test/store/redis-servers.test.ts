import { once } from 'node:events';
import { mkdtempSync, readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import { Redis } from 'ioredis';
import { describe, expect } from 'vitest';
import { openRedisStore } from '../../store/redis.ts';
import { targetOf, withoutPassword } from '../../store/redis-address.ts';
import { freePort, until } from '../support/processes.ts';
import { startRedisServer } from '../support/redis.ts';
import { test, type World } from '../support/world.ts';

async function server(world: World, ...settings: string[]) {
  const redis = await startRedisServer(mkdtempSync(join(world.dir, 'r-')), [
    '--repl-diskless-sync-delay',
    '0',
    ...settings,
  ]);
  const admin = new Redis(redis.url).on('error', () => {});
  world.defer(() => [admin.disconnect(), redis.stop()][1]);
  return { ...redis, admin };
}

/** One address for whichever Redis `port` names, as a hosted one has. Silent sockets stay open. */
async function endpoint(world: World, port: number, tls?: object) {
  const ends = new Set<any>();
  const state = {
    port,
    at: await freePort(),
    names: [],
    silence: () => ends.forEach((end) => void end.unpipe().pause()),
  };
  const serve = (near) => {
    const far = connect(state.port, '127.0.0.1');
    state.names.push(near.servername);
    for (const end of [near, far]) ends.add(end.on('error', () => {}));
    near.pipe(far).pipe(near);
  };
  const listener = tls ? createTlsServer(tls, serve) : createServer(serve);
  await once(listener.listen(state.at, '127.0.0.1'), 'listening');
  world.defer(() => [listener.close(), ...[...ends].map((end) => end.destroy())]);
  return state;
}

async function completes(world: World) {
  const id = await until(() => world.submit(), 60_000);
  await until(() => world.emit(id, 'completed'));
  await world.reaches(id, { status: 'completed' });
  return id;
}

test('a URL gives its hosts, master, database and login, and its description no password', () => {
  const url = 'rediss+sentinel://me:p%40ss@a.example,[::1]:7,c.example:8/main/2?replicas=2';
  expect(targetOf({ url })).toMatchObject({
    description: 'Redis at a.example,[::1]:7,c.example:8/main/2',
    replicas: 2,
    options: {
      ...{ name: 'main', db: 2, username: 'me', password: 'p@ss', enableTLSForSentinelMode: true },
      sentinels: [{ host: 'a.example', port: 26379 }, { host: '::1', port: 7 }, { port: 8 }],
    },
  });
  expect(withoutPassword(url)).toEqual({ url: url.replace(':p%40ss', ''), password: 'p@ss' });
  expect(targetOf({ url: 'redis://h?db=3&password=x' }).options).toMatchObject({
    port: 6379,
    db: 3,
    password: 'x',
  });
  for (const bad of [
    'h:6379',
    'redis://h/one',
    'redis://h/-1',
    'redis://h/1/2',
    'redis+sentinel://h',
    'redis://h?replicas=all',
  ])
    expect(() => targetOf({ url: bad })).toThrow('Give a URL such as');
});

describe.concurrent('a Redis', () => {
  test('that cannot serve is refused with its cause and a next step', async ({ world }) => {
    const plain = await server(world);
    const replica = await server(world, '--replicaof', '127.0.0.1', `${plain.port}`);
    const cluster = await server(
      world,
      '--cluster-enabled',
      'yes',
      '--cluster-port',
      `${await freePort()}`,
    );
    const as = async (user, ...rules) => {
      await plain.admin.acl('SETUSER', user, 'on', '>pw', ...rules);
      return plain.url.replace('//', `//${user}:pw@`);
    };
    for (const [url, words, commands = ['up', 'export']] of [
      [`${plain.url}/16`, /no database of that number/],
      [replica.url, /is a replica.*primary/, ['up']],
      [cluster.url, /Redis Cluster.*single Redis/],
      [await as('keys', '~other:*', '+@all'), /lacks a right/],
      [await as('scripts', '~*', '&*', '+@all', '-@scripting'), /lacks a right/, ['up']],
      [await as('channels', '~*', 'resetchannels', '+@all'), /lacks a right/, ['up']],
      [plain.url.replace('//', '//keys:wrong@'), /refuses the login/],
      [`redis+sentinel://127.0.0.1:${await freePort()}/main`, /No Sentinel names/],
    ] as [string, RegExp, string[]?][])
      for (const command of commands) {
        const { code, stderr } = await world.cli(command, '--redis', url);
        expect([url, code, stderr]).toEqual([url, 3, expect.stringMatching(words)]);
      }
  });

  test('that is hosted serves over TLS, with a volatile policy and few rights, and nothing has an expiry', async ({
    world,
  }) => {
    const redis = await server(world, '--maxmemory-policy', 'volatile-lru', '--appendonly', 'yes');
    await redis.admin.acl(
      'SETUSER',
      'app',
      'on',
      '>pw',
      ...'~jobwire:* &jobwire:* +@all -@dangerous +info'.split(' '),
    );
    const [cert, key] = [join(world.dir, 'cert.pem'), join(world.dir, 'key.pem')];
    const words =
      'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=localhost';
    await world.spawn([...words.split(' '), '-out', cert, '-keyout', key]).done;
    const { at, names } = await endpoint(world, redis.port, {
      cert: readFileSync(cert),
      key: readFileSync(key),
    });
    world.env.JOBWIRE_REDIS = `rediss://app:pw@localhost:${at}/3?family=4`;
    expect((await world.cli('up')).stderr).toContain('JOBWIRE_REDIS_CA_FILE');
    world.env.JOBWIRE_REDIS_CA_FILE = cert;
    const up = await world.up('--no-bridge');
    await completes(world);
    expect(up.stderr).toContain('could not verify that appendfsync is always');
    expect(new Set(names)).toEqual(new Set(['localhost']));
    expect(await redis.admin.info('keyspace')).toMatch(
      /^# Keyspace\s+db3:keys=\d+,expires=0,\S+\s*$/,
    );
  });

  test('that has become a replica, or whose socket has gone silent, is left without a restart', async ({
    world,
  }) => {
    const old = await server(world);
    const next = await server(world, '--replicaof', '127.0.0.1', `${old.port}`);
    const address = await endpoint(world, old.port);
    world.env.JOBWIRE_REDIS = `redis://127.0.0.1:${address.at}?replicas=1`;
    await until(async () => (await old.admin.wait(1, 100)) === 1);
    await world.up('--no-bridge');
    const id = await completes(world);
    await next.admin.replicaof('NO', 'ONE');
    address.port = next.port;
    await old.admin.replicaof('127.0.0.1', next.port);
    await completes(world);
    address.silence();
    await completes(world);
    expect(await world.state(id)).toMatchObject({ status: 'completed' });
    const holder = await next.admin.hget('jobwire:meta', 'holder');
    await until(async () => (await next.admin.pubsub('NUMSUB', holder))[1] > 0);
  });

  test('with replicas acknowledges only what they have, and a writer that reconnects must read again', async ({
    world,
  }) => {
    const primary = await server(world);
    const replica = await server(world, '--replicaof', '127.0.0.1', `${primary.port}`);
    await until(async () => (await primary.admin.wait(1, 100)) === 1);
    const store = await openRedisStore({ url: `${primary.url}?replicas=1` }, 'jobwire');
    world.defer(() => store.close());
    const { epoch } = await until(() => store.acquire());
    const nothing = {
      epoch,
      cursor: '',
      purgedJobs: [],
      deletions: [],
      records: [],
      history: [],
      blobs: [],
    };
    replica.server.signal('SIGSTOP');
    await expect(store.append([])).rejects.toThrow('0 of 1 replicas');
    await expect(store.commit(nothing)).rejects.toThrow('0 of 1 replicas');
    replica.server.signal('SIGCONT');
    await primary.admin.client('KILL', 'TYPE', 'normal');
    await until(() => store.append([]).then(() => true));
    await expect(store.commit(nothing)).rejects.toThrow('must be read again');
  });
});
