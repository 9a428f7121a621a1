import { withAdvice } from '../advice.ts';
import { IMPORT_MARK } from '../import-mark.ts';
import { type RedisAddress, targetOf } from '../redis-address.ts';
import { RedisKeys } from '../redis-commit.ts';
import { connectRedis, scanKeys } from '../redis-connection.ts';
import type { Bulk } from './bulk.ts';
import { hasWriter, type RedisSource, takeRedisSnapshot } from './redis-snapshot.ts';

async function isEmpty({ redis, keys }: RedisSource): Promise<boolean> {
  for await (const _ of scanKeys(redis, keys.ofKind('records', '*'))) return false;
  return (await redis.xlen(keys.of('journal'))) === 0;
}

async function clear({ redis, keys }: RedisSource): Promise<void> {
  const kept = [keys.of('meta'), keys.ofKind('records', IMPORT_MARK.kind)];
  // The leases of older formats stay too, because they keep older registries out.
  const leases = `${keys.namespace}:lease`;
  for await (const found of scanKeys(redis, `${keys.namespace}:*`)) {
    const others = found.filter((key) => !kept.includes(key) && !key.startsWith(leases));
    if (others.length > 0) await redis.unlink(others);
  }
}

export async function redisStoreExists(address: RedisAddress, namespace: string): Promise<boolean> {
  const redis = await connectRedis(targetOf(address));
  const found = redis.exists(new RedisKeys(namespace, 1).of('meta'));
  const count = await found
    .catch((error) => Promise.reject(withAdvice(error)))
    .finally(() => redis.disconnect());
  return count === 1;
}

export async function openRedisBulk(address: RedisAddress, namespace: string): Promise<Bulk> {
  const target = targetOf(address);
  const redis = await connectRedis(target);
  const format = await redis.hget(new RedisKeys(namespace, 1).of('meta'), 'format');
  const keys = new RedisKeys(namespace, Number(format));
  const source = { redis, keys, description: target.description };
  return {
    adviceIfNotEmpty: `Choose another database or --prefix, or delete the keys ${namespace}:*.`,
    isInUse: () => hasWriter(source),
    isEmpty: () => isEmpty(source),
    snapshot: () => takeRedisSnapshot(source),
    clear: () => clear(source),
    // A write that changes nothing, and that a full Redis refuses.
    checkRoom: async () => void (await redis.hsetnx(keys.of('meta'), 'format', keys.format)),
    setIdentity: async (identity) => void (await redis.hset(keys.of('meta'), 'identity', identity)),
    close: async () => redis.disconnect(),
  };
}
