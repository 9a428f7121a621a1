// Saves a store as a fixture, and gives a world the store of a fixture.
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import type { Redis } from 'ioredis';
import { expect } from 'vitest';
import { SqliteFile } from '../../store/sqlite-file.ts';
import type { World } from '../support/world.ts';
import { importInto, redisOf } from './stores.ts';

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
export async function saveRedis(redis: Redis, file: string) {
  const parts = [];
  for (const key of (await redis.keys('*')).sort()) {
    if ((await redis.pttl(key)) !== -1) continue;
    for (const command of await commandsFor(redis, key)) {
      parts.push(`*${command.length}\r\n`);
      for (const word of command) parts.push(`$${Buffer.byteLength(word)}\r\n`, word, '\r\n');
    }
  }
  writeFileSync(file, Buffer.concat(parts.map((part) => Buffer.from(part))));
}

export function saveSqlite(world: World, file: string) {
  const db = new SqliteFile(join(world.home, 'jobwire.db'));
  db.run('VACUUM INTO ?', file);
  db.close();
}

/** JSON with a line for each field. */
export function saveShown(shown: object, file: string) {
  const lines = Object.entries(shown).map(
    ([name, value]) => `${JSON.stringify(name)}: ${JSON.stringify(value)}`,
  );
  writeFileSync(file, `{\n${lines.join(',\n')}\n}\n`);
}

export async function loadFixture(world: World, file: string) {
  if (file.endsWith('.jsonl')) return importInto(world, file, { move: true });
  if (file.endsWith('.db')) {
    mkdirSync(world.home);
    return copyFileSync(file, join(world.home, 'jobwire.db'));
  }
  const { url } = await redisOf(world);
  const socket = connect(Number(new URL(url).port), '127.0.0.1');
  socket.write(readFileSync(file));
  socket.write('QUIT\r\n');
  expect(Buffer.concat(await socket.toArray()).toString()).not.toMatch(/^-/m);
  world.env.JOBWIRE_REDIS = url;
}
