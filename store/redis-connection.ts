import { Redis } from 'ioredis';
import { JobwireError, messageOf } from '../protocol/errors.ts';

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
    throw new JobwireError(
      'STORE_UNREACHABLE',
      `Cannot reach ${describeRedis(url)} (${messageOf(lastError ?? cause)}). Start it, correct --redis, or leave --redis out to use the embedded store.`,
      { cause },
    );
  }
}

/** Refuses a Redis that may drop jobs by itself, and warns of one that a restart would empty. */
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
  if (/^aof_enabled:1/m.test(info)) return [];
  return [
    `${description} has no AOF: if Redis restarts, every job and acknowledged report since its last snapshot is lost. Set "appendonly yes".`,
  ];
}
