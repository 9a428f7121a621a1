import { closeSync, openSync } from 'node:fs';
import { JobwireError, messageOf, orUndefined } from '../protocol/errors.ts';
import type { JournalEntry } from '../protocol/journal.ts';
import type { HistoryEntry } from '../protocol/state.ts';
import { withAdvice } from './advice.ts';
import { DamagedRecords, parseBatch, parseBlob, parseRows } from './damage.ts';
import { type Chunk, ChunkReader, chunksOf, readEntries } from './history-chunks.ts';
import { type Lock, type Parameter, SqliteFile, takeLock } from './sqlite-file.ts';
import {
  type Commit,
  type Cursor,
  IDENTITY,
  type IsSound,
  type JournalBatch,
  type Store,
  staleEpoch,
} from './store.ts';
import { upgradeSqlite } from './upgrades/sqlite.ts';
import { STEPS } from './upgrades/steps.ts';
import { formatAfter, needsUpgrade, type Step } from './upgrades/upgrade.ts';

// Every text is stored as JSON, which keeps NUL and unpaired surrogates intact.
const SCHEMA = `
  CREATE TABLE IF NOT EXISTS writer (only INTEGER PRIMARY KEY, epoch INTEGER, cursor TEXT);
  INSERT OR IGNORE INTO writer VALUES (1, 0, '');
  CREATE TABLE IF NOT EXISTS journal (position INTEGER PRIMARY KEY AUTOINCREMENT, json TEXT);
  CREATE TABLE IF NOT EXISTS records (
    kind TEXT, id TEXT, live INTEGER, rank INTEGER, tag TEXT, ended_at INTEGER, json TEXT,
    PRIMARY KEY (kind, id));
  CREATE INDEX IF NOT EXISTS records_live ON records (kind, live) WHERE live = 1;
  CREATE INDEX IF NOT EXISTS records_rank ON records (kind, rank) WHERE rank IS NOT NULL;
  CREATE INDEX IF NOT EXISTS records_tag ON records (kind, tag, rank) WHERE tag IS NOT NULL;
  CREATE INDEX IF NOT EXISTS records_ended ON records (kind, ended_at) WHERE ended_at IS NOT NULL;
  CREATE TABLE IF NOT EXISTS history (
    seq INTEGER PRIMARY KEY, job_id TEXT, revision INTEGER, json TEXT);
  CREATE INDEX IF NOT EXISTS history_job ON history (job_id, revision);
  CREATE TABLE IF NOT EXISTS blobs (job_id TEXT, name TEXT, json TEXT, PRIMARY KEY (job_id, name));`;

/** How long a process waits for another one to upgrade the file. */
const OPENING_WAIT_MS = 120_000;
/** So many small commits stay below the 1,000 pages at which SQLite checkpoints by itself. */
const COMMITS_PER_CHECKPOINT = 64;

class SqliteStore implements Store {
  readonly description: string;
  readonly warnings: readonly JobwireError[] = [];
  private readonly db: SqliteFile;
  private readonly listeners: (() => void)[] = [];
  private readonly chunkReader = new ChunkReader(this);
  private commits = 0;
  private lock: Lock | undefined;

  constructor(
    private readonly path: string,
    steps: readonly Step[],
  ) {
    this.description = `the SQLite store ${path}`;
    // It holds prompts, and SQLite gives its side files the mode of this one.
    closeSync(openSync(path, 'a', 0o600));
    this.db = new SqliteFile(path);
    const from = this.db.format;
    const upgrade = { description: this.description, from, steps };
    const isOld = needsUpgrade(upgrade);
    this.db.exec('PRAGMA journal_mode = WAL');
    const create = `${SCHEMA} PRAGMA user_version = ${formatAfter(steps)}`;
    if (from === 0) this.db.atomically(() => this.db.exec(create));
    else if (isOld) upgradeSqlite(this.db, upgrade);
  }

  async append(entries: readonly JournalEntry[]): Promise<void> {
    this.db.run('INSERT INTO journal (json) VALUES (?)', JSON.stringify(entries));
    for (const listener of this.listeners) listener();
  }

