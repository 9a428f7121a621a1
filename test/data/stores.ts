import { mkdirSync, mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Redis } from 'ioredis';
import { Tally } from '../../cli/backup/format.ts';
import { openRedisStore } from '../../store/redis.ts';
import { openSqliteStore } from '../../store/sqlite.ts';
import { startRedisServer } from '../support/redis.ts';
import type { World } from '../support/world.ts';

export const FIXTURES = fileURLToPath(new URL('../fixtures/stores/1', import.meta.url));
export const SAMPLE_EXPORT = join(FIXTURES, 'export.jsonl');

export async function redisOf(world: World) {
  const { url, stop } = await startRedisServer(mkdtempSync(join(world.dir, 'redis-')), []);
  const redis = new Redis(url);
  world.defer(() => [redis.disconnect(), stop()][1]);
  return { url, redis };
}

/** The store that the world's commands use. */
export async function storeOf(world: World) {
  mkdirSync(world.home, { recursive: true });
  const url = world.env.JOBWIRE_REDIS;
  return url ? openRedisStore(url, 'jobwire') : openSqliteStore(join(world.home, 'jobwire.db'));
}

/** The command with its own environment or input. */
export function jobwire(world: World, args: string[], env = {}, input?: string | Buffer) {
  return world.spawn([...world.bin, ...args], { env, input });
}

/** The variables that choose a new SQLite store. */
export function elsewhere(world: World, name = 'elsewhere') {
  return { JOBWIRE_HOME: join(world.dir, name), JOBWIRE_REDIS: undefined };
}

export function linesOf(text: string) {
  return text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
}

/** What two exports of the same data have in common. */
export function contentOf(text: string) {
  const [{ identity }, ...items] = linesOf(text).slice(0, -1);
  const ordered = ({ type }: any) => type === 'history' || type === 'journal';
  const keyOf = ({ kind, id, jobId, name }: any) => JSON.stringify([kind, id, jobId, name]);
  const others = items.filter((item) => !ordered(item));
  return {
    identity,
    ordered: items.filter(ordered),
    others: others.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1)),
  };
}

/** An export of a header and items. */
export function sealed(lines: any[]) {
  const tally = new Tally();
  const texts = lines.map((line) => tally.add(line));
  return `${[...texts, JSON.stringify(tally.trailer())].join('\n')}\n`;
}
