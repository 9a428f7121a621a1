import { existsSync } from 'node:fs';
import Database from 'libsql';
import { errnoOf } from '../protocol/errors.ts';
import type { JournalEntry } from '../protocol/journal.ts';
import { type Bulk, PAGE_RECORDS, type Snapshot } from './bulk.ts';
import { IMPORT_MARK } from './import-mark.ts';
import type { Blob, StoredRecord } from './store.ts';

/** The kind under which SQLite keeps what Redis keeps apart from the records. */
const OWN_KIND = 'store';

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

class SqliteBulk implements Bulk {
  readonly #path: string;
  readonly #db: Database.Database;
  readonly #statements = new Map<string, Database.Statement>();

  constructor(path: string) {
    this.#path = path;
    this.#db = new Database(path);
    this.#db.exec('PRAGMA busy_timeout = 5000; PRAGMA synchronous = FULL');
  }

  async isInUse(): Promise<boolean> {
    const path = `${this.#path}.lock`;
    if (!existsSync(path)) return false;
    const lock = new Database(path);
    try {
      lock.exec('PRAGMA busy_timeout = 0; PRAGMA schema_version');
      return false;
    } catch (error) {
      if (errnoOf(error) === 'SQLITE_BUSY') return true;
      throw error;
    } finally {
      lock.close();
    }
  }

  async isEmpty(): Promise<boolean> {
    const sql = 'SELECT 1 FROM records WHERE kind <> ? UNION ALL SELECT 1 FROM journal LIMIT 1';
    return this.#rows(sql, OWN_KIND).length === 0;
  }

  /** A read transaction, which holds up no writer. */
  async snapshot(): Promise<Snapshot> {
    const wasInUse = await this.isInUse();
    this.#db.exec('BEGIN');
    const sql = 'SELECT DISTINCT kind FROM records WHERE kind <> ?';
    const kinds = this.#rows<{ kind: string }>(sql, OWN_KIND).map((row) => row.kind);
    const [identity] = this.#rows<{ json: string }>(
      `SELECT json FROM records WHERE kind = ? AND id = 'identity'`,
      OWN_KIND,
    );
    return {
      running: wasInUse || (await this.isInUse()),
      identity: identity ? JSON.parse(identity.json) : null,
      kinds: async () => kinds,
      records: (kind) => this.#records(kind),
      blobs: async (jobIds) => this.#blobs(jobIds),
      journal: () => this.#journal(),
      verify: async () => undefined,
      close: async () => {
        if (this.#db.inTransaction) this.#db.exec('ROLLBACK');
      },
    };
  }

  async clear(): Promise<void> {
    const tables = this.#rows<{ name: string }>(
      `SELECT name FROM sqlite_master WHERE type = 'table'
        AND name NOT IN ('writer', 'records') AND name NOT LIKE 'sqlite%'`,
    );
    for (const { name } of tables) this.#db.exec(`DELETE FROM "${name}"`);
    this.#db.prepare('DELETE FROM records WHERE kind <> ?').run([IMPORT_MARK.kind]);
  }

  /** A full disk fails the commit itself. */
  async checkRoom(): Promise<void> {}

  async setIdentity(identity: string): Promise<void> {
    this.#db
      .prepare(`REPLACE INTO records (kind, id, live, json) VALUES (?, 'identity', 0, ?)`)
      .run([OWN_KIND, JSON.stringify(identity)]);
  }

  async close(): Promise<void> {
    this.#db.close();
  }

  async *#records(kind: string): AsyncGenerator<StoredRecord[]> {
    const sql = `SELECT id, live, rank, tag, ended_at, json FROM records
      WHERE kind = ? AND id > ? ORDER BY id LIMIT ${PAGE_RECORDS}`;
    for (let after: string | undefined = ''; after !== undefined; ) {
      const rows: RecordRow[] = this.#rows<RecordRow>(sql, kind, after);
      if (rows.length > 0) yield rows.map((row) => recordOf(kind, row));
      after = rows.at(-1)?.id;
    }
  }

  #blobs(jobIds: readonly string[]): Blob[] {
    return this.#rows<{ job_id: string; name: string; json: string }>(
      'SELECT job_id, name, json FROM blobs WHERE job_id IN (SELECT value FROM json_each(?))',
      JSON.stringify(jobIds),
    ).map(({ job_id, name, json }) => ({ jobId: job_id, name, text: JSON.parse(json) }));
  }

  /** A commit deletes what it has applied, so all that is left is still to be. */
  async *#journal(): AsyncGenerator<JournalEntry[]> {
    const sql = 'SELECT position, json FROM journal WHERE position > ? ORDER BY position LIMIT 16';
    for (let after: number | undefined = 0; after !== undefined; ) {
      const rows: { position: number; json: string }[] = this.#rows(sql, after);
      for (const row of rows) yield JSON.parse(row.json);
      after = rows.at(-1)?.position;
    }
  }

  #rows<Row>(sql: string, ...parameters: (string | number)[]): Row[] {
    const statement = this.#statements.get(sql) ?? this.#db.prepare(sql);
    this.#statements.set(sql, statement);
    return statement.all(parameters) as Row[];
  }
}

/** Open the `Store` first: it opens and closes the file, which drops this process's locks on it. */
export function openSqliteBulk(path: string): Bulk {
  return new SqliteBulk(path);
}
