import { JobwireError, messageOf } from '../../protocol/errors.ts';
import type { JournalEntry } from '../../protocol/journal.ts';
import type { Blob, Store, StoredRecord } from '../store.ts';

/**
 * The records, blobs and journal as they stood at one moment. History is not here: it only
 * grows, so the counters of that moment bound it.
 */
export interface Snapshot {
  /** Whether a registry was writing at that moment. */
  readonly running: boolean;
  readonly identity: string | null;
  kinds(): Promise<string[]>;
  records(kind: string): AsyncIterable<StoredRecord[]>;
  /** Those of a job that `--keep` has deleted since may be missing, and so may its tag. */
  blobs(jobIds: readonly string[]): Promise<Blob[]>;
  /** What was acknowledged and not yet applied. */
  journal(): AsyncIterable<readonly JournalEntry[]>;
  /** Call it after the last read. Rejects if the reads cannot be trusted to be of one moment. */
  verify(): Promise<void>;
  close(): Promise<void>;
}

/** What export and import need of a store as a whole, and a mesh never does. */
export interface Bulk {
  /** What a person can do about a store that is not empty. */
  readonly adviceIfNotEmpty: string;
  isInUse(): Promise<boolean>;
  /** No record and nothing in the journal. */
  isEmpty(): Promise<boolean>;
  snapshot(): Promise<Snapshot>;
  /** Deletes all but the import mark and the writer's epoch. */
  clear(): Promise<void>;
  /** Rejects if the store is past its limit, which a writer's commits may not be held to. */
  checkRoom(): Promise<void>;
  setIdentity(identity: string): Promise<void>;
  close(): Promise<void>;
}

export interface OpenStore {
  readonly store: Store;
  readonly bulk: Bulk;
  close(): Promise<void>;
}

export function storeFailure(error: unknown, store: Store, nextStep: string): JobwireError {
  if (error instanceof JobwireError) return error;
  const message = `Failed on ${store.description}: ${messageOf(error).replace(/\.$/, '')}. ${nextStep}`;
  return new JobwireError('STORE_UNREACHABLE', message, { cause: error });
}
