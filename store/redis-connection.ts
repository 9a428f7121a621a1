import { Redis } from 'ioredis';
import { JobwireError, messageOf } from '../protocol/errors.ts';
import { PAGE_RECORDS } from './store.ts';

const TIMEOUT_MS = 5000;

export function describeRedis(url: string): string {
  const { host, pathname } = new URL(url);
  return `Redis at ${host}${pathname.length > 1 ? pathname : ''}`;
}

/** A command fails rather than wait or be sent twice: the caller knows what is safe to repeat. */
export async function connectRedis(url: string): Promise<Redis> {
  const redis = new Redis(url, {
    lazyConnect: true,
    enableOfflineQueue: false,
    autoResendUnfulfilledCommands: false,
    maxRetriesPerRequest: 0,
    connectTimeout: TIMEOUT_MS,
    commandTimeout: TIMEOUT_MS,
    retryStrategy: () => 200,
  });
  let lastError: unknown;
  redis.on('error', (error) => {
    lastError = error;
  });
  try {
    await redis.connect();
    await redis.ping();
    return redis;
  } catch (cause) {
    redis.disconnect();
    const why = messageOf(lastError ?? cause);
    const message = why.startsWith('MISCONF')
      ? `${describeRedis(url)} cannot write to its disk (${why}). Free some room there.`
      : `Cannot reach ${describeRedis(url)} (${why}). Start it, correct --redis, or leave --redis out to use the embedded store.`;
    throw new JobwireError('STORE_UNREACHABLE', message, { cause });
  }
}

/**
 * P1: under everysec Redis answers a write that it has put off behind a slow fsync, or that its
 * disk has refused. Under any setting but always, a full disk is noticed one answer too late.
 */
async function warnOfLoss(redis: Redis, info: string): Promise<string | undefined> {
  if (!/^aof_enabled:1/m.test(info)) {
    return 'has no AOF: if Redis restarts, every job and acknowledged report since its last snapshot is lost. Set "appendonly yes".';
  }
  const [, setting] = (await redis.config('GET', 'appendfsync').catch(() => [])) as string[];
  if (setting === undefined || setting === 'always') return undefined;
  return `has appendfsync ${setting}: if Redis or its host crashes, the last acknowledged reports may be lost. Set "appendfsync always".`;
}

function warnOfMemory(info: string): string | undefined {
  const bytes = (field: string): number => Number(info.match(`\n${field}:(\\d+)`)?.[1] ?? 0);
  if (bytes('maxmemory') === 0 || bytes('used_memory') < bytes('maxmemory')) return undefined;
  return 'is full, so it takes no reports. Raise its maxmemory, or run the registry with a shorter --keep.';
}

/** Refuses a Redis that may drop jobs by itself, and warns of one that is full or may lose some. */
export async function checkDurability(redis: Redis, description: string): Promise<string[]> {
  // INFO, because hosted Redis often turns CONFIG off.
  const info = await redis.info();
  const policy = /^maxmemory_policy:(\S+)/m.exec(info)?.[1] ?? 'noeviction';
  if (policy !== 'noeviction') {
    throw new JobwireError(
      'STORE_UNSAFE',
      `${description} has maxmemory-policy ${policy}, so it may evict jobs and results. Run "redis-cli CONFIG SET maxmemory-policy noeviction" and put the same in redis.conf.`,
    );
  }
  const warnings = [await warnOfLoss(redis, info), warnOfMemory(info)];
  return warnings.flatMap((warning) => (warning ? `${description} ${warning}` : []));
}

/** A key may come more than once. A prefix holds nothing that is special in a pattern. */
export async function* scanKeys(redis: Redis, pattern: string): AsyncGenerator<string[]> {
  for await (const keys of redis.scanStream({ match: pattern, count: 1000 })) {
    if (keys.length > 0) yield keys;
  }
}

/** What follows `start` in the names of the keys that have it. */
export async function suffixesOf(redis: Redis, start: string): Promise<string[]> {
  const found = new Set<string>();
  for await (const keys of scanKeys(redis, `${start}*`)) {
    for (const key of keys) found.add(key.slice(start.length));
  }
  return [...found];
}

export async function* fieldsOf(
  redis: Redis,
  key: string,
  match: string = '*',
): AsyncGenerator<[field: string, value: string][]> {
  // A pattern passes over most of an undo log, which grows while it is read.
  const count = match === '*' ? PAGE_RECORDS : 10 * PAGE_RECORDS;
  for await (const flat of redis.hscanStream(key, { match, count })) {
    if (flat.length > 0) yield pairsOf(flat);
  }
}

export function pairsOf(flat: string[]): [string, string][] {
  return flat.flatMap((first, at) => (at % 2 === 0 ? [[first, flat[at + 1] ?? '']] : []));
}

/** A writer listens on the channel that it is named by, so a dead one has no listener. */
export async function hasListener(redis: Redis, holder: string | null): Promise<boolean> {
  return holder !== null && Number((await redis.pubsub('NUMSUB', holder))[1]) > 0;
}
