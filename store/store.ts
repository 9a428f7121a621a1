import { JobwireError } from '../protocol/errors.ts';
import type { JournalEntry } from '../protocol/journal.ts';
import type { HistoryEntry } from '../protocol/state.ts';

/** The kind of record that history and blobs belong to. */
export const JOB = 'job';
/** The record in which SQLite keeps the store's identity. */
export const IDENTITY: RecordKey = { kind: 'store', id: 'identity' };

/** How many records are read at a time. */
export const PAGE_RECORDS = 100;

/** A position in the journal. The empty string is its start. */
export type Cursor = string;

export interface JournalBatch {
  readonly cursor: Cursor;
  readonly entries: readonly JournalEntry[];
}

/** Whether the record with this id can be used. One that makes this throw cannot. */
export type IsSound<Value> = (value: Value, id: string) => boolean;

export interface RecordKey {
  readonly kind: string;
  readonly id: string;
}

export interface StoredRecord<Value = unknown> extends RecordKey {
  readonly value: Value;
  /** Live records are loaded at start. The others are read when asked for. */
  readonly live: boolean;
  /** Where `scan` finds it. Neither changes during the record's life. */
  readonly index?: { readonly rank: number; readonly tag: string | null };
  /** Where `endedBefore` finds it. */
  readonly endedAtMs?: number;
}

/** Text that belongs to a job and is too big for its record. Null text deletes it. */
export interface Blob {
  readonly jobId: string;
  readonly name: string;
  readonly text: string | null;
}

/** Applied whole or not at all, in the order of these fields. */
export interface Commit {
  readonly epoch: number;
  /** The journal up to here is done with, and is dropped. */
  readonly cursor: Cursor;
  /** It holds messages that were never journalled, so a full store refuses it like an append. */
  readonly admits?: boolean;
  /** Jobs whose history and blobs go. */
  readonly purgedJobs: readonly string[];
  readonly deletions: readonly (RecordKey & { readonly tag?: string | null })[];
  readonly records: readonly StoredRecord[];
  readonly history: readonly HistoryEntry[];
  readonly blobs: readonly Blob[];
}

export interface Store {
  /** Names the store in messages, without any password. */
  readonly description: string;
  /** What the user should know about its durability. */
  readonly warnings: readonly JobwireError[];

  /** Resolves once the entries are stored (P1). Anyone may append. A later `read` finds them. */
  append(entries: readonly JournalEntry[]): Promise<void>;
  read(after: Cursor, maxBatches: number): Promise<JournalBatch[]>;
  /** A hint that there is something to read. It may be missed, so poll as well. */
  onAppend(listener: () => void): void;

  /** Becomes the writer under a new epoch, or gives undefined while another writer lives. */
  acquire(): Promise<{ epoch: number; cursor: Cursor } | undefined>;
  /** Shows that the writer lives. Call it every second. Like `commit`, it refuses an old epoch. */
  renew(epoch: number): Promise<void>;
  commit(commit: Commit): Promise<void>;
  /** Tells whether the last to `acquire` was this process, and if so renews its lease. */
  holdLease(): Promise<boolean>;
  /** `append` for what the writer hears as a subscriber. Refused once another has taken over. */
  appendAsWriter(entries: readonly JournalEntry[]): Promise<void>;
  /** A random name that the store keeps for life, and that only its users can know. */
  identity(): Promise<string>;

  /** These three throw `DamagedRecords` for records that are no JSON, or that `isSound` turns down. */
  live<Value>(kind: string, isSound?: IsSound<Value>): Promise<Value[]>;
  get<Value>(
    kind: string,
    ids: readonly string[],
    isSound?: IsSound<Value>,
  ): Promise<(Value | undefined)[]>;
  scan<Value>(
    kind: string,
    tag: string | null,
    after: number,
    limit: number,
    isSound?: IsSound<Value>,
  ): Promise<Value[]>;
  endedBefore(kind: string, wallMs: number, limit: number): Promise<string[]>;
  jobHistory(jobId: string, afterRevision: number, limit: number): Promise<HistoryEntry[]>;
  history(afterSeq: number, limit: number): Promise<HistoryEntry[]>;
  blob(jobId: string, name: string): Promise<string | undefined>;

  close(): Promise<void>;
}

export function staleEpoch(description: string): JobwireError {
  return new JobwireError('STORE_BUSY', `Another registry has taken over ${description}.`);
}
