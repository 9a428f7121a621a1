import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { homeOf, readNamedFile, topicsOf } from '../../client/settings.ts';
import { badUsage, errnoOf } from '../../protocol/errors.ts';
import { refuseUnfinishedImport } from '../../store/import-mark.ts';
import type { RedisAddress } from '../../store/redis-address.ts';
import type { Store } from '../../store/store.ts';
import type { StoreFlags } from '../flags/parts.ts';
import type { Lifetime } from './lifetime.ts';

export function makeHome(): string {
  const home = homeOf({});
  try {
    mkdirSync(home, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw badUsage(
      `Cannot make ${home} (${errnoOf(error)}). Set JOBWIRE_HOME to a folder that you can write to.`,
    );
  }
  return home;
}

function fileIn(variable: string): string | undefined {
  const path = process.env[variable];
  return path ? readNamedFile(variable, path) : undefined;
}

export type StoreAddress = { path: string } | (RedisAddress & { namespace: string });

export function addressOf(flags: Pick<StoreFlags, 'redis' | 'prefix'>): StoreAddress {
  if (flags.redis === undefined) return { path: join(homeOf({}), 'jobwire.db') };
  return {
    url: flags.redis,
    password: fileIn('JOBWIRE_REDIS_PASSWORD_FILE'),
    sentinelPassword: fileIn('JOBWIRE_REDIS_SENTINEL_PASSWORD_FILE'),
    ca: fileIn('JOBWIRE_REDIS_CA_FILE'),
    namespace: topicsOf(flags).prefix,
  };
}

export async function openStore(address: StoreAddress): Promise<Store> {
  if ('path' in address) {
    const { openSqliteStore } = await import('../../store/sqlite.ts');
    makeHome();
    return openSqliteStore(address.path);
  }
  const { openRedisStore } = await import('../../store/redis.ts');
  return openRedisStore(address, address.namespace);
}

export async function startStore(flags: StoreFlags, life: Lifetime): Promise<Store> {
  const store = await openStore(addressOf(flags));
  life.onClose(() => store.close());
  await refuseUnfinishedImport(store);
  return store;
}

/** Left until the start has succeeded, so that a failure stays one line. */
export function warnOf(store: Store, life: Lifetime): void {
  for (const warning of store.warnings) life.log.warn(warning.message);
}
