import { JobwireError } from '../protocol/errors.ts';
import type { RecordKey, Store } from './store.ts';

/** A record that an import writes first and deletes last. */
export const IMPORT_MARK: RecordKey = { kind: 'import', id: 'unfinished' };

export async function hasImportMark(store: Pick<Store, 'get'>): Promise<boolean> {
  const [mark] = await store.get(IMPORT_MARK.kind, [IMPORT_MARK.id]);
  return mark !== undefined;
}

export async function refuseUnfinishedImport(
  store: Pick<Store, 'get' | 'description'>,
): Promise<void> {
  if (!(await hasImportMark(store))) return;
  const message = `An import into ${store.description} has not finished. Wait for it, or if it was stopped, run "jobwire import" again.`;
  throw new JobwireError('STORE_UNSAFE', message);
}