  async read(after: Cursor, maxBatches: number): Promise<JournalBatch[]> {
    const sql = 'SELECT position, json FROM journal WHERE position > ? ORDER BY position LIMIT ?';
    return this.db
      .rows<{ position: number; json: string }>(sql, Number(after), maxBatches)
      .map(({ position, json }) => ({
        cursor: String(position),
        entries: parseBatch(String(position), json),
      }));
  }

  onAppend(listener: () => void): void {
    this.listeners.push(listener);
  }

  async acquire(): Promise<{ epoch: number; cursor: Cursor } | undefined> {
    this.lock ??= takeLock(`${this.path}.lock`);
    if (!this.lock) return undefined;
    this.db.run('UPDATE writer SET epoch = epoch + 1');
    return this.db.rows<{ epoch: number; cursor: Cursor }>('SELECT epoch, cursor FROM writer')[0];
  }

  async renew(epoch: number): Promise<void> {
    this.checkEpoch(epoch);
  }

  async holdLease(): Promise<boolean> {
    return this.lock !== undefined;
  }

  async appendAsWriter(entries: readonly JournalEntry[]): Promise<void> {
    if (!this.lock) throw staleEpoch(this.description);
    await this.append(entries);
  }

  async identity(): Promise<string> {
    const sql = `INSERT OR IGNORE INTO records (kind, id, live, json)
      VALUES (?, ?, 0, json_quote(lower(hex(randomblob(12)))))`;
    this.db.run(sql, IDENTITY.kind, IDENTITY.id);
    return String(this.db.record(IDENTITY.kind, IDENTITY.id));
  }

  async commit(commit: Commit): Promise<void> {
    this.db.atomically(() => {
      this.checkEpoch(commit.epoch);
      this.db.run('UPDATE writer SET cursor = ?', commit.cursor);
      this.db.run('DELETE FROM journal WHERE position <= ?', Number(commit.cursor));
      this.remove(commit);
      this.write(commit);
    });
    // Left to itself SQLite does this inside a commit, and the slowest results take half as long again.
    if (commit.admits && ++this.commits % COMMITS_PER_CHECKPOINT === 0)
      setTimeout(() => orUndefined(() => this.db.exec('PRAGMA wal_checkpoint(PASSIVE)')));
  }

  async live<Value>(kind: string, isSound?: IsSound<Value>): Promise<Value[]> {
    return this.records(isSound, 'live = 1', kind);
  }

  async get<Value>(
    kind: string,
    ids: readonly string[],
    isSound?: IsSound<Value>,
  ): Promise<(Value | undefined)[]> {
    return ids.map((id) => this.records<Value>(isSound, 'id = ?', kind, id)[0]);
  }

  async scan<Value>(
    kind: string,
    tag: string | null,
    after: number,
    limit: number,
    isSound?: IsSound<Value>,
  ): Promise<Value[]> {
    const tags = tag === null ? [] : [JSON.stringify(tag)];
    const where = `${tag === null ? '' : 'tag = ? AND '}rank > ? ORDER BY rank LIMIT ?`;
    return this.records(isSound, where, kind, ...tags, after, limit);
  }

  async endedBefore(kind: string, wallMs: number, limit: number): Promise<string[]> {
    const sql = 'SELECT id FROM records WHERE kind = ? AND ended_at < ? ORDER BY ended_at LIMIT ?';
    return this.db.rows<{ id: string }>(sql, kind, wallMs, limit).map((row) => row.id);
  }

  async jobHistory(jobId: string, afterRevision: number, limit: number): Promise<HistoryEntry[]> {
    return readEntries({ by: 'revision', after: afterRevision, limit }, async (after, count) =>
      this.chunks('job_id = ? AND revision > ? ORDER BY revision LIMIT ?', jobId, after, count),
    );
  }

  async history(afterSeq: number, limit: number): Promise<HistoryEntry[]> {
    return readEntries({ by: 'seq', after: afterSeq, limit }, async (after, count) =>
      this.chunks('seq > ? ORDER BY seq LIMIT ?', after, count),
    );
  }

