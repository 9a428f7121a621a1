import { Redis } from 'ioredis';
import { JobwireError, messageOf } from '../protocol/errors.ts';
import { PAGE_RECORDS } from './store.ts';

const TIMEOUT_MS = 5000;
const START_REDIS = 'Start it, correct --redis, or leave --redis out to use the embedded store.';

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
    const [problem, nextStep] = why.startsWith('MISCONF')
      ? [`${describeRedis(url)} cannot write to its disk (${why}).`, 'Free some room there.']
      : [`Cannot reach ${describeRedis(url)} (${why}).`, START_REDIS];
    throw new JobwireError('STORE_UNREACHABLE', problem, { cause, nextStep });
  }
}

/** Refuses a Redis that may drop jobs by itself, and warns of one that is full or may lose some. */
export async function checkDurability(redis: Redis, description: string): Promise<JobwireError[]> {
  const unsafe = (problem: string, nextStep: string): JobwireError =>
    new JobwireError('STORE_UNSAFE', `${description} ${problem}`, { nextStep });
  // INFO, because hosted Redis often turns CONFIG off.
  const info = await redis.info();
  const field = (name: string): string | undefined => info.match(`\n${name}:(\\S+)`)?.[1];
  const policy = field('maxmemory_policy') ?? 'noeviction';
  if (policy !== 'noeviction') {
    const nextStep = `Run "redis-cli CONFIG SET maxmemory-policy noeviction" and put the same in redis.conf.`;
    throw unsafe(`has maxmemory-policy ${policy}, so it may evict jobs and results.`, nextStep);
  }
  const warnings: JobwireError[] = [];
  const [, sync = 'always'] = (await redis
    .config('GET', 'appendfsync')
    .catch(() => [])) as string[];
  if (field('aof_enabled') !== '1') {
    const loss =
      'if Redis restarts, every job and acknowledged report since its last snapshot is lost';
    warnings.push(unsafe(`has no AOF: ${loss}.`, 'Set "appendonly yes".'));
  } else if (sync !== 'always') {
    // P1: Redis then answers a write that it has put off, or that its disk goes on to refuse.
    const loss = 'if Redis or its host crashes, the last acknowledged reports may be lost';
    warnings.push(unsafe(`has appendfsync ${sync}: ${loss}.`, 'Set "appendfsync always".'));
  }
  if (Number(field('used_memory')) >= (Number(field('maxmemory')) || Infinity)) {
    const nextStep = 'Raise its maxmemory, or run the registry with a shorter --keep.';
    warnings.push(unsafe('is full, so it takes no reports.', nextStep));
  }
  return warnings;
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
