import { copyFileSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Redis } from 'ioredis';
import Database from 'libsql';
import { expect } from 'vitest';
import { test } from '../support/world.ts';
import { playSampleNight } from './sample-night.ts';
import { shownBy, UP } from './showing.ts';
import { FIXTURES, redisOf, SAMPLE_EXPORT, storeOf } from './stores.ts';

if (existsSync(FIXTURES)) {
  throw new Error(`${FIXTURES} holds a released format. Give a new format a folder of its own.`);
}

async function commandsFor(redis: Redis, key: string): Promise<any[][]> {
  const type = await redis.type(key);
  const read = (command: string, ...rest: any[]): Promise<any> =>
    redis.callBuffer(command, key, ...rest);
  if (type === 'string') return [['SET', key, await read('GET')]];
  if (type === 'set') return [['SADD', key, ...(await read('SMEMBERS'))]];
  if (type === 'list') return [['RPUSH', key, ...(await read('LRANGE', 0, -1))]];
  if (type === 'hash')
    return [['HSET', key, ...Object.entries(await redis.hgetallBuffer(key)).flat()]];
  if (type === 'zset') {
    const pairs = await redis.zrangeBuffer(key, '0', '-1', 'WITHSCORES');
    return [['ZADD', key, ...pairs.reverse()]];
  }
  expect(type).toBe('stream');
  const items = await redis.xrangeBuffer(key, '-', '+');
  return items.map(([id, fields]) => ['XADD', key, id, ...fields]);
}

/** As commands for `redis-cli --pipe`, because an older Redis refuses a newer one's RDB file. */
async function dumpOf(redis: Redis) {
  const parts = [];
  for (const key of (await redis.keys('*')).sort()) {
    if ((await redis.pttl(key)) !== -1) continue;
    for (const command of await commandsFor(redis, key)) {
      parts.push(`*${command.length}\r\n`);
      for (const word of command) parts.push(`$${Buffer.byteLength(word)}\r\n`, word, '\r\n');
    }
  }
  return Buffer.concat(parts.map((part) => Buffer.from(part)));
}

test('the SQLite file, its export, and what a mesh shows of it', async ({ world }) => {
  mkdirSync(FIXTURES, { recursive: true });
  const store = await storeOf(world);
  await playSampleNight(store);
  await store.close();
  const copy = join(world.dir, 'copy.db');
  const db = new Database(join(world.home, 'jobwire.db'));
  db.prepare('VACUUM INTO ?').run([copy]);
  db.close();
  copyFileSync(copy, join(FIXTURES, 'jobwire.db'));
  expect((await world.cli('export', SAMPLE_EXPORT)).stderr).toBe('');
  await world.up(...UP);
  const shown = Object.entries(await shownBy(world)).map(
    ([name, value]) => `${JSON.stringify(name)}: ${JSON.stringify(value)}`,
  );
  writeFileSync(join(FIXTURES, 'shown.json'), `{\n${shown.join(',\n')}\n}\n`);
});

test('the Redis dump', async ({ world }) => {
  const { url, redis } = await redisOf(world);
  world.env.JOBWIRE_REDIS = url;
  const store = await storeOf(world);
  await playSampleNight(store);
  await store.close();
  writeFileSync(join(FIXTURES, 'redis.resp'), await dumpOf(redis));
});
