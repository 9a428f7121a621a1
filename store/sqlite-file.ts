// Its API is that of `node:sqlite`, which Node 20 lacks. It must hold SQLite 3.51.3 or later:
// earlier ones can lose a commit that one process makes while another begins a checkpoint.
import {
  DatabaseSync,
  type DatabaseSyncInstance,
  type StatementSyncInstance,
} from '@photostructure/sqlite';

const SQLITE_BUSY = 5;

export type Parameter = string | number | null;

/** One connection to the store's file, which keeps its statements prepared. */
export class SqliteFile {
  private readonly db: DatabaseSyncInstance;
  private readonly statements = new Map<string, StatementSyncInstance>();

  constructor(path: string) {
    this.db = new DatabaseSync(path);
    // Without `fullfsync`, a sync on macOS leaves the data in the drive's cache.
    this.db.exec('PRAGMA busy_timeout = 5000; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON');
  }

  /** 0 for a file that holds no store yet. */
  get format(): number {
    return this.rows<{ user_version: number }>('PRAGMA user_version')[0]?.user_version ?? 0;
  }

  exec(sql: string): void {
    this.db.exec(sql);
  }

  run(sql: string, ...parameters: Parameter[]): void {
    this.statement(sql).run(...parameters);
  }

  rows<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    return this.statement(sql).all(...parameters) as Row[];
  }

  /** For a query of one column, `json`. */
  values<Value>(sql: string, ...parameters: Parameter[]): Value[] {
    return this.rows<{ json: string }>(sql, ...parameters).map((row) => JSON.parse(row.json));
  }

  record<Value>(kind: string, id: string): Value | undefined {
    return this.values<Value>('SELECT json FROM records WHERE kind = ? AND id = ?', kind, id)[0];
  }

  atomically(work: () => void): void {
    this.exec('BEGIN IMMEDIATE');
    try {
      work();
      this.exec('COMMIT');
    } finally {
      this.rollBack();
    }
  }

  /** A full disk rolls back by itself, and a second rollback would hide that cause. */
  rollBack(): void {
    if (this.db.isTransaction) this.exec('ROLLBACK');
  }

  close(): void {
    if (this.db.isOpen) this.db.close();
  }

  private statement(sql: string): StatementSyncInstance {
    const statement = this.statements.get(sql) ?? this.db.prepare(sql);
    this.statements.set(sql, statement);
    return statement;
  }
}

export function isBusy(error: unknown): boolean {
  // The higher bits only say in what way it is busy.
  return ((error as { errcode: number }).errcode & 0xff) === SQLITE_BUSY;
}

export interface Lock {
  close(): void;
}

/** A file lock, so the system frees it the moment its holder dies, however it dies. */
export function takeLock(
  path: string,
  { waitMs = 0, shared = false }: { waitMs?: number; shared?: boolean } = {},
): Lock | undefined {
  const lock = new DatabaseSync(path);
  try {
    lock.exec(`PRAGMA busy_timeout = ${waitMs}; PRAGMA journal_mode = OFF`);
    lock.exec(shared ? 'BEGIN; PRAGMA schema_version' : 'BEGIN EXCLUSIVE');
    return lock;
  } catch (error) {
    lock.close();
    if (isBusy(error)) return undefined;
    throw error;
  }
}
