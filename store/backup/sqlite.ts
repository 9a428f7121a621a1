import { existsSync } from 'node:fs';
import type { JournalEntry } from '../../protocol/journal.ts';
import { IMPORT_MARK } from '../import-mark.ts';
import { SqliteFile, takeLock } from '../sqlite-file.ts';
import { type Blob, IDENTITY, PAGE_RECORDS, type StoredRecord } from '../store.ts';
import type { Bulk, Snapshot } from './bulk.ts';

interface RecordRow {
  id: string;
  live: number;
  rank: number | null;
  tag: string | null;
  ended_at: number | null;
  json: string;
}

function recordOf(kind: string, row: RecordRow): StoredRecord {
  const { id, rank, tag } = row;
  return {
    kind,
    id,
    live: row.live === 1,
    index: rank === null ? undefined : { rank, tag: tag === null ? null : JSON.parse(tag) },
    endedAtMs: row.ended_at ?? undefined,
    value: JSON.parse(row.json),
  };
}

/** Open the `Store` first: it opens and closes the file, which drops this process's locks on it. */
export class SqliteBulk implements Bulk {
  readonly adviceIfNotEmpty: string;
  private readonly db: SqliteFile;

  constructor(private readonly path: string) {
    this.adviceIfNotEmpty = `Move ${path}* aside, or choose another JOBWIRE_HOME.`;
    this.db = new SqliteFile(path);
  }

  async isInUse(): Promise<boolean> {
    const path = `${this.path}.lock`;
    if (!existsSync(path)) return false;
    const lock = takeLock(path, { shared: true });
    lock?.close();
    return !lock;
  }

  async isEmpty(): Promise<boolean> {
    const sql = 'SELECT 1 FROM records WHERE kind <> ? UNION ALL SELECT 1 FROM journal LIMIT 1';
    return this.db.rows(sql, IDENTITY.kind).length === 0;
  }

  /** A read transaction, which holds up no writer. */
  async snapshot(): Promise<Snapshot> {
    const wasInUse = await this.isInUse();
    this.db.exec('BEGIN');
    const sql = 'SELECT DISTINCT kind FROM records WHERE kind <> ?';
    const kinds = this.db.rows<{ kind: string }>(sql, IDENTITY.kind).map((row) => row.kind);
    const identity = this.db.record<string>(IDENTITY.kind, IDENTITY.id) ?? null;
    return {
      running: wasInUse || (await this.isInUse()),
      identity,
      kinds: async () => kinds,
      records: (kind) => this.records(kind),
      blobs: async (jobIds) => this.blobs(jobIds),
      journal: () => this.journal(),
      verify: async () => undefined,
      close: async () => this.db.rollBack(),
    };
  }

  async clear(): Promise<void> {
    const tables = this.db.rows<{ name: string }>(
      `SELECT name FROM sqlite_master WHERE type = 'table'
        AND name NOT IN ('writer', 'records') AND name NOT LIKE 'sqlite%'`,
    );
    for (const { name } of tables) this.db.exec(`DELETE FROM "${name}"`);
    this.db.run('DELETE FROM records WHERE kind <> ?', IMPORT_MARK.kind);
  }

  /** A full disk fails the commit itself. */
  async checkRoom(): Promise<void> {}

  async setIdentity(identity: string): Promise<void> {
    const sql = 'REPLACE INTO records (kind, id, live, json) VALUES (?, ?, 0, ?)';
    this.db.run(sql, IDENTITY.kind, IDENTITY.id, JSON.stringify(identity));
  }

  async close(): Promise<void> {
    this.db.close();
  }

  private async *records(kind: string): AsyncGenerator<StoredRecord[]> {
    const sql = `SELECT id, live, rank, tag, ended_at, json FROM records
      WHERE kind = ? AND id > ? ORDER BY id LIMIT ${PAGE_RECORDS}`;
    for (let after: string | undefined = ''; after !== undefined; ) {
      const rows: RecordRow[] = this.db.rows<RecordRow>(sql, kind, after);
      if (rows.length > 0) yield rows.map((row) => recordOf(kind, row));
      after = rows.at(-1)?.id;
    }
  }

  private blobs(jobIds: readonly string[]): Blob[] {
    return this.db
      .rows<{ job_id: string; name: string; json: string }>(
        'SELECT job_id, name, json FROM blobs WHERE job_id IN (SELECT value FROM json_each(?))',
        JSON.stringify(jobIds),
      )
      .map(({ job_id, name, json }) => ({ jobId: job_id, name, text: JSON.parse(json) }));
  }

  /** A commit deletes what it has applied, so all that is left is still to be. */
  private async *journal(): AsyncGenerator<JournalEntry[]> {
    const sql = 'SELECT position, json FROM journal WHERE position > ? ORDER BY position LIMIT 16';
    for (let after: number | undefined = 0; after !== undefined; ) {
      const rows: { position: number; json: string }[] = this.db.rows(sql, after);
      for (const row of rows) yield JSON.parse(row.json);
      after = rows.at(-1)?.position;
    }
  }
}
