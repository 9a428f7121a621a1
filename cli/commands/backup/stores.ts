import { statSync } from 'node:fs';
import { errnoOf, JobwireError } from '../../../protocol/errors.ts';
import type { OpenStore } from '../../../store/backup/bulk.ts';
import { openRedisBulk, redisStoreExists } from '../../../store/backup/redis.ts';
import { addressOf, openStore, type StoreAddress } from '../../parts/store.ts';
import type { BackupFlags } from './flags.ts';

/** As `up` chooses it. */
export function chosenStore({ redis, prefix }: BackupFlags): StoreAddress {
  return addressOf({ redis: redis ?? (process.env.JOBWIRE_REDIS || undefined), prefix });
}

/** Opening a store would create it. */
export async function storeExists(address: StoreAddress): Promise<boolean> {
  if ('url' in address) return redisStoreExists(address, address.namespace);
  try {
    return (statSync(address.path, { throwIfNoEntry: false })?.size ?? 0) > 0;
  } catch (error) {
    const message = `Cannot read ${address.path} (${errnoOf(error)}). Check JOBWIRE_HOME.`;
    throw new JobwireError('STORE_UNREACHABLE', message);
  }
}

export async function openWhole(address: StoreAddress): Promise<OpenStore> {
  // Only now, because --help must not need SQLite's native code.
  const { SqliteBulk } = await import('../../../store/backup/sqlite.ts');
  const store = await openStore(address);
  try {
    const bulk =
      'path' in address
        ? new SqliteBulk(address.path)
        : await openRedisBulk(address, address.namespace);
    return { store, bulk, close: () => bulk.close().finally(() => store.close()) };
  } catch (error) {
    await store.close();
    throw error;
  }
}
