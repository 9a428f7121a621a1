import type { Redis } from 'ioredis';
import type { Bulk, Snapshot } from './bulk.ts';
import { IMPORT_MARK } from './import-mark.ts';
import { RedisKeys } from './redis-commit.ts';
import { connectRedis, describeRedis } from './redis-connection.ts';
import { hasWriter, type RedisPlace, scanKeys, takeRedisSnapshot } from './redis-snapshot.ts';
import { FORMAT_VERSION } from './store.ts';

class RedisBulk implements Bulk {
  readonly #place: RedisPlace;
  readonly #redis: Redis;
  readonly #keys: RedisKeys;

  constructor(place: RedisPlace) {
    this.#place = place;
    this.#redis = place.redis;
    this.#keys = place.keys;
  }

  isInUse(): Promise<boolean> {
    return hasWriter(this.#place);
  }

  async isEmpty(): Promise<boolean> {
    for await (const _ of scanKeys(this.#redis, this.#keys.ofKind('records', '*'))) return false;
    return (await this.#redis.xlen(this.#keys.of('journal'))) === 0;
  }

  snapshot(): Promise<Snapshot> {
    return takeRedisSnapshot(this.#place);
  }

  async clear(): Promise<void> {
    const keys = this.#keys;
    const kept = [keys.of('meta'), keys.of('lease'), keys.ofKind('records', IMPORT_MARK.kind)];
    for await (const found of scanKeys(this.#redis, `${this.#place.namespace}:*`)) {
      const doomed = found.filter((key) => !kept.includes(key));
      if (doomed.length > 0) await this.#redis.unlink(doomed);
    }
  }

  /** A write that changes nothing, and that a full Redis refuses. */
  async checkRoom(): Promise<void> {
    await this.#redis.hsetnx(this.#keys.of('meta'), 'format', FORMAT_VERSION);
  }

  async setIdentity(identity: string): Promise<void> {
    await this.#redis.hset(this.#keys.of('meta'), 'identity', identity);
  }

  async close(): Promise<void> {
    this.#redis.disconnect();
  }
}

export async function redisStoreExists(url: string, namespace: string): Promise<boolean> {
  const redis = await connectRedis(url);
  const found = redis.exists(new RedisKeys(namespace).of('meta'));
  return (await found.finally(() => redis.disconnect())) === 1;
}

export async function openRedisBulk(url: string, namespace: string): Promise<Bulk> {
  const keys = new RedisKeys(namespace);
  const redis = await connectRedis(url);
  return new RedisBulk({ redis, keys, namespace, description: describeRedis(url) });
}
