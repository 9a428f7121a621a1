import type { Redis } from 'ioredis';
import type { Bulk, Snapshot } from './bulk.ts';
import { IMPORT_MARK } from './import-mark.ts';
import { RedisKeys } from './redis-commit.ts';
import { connectRedis, describeRedis, scanKeys } from './redis-connection.ts';
import { hasWriter, type RedisPlace, takeRedisSnapshot } from './redis-snapshot.ts';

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
    const kept = [keys.of('meta'), keys.ofKind('records', IMPORT_MARK.kind)];
    // The leases of older formats stay too, because they keep older registries out.
    const leases = `${keys.namespace}:lease`;
    for await (const found of scanKeys(this.#redis, `${keys.namespace}:*`)) {
      const doomed = found.filter((key) => !kept.includes(key) && !key.startsWith(leases));
      if (doomed.length > 0) await this.#redis.unlink(doomed);
    }
  }

  /** A write that changes nothing, and that a full Redis refuses. */
  async checkRoom(): Promise<void> {
    await this.#redis.hsetnx(this.#keys.of('meta'), 'format', this.#keys.format);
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
  const found = redis.exists(new RedisKeys(namespace, 1).of('meta'));
  return (await found.finally(() => redis.disconnect())) === 1;
}

export async function openRedisBulk(url: string, namespace: string): Promise<Bulk> {
  const redis = await connectRedis(url);
  const format = await redis.hget(new RedisKeys(namespace, 1).of('meta'), 'format');
  const keys = new RedisKeys(namespace, Number(format));
  return new RedisBulk({ redis, keys, namespace, description: describeRedis(url) });
}
