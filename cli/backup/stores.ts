import { statSync } from 'node:fs';
import { errnoOf, JobwireError, messageOf } from '../../protocol/errors.ts';
import type { Bulk } from '../../store/bulk.ts';
import type { Store } from '../../store/store.ts';
import { addressOf, openStore, type StoreAddress } from '../roles/store.ts';
import type { BackupFlags } from './flags.ts';

/** As `up` chooses it. */
export function chosenStore({ redis, prefix }: BackupFlags): StoreAddress {
  return addressOf({ redis: redis ?? (process.env.JOBWIRE_REDIS || undefined), prefix });
}

/** Opening a store would create it. */
export async function storeExists(address: StoreAddress): Promise<boolean> {
  if ('url' in address) {
    const { redisStoreExists } = await import('../../store/redis-bulk.ts');
    return redisStoreExists(address.url, address.namespace);
  }
  try {
    return (statSync(address.path, { throwIfNoEntry: false })?.size ?? 0) > 0;
  } catch (error) {
    const message = `Cannot read ${address.path} (${errnoOf(error)}). Check JOBWIRE_HOME.`;
    throw new JobwireError('STORE_UNREACHABLE', message);
  }
}

export interface OpenStore {
  readonly store: Store;
  readonly bulk: Bulk;
  close(): Promise<void>;
}

export async function openWhole(address: StoreAddress): Promise<OpenStore> {
  const store = await openStore(address);
  try {
    const bulk =
      'path' in address
        ? (await import('../../store/sqlite-bulk.ts')).openSqliteBulk(address.path)
        : await (await import('../../store/redis-bulk.ts')).openRedisBulk(
            address.url,
            address.namespace,
          );
    return { store, bulk, close: () => bulk.close().finally(() => store.close()) };
  } catch (error) {
    await store.close();
    throw error;
  }
}

export function storeFailure(error: unknown, store: Store, nextStep: string): JobwireError {
  if (error instanceof JobwireError) return error;
  const message = `Failed on ${store.description}: ${messageOf(error).replace(/\.$/, '')}. ${nextStep}`;
  return new JobwireError('STORE_UNREACHABLE', message, { cause: error });
}
