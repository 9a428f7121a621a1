import type { JournalEntry } from '../../../protocol/journal.ts';
import { type Commit, type Store, type StoredRecord, staleEpoch } from '../../../store/store.ts';

const DESCRIPTION = 'the simulated store';

type Row = Omit<StoredRecord, 'value'> & { readonly json: string };

/** One process's way to the database. */
export interface Channel {
  /** Carries out `work` at the database, and brings back its result. */
  call<Result>(name: keyof Store, work: () => Result): Promise<Result>;
  /** Runs `work` in the process. */
  notify(work: () => void): void;
}

export interface DatabaseOptions {
  /** Infinity is a file lock, as on SQLite. */
  readonly leaseMs: number;
  nowMs(): number;
  onAppend?(entries: readonly JournalEntry[]): void;
  onCommit?(commit: Commit, by: Channel): void;
}

/** What a store holds, in memory. It keeps JSON, so that no object is shared with a process. */
export class Database {
  holder: Channel | undefined;
  readonly #options: DatabaseOptions;
  readonly #listeners = new Map<Channel, (() => void)[]>();
  readonly #kinds = new Map<string, Map<string, Row>>();
  readonly #blobs = new Map<string, Map<string, string>>();
  #journal: { position: number; json: string }[] = [];
  #history: { seq: number; jobId: string; revision: number; json: string }[] = [];
  #position = 0;
  #cursor = '';
  #epoch = 0;
  #leaseEndsMs = 0;

  constructor(options: DatabaseOptions) {
    this.#options = options;
  }

  get isDrained(): boolean {
    return this.#journal.length === 0;
  }

  /** As when its process ends. */
  disconnect(channel: Channel): void {
    this.#listeners.delete(channel);
  }

  connect(channel: Channel): Store {
    const { call } = channel;
    this.#listeners.set(channel, []);
    return {
      description: DESCRIPTION,
      warnings: [],
      append: (entries) => call('append', () => this.#append(entries)),
      appendAsWriter: (entries) =>
        call('append', () => {
          if (this.holder !== channel) throw staleEpoch(DESCRIPTION);
          this.#append(entries);
        }),
      read: (after, limit) =>
        call('read', () =>
          this.#journal
            .filter(({ position }) => position > Number(after))
            .slice(0, limit)
            .map(({ position, json }) => ({ cursor: String(position), entries: JSON.parse(json) })),
        ),
      onAppend: (listener) => void this.#listeners.get(channel)?.push(listener),
      acquire: () => call('acquire', () => this.#acquire(channel)),
      renew: (epoch) =>
        call('renew', () => {
          this.#checkEpoch(epoch);
          this.#holdLease(channel);
        }),
      holdLease: () => call('holdLease', () => this.#holdLease(channel)),
      commit: (commit) => call('commit', () => this.#commit(commit, channel)),
      identity: () => call('identity', () => 'simulated'),
      close: async () => this.disconnect(channel),
      ...this.#queries(channel),
    };
  }

  #queries({ call }: Channel) {
    const rows = (kind: string): Row[] => [...this.#rowsOf(kind).values()];
    const parse = (found: { json: string }[], limit = Infinity) =>
      found.slice(0, limit).map(({ json }) => JSON.parse(json));
    const rankOf = (row: Row): number => row.index?.rank ?? -Infinity;
    const endOf = (row: Row): number => row.endedAtMs ?? Infinity;
    return {
      live: (kind) => call('live', () => parse(rows(kind).filter((row) => row.live))),
      get: (kind, ids) =>
        call('get', () =>
          ids.map((id) => this.#rowsOf(kind).get(id)).map((row) => row && JSON.parse(row.json)),
        ),
      scan: (kind, tag, after, limit) =>
        call('scan', () => {
          const tagged = rows(kind).filter((row) => tag === null || row.index?.tag === tag);
          const later = tagged.filter((row) => rankOf(row) > after);
          return parse(
            later.sort((a, b) => rankOf(a) - rankOf(b)),
            limit,
          );
        }),
      endedBefore: (kind, wallMs, limit) =>
        call('endedBefore', () =>
          rows(kind)
            .filter((row) => endOf(row) < wallMs)
            .sort((a, b) => endOf(a) - endOf(b))
            .slice(0, limit)
            .map((row) => row.id),
        ),
      jobHistory: (jobId, after, limit) =>
        call('jobHistory', () =>
          parse(
            this.#history.filter((row) => row.jobId === jobId && row.revision > after),
            limit,
          ),
        ),
      history: (after, limit) =>
        call('history', () =>
          parse(
            this.#history.filter((row) => row.seq > after),
            limit,
          ),
        ),
      blob: (jobId, name) => call('blob', () => this.#blobs.get(jobId)?.get(name)),
    } satisfies Partial<Store>;
  }

  #rowsOf(kind: string): Map<string, Row> {
    if (!this.#kinds.has(kind)) this.#kinds.set(kind, new Map());
    return this.#kinds.get(kind) as Map<string, Row>;
  }

  #append(entries: readonly JournalEntry[]): void {
    this.#journal.push({ position: ++this.#position, json: JSON.stringify(entries) });
    this.#options.onAppend?.(entries);
    for (const [channel, listeners] of this.#listeners) listeners.forEach(channel.notify);
  }

  #acquire(channel: Channel): { epoch: number; cursor: string } | undefined {
    const other = this.holder && this.holder !== channel && this.#listeners.has(this.holder);
    if (other && this.#options.nowMs() < this.#leaseEndsMs) return undefined;
    this.holder = channel;
    this.#holdLease(channel);
    return { epoch: ++this.#epoch, cursor: this.#cursor };
  }

  #holdLease(channel: Channel): boolean {
    if (this.holder === channel) this.#leaseEndsMs = this.#options.nowMs() + this.#options.leaseMs;
    return this.holder === channel;
  }

  #checkEpoch(epoch: number): void {
    if (epoch !== this.#epoch) throw staleEpoch(DESCRIPTION);
  }

  #commit(commit: Commit, by: Channel): void {
    this.#checkEpoch(commit.epoch);
    this.#cursor = commit.cursor;
    this.#journal = this.#journal.filter(({ position }) => position > Number(commit.cursor));
    for (const jobId of commit.purgedJobs) {
      this.#history = this.#history.filter((row) => row.jobId !== jobId);
      this.#blobs.delete(jobId);
    }
    for (const { kind, id } of commit.deletions) this.#rowsOf(kind).delete(id);
    for (const { kind, id, live, index, endedAtMs, value } of commit.records) {
      this.#rowsOf(kind).set(id, { kind, id, live, index, endedAtMs, json: JSON.stringify(value) });
    }
    for (const entry of commit.history) {
      const { seq, job_id: jobId, revision } = entry;
      this.#history.push({ seq, jobId, revision, json: JSON.stringify(entry) });
    }
    for (const { jobId, name, text } of commit.blobs) {
      const blobs = this.#blobs.get(jobId) ?? new Map();
      if (text === null) blobs.delete(name);
      else this.#blobs.set(jobId, blobs.set(name, text));
    }
    this.#options.onCommit?.(commit, by);
  }
}