  async blob(jobId: string, name: string): Promise<string | undefined> {
    const sql = 'SELECT json FROM blobs WHERE job_id = ? AND name = ?';
    const [row] = this.db.rows<{ json: string }>(sql, jobId, name);
    return row && parseBlob(this.description, jobId, name, row.json);
  }

  async close(): Promise<void> {
    this.lock?.close();
    this.lock = undefined;
    this.db.close();
  }

  private records<Value>(
    isSound: IsSound<Value> | undefined,
    where: string,
    kind: string,
    ...parameters: Parameter[]
  ): Value[] {
    const sql = `SELECT kind, id, rank, json FROM records WHERE kind = ? AND ${where}`;
    const { values, damaged } = parseRows<Value>(this.db.rows(sql, kind, ...parameters), isSound);
    if (damaged.length > 0) throw new DamagedRecords(this.description, damaged, values);
    return values;
  }

  private chunks(where: string, ...parameters: Parameter[]): Chunk[] {
    const sql = `SELECT seq, job_id, json FROM history WHERE ${where}`;
    return this.db
      .rows<{ seq: number; job_id: string; json: string }>(sql, ...parameters)
      .map(({ seq, job_id, json }) => this.chunkReader.read(String(seq), json, job_id));
  }

  private remove(commit: Commit): void {
    for (const jobId of commit.purgedJobs) {
      this.db.run('DELETE FROM history WHERE job_id = ?', jobId);
      this.db.run('DELETE FROM blobs WHERE job_id = ?', jobId);
    }
    for (const { kind, id } of commit.deletions) {
      this.db.run('DELETE FROM records WHERE kind = ? AND id = ?', kind, id);
    }
  }

  private write(commit: Commit): void {
    for (const { kind, id, live, index, endedAtMs, value } of commit.records) {
      const place = [index?.rank ?? null, index?.tag ? JSON.stringify(index.tag) : null];
      const row = [kind, id, Number(live), ...place, endedAtMs ?? null, JSON.stringify(value)];
      const sql = `INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
        SET live = excluded.live, ended_at = excluded.ended_at, json = excluded.json`;
      this.db.run(sql, ...row);
    }
    for (const { chunk, last } of chunksOf(commit.history)) {
      const sql = 'INSERT INTO history VALUES (?, ?, ?, ?)';
      this.db.run(sql, last.seq, last.job_id, last.revision, JSON.stringify(chunk));
    }
    for (const { jobId, name, text } of commit.blobs) {
      if (text === null)
        this.db.run('DELETE FROM blobs WHERE job_id = ? AND name = ?', jobId, name);
      else this.db.run('REPLACE INTO blobs VALUES (?, ?, ?)', jobId, name, JSON.stringify(text));
    }
  }

  private checkEpoch(epoch: number): void {
    const current = this.db.rows<{ epoch: number }>('SELECT epoch FROM writer')[0]?.epoch;
    if (current !== epoch) throw staleEpoch(this.description);
  }
}

/** Upgrades a file of an older format. */
export function openSqliteStore(path: string, steps: readonly Step[] = STEPS): Store {
  let opening: Lock | undefined;
  try {
    // One at a time, or two that both had an old file open would keep each other from upgrading it.
    opening = takeLock(`${path}.opening`, { waitMs: OPENING_WAIT_MS });
    if (opening) return new SqliteStore(path, steps);
    const message = `Another jobwire is still upgrading ${path}. Run this again when it is done.`;
    throw new JobwireError('STORE_BUSY', message);
  } catch (cause) {
    const known = withAdvice(cause);
    if (known instanceof JobwireError) throw known;
    const nextStep = 'Check the file, or set JOBWIRE_HOME to another folder.';
    const problem = `Cannot open ${path}: ${messageOf(cause)}.`;
    throw new JobwireError('STORE_UNREACHABLE', problem, { cause, nextStep });
  } finally {
    opening?.close();
  }
}
