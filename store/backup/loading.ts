import type { JournalEntry } from '../../protocol/journal.ts';
import type { HistoryEntry } from '../../protocol/state.ts';
import { IMPORT_MARK } from '../import-mark.ts';
import type { Blob, Commit, Store, StoredRecord } from '../store.ts';
import type { Bulk, OpenStore } from './bulk.ts';
import type { Item } from './format.ts';

const BATCH_LENGTH = 1024 * 1024;
const NOTHING = { purgedJobs: [], deletions: [], records: [], history: [], blobs: [] };

/** Writes an export's items as the store's writer, between setting the import mark and lifting it. */
export class Loading {
  private readonly store: Store;
  private readonly bulk: Bulk;
  private readonly records: StoredRecord[] = [];
  private readonly history: HistoryEntry[] = [];
  private readonly blobs: Blob[] = [];
  private readonly purgedJobs: string[] = [];
  private readonly journal: JournalEntry[] = [];
  private length = 0;

  constructor(
    { store, bulk }: OpenStore,
    private readonly writer: Pick<Commit, 'epoch' | 'cursor'>,
  ) {
    this.store = store;
    this.bulk = bulk;
  }

  begin(): Promise<void> {
    return this.commit({ records: [{ ...IMPORT_MARK, value: true, live: false }] });
  }

  add(item: Item, length: number): Promise<void> | undefined {
    if (item.type === 'record') this.records.push(item);
    if (item.type === 'history') this.history.push(item.entry);
    if (item.type === 'blob') this.blobs.push(item);
    if (item.type === 'purged') this.purgedJobs.push(item.jobId);
    if (item.type === 'journal') this.journal.push(item.entry);
    this.length += length;
    return this.length < BATCH_LENGTH ? undefined : this.flush();
  }

  async finish(): Promise<void> {
    await this.flush();
    await this.commit({ deletions: [IMPORT_MARK] });
  }

  private async flush(): Promise<void> {
    this.length = 0;
    await this.store.renew(this.writer.epoch);
    await this.commit({
      records: this.records.splice(0),
      history: this.history.splice(0),
      blobs: this.blobs.splice(0),
    });
    await this.bulk.checkRoom();
    // Apart, because a commit purges before it writes.
    if (this.purgedJobs.length > 0) await this.commit({ purgedJobs: this.purgedJobs.splice(0) });
    if (this.journal.length > 0) await this.store.append(this.journal.splice(0));
  }

  private commit(changes: Partial<Commit>): Promise<void> {
    return this.store.commit({ ...NOTHING, ...changes, ...this.writer });
  }
}
