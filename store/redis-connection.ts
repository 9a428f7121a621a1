import { Redis } from 'ioredis';
import { JobwireError, messageOf } from '../protocol/errors.ts';
import { adviceOn } from './advice.ts';
import type { RedisTarget } from './redis-address.ts';
import { PAGE_RECORDS } from './store.ts';

const TIMEOUT_MS = 5000;
/** A frozen Sentinel must leave time to ask the next. */
const SENTINEL_TIMEOUT_MS = 1000;
const RETRY_MS = 200;
const START_REDIS = 'Start it, correct --redis, or leave --redis out to use the embedded store.';

/** A command fails rather than wait or be sent twice: the caller knows what is safe to repeat. */
export async function connectRedis({ options, description }: RedisTarget): Promise<Redis> {
  let hasConnected = false;
  const redis = new Redis({
    ...options,
    lazyConnect: true,
    enableOfflineQueue: false,
    autoResendUnfulfilledCommands: false,
    maxRetriesPerRequest: 0,
    connectTimeout: TIMEOUT_MS,
    commandTimeout: TIMEOUT_MS,
    // After a failover the old socket may lead to a replica, or to nowhere, and never close.
    socketTimeout: TIMEOUT_MS,
    reconnectOnError: ({ message }) => /\bREADONLY\b/.test(message),
    retryStrategy: () => RETRY_MS,
    failoverDetector: true,
    sentinelCommandTimeout: SENTINEL_TIMEOUT_MS,
    sentinelRetryStrategy: () => (hasConnected ? RETRY_MS : null),
  });
  let firstError: unknown;
  redis.on('error', (error) => {
    firstError ??= error;
    // The library would carry on in database 0.
    if ((error as { command?: { name: string } }).command?.name === 'select')
      redis.disconnect(true);
  });
  try {
    await redis.connect();
    await redis.ping();
    hasConnected = true;
    return redis;
  } catch (cause) {
    redis.disconnect();
    const why = messageOf(firstError ?? cause);
    const advice = adviceOn(why);
    const problem = `Cannot ${advice ? 'use' : 'reach'} ${description} (${why}).`;
    throw new JobwireError('STORE_UNREACHABLE', problem, {
      cause,
      nextStep: advice ?? START_REDIS,
    });
  }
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
