import Database from 'libsql';

export type Parameter = string | number | null;

/** Where SQLite keeps, among the records, what Redis keeps apart from them. */
export const IDENTITY = { kind: 'store', id: 'identity' } as const;

/** One connection to the store's file, which keeps its statements prepared. */
export class SqliteFile {
  readonly #db: Database.Database;
  readonly #statements = new Map<string, Database.Statement>();

  constructor(path: string) {
    this.#db = new Database(path);
    this.#db.exec('PRAGMA busy_timeout = 5000; PRAGMA synchronous = FULL');
  }

  exec(sql: string): void {
    this.#db.exec(sql);
  }

  run(sql: string, ...parameters: Parameter[]): Database.RunResult {
    return this.#statement(sql).run(parameters);
  }

  rows<Row>(sql: string, ...parameters: Parameter[]): Row[] {
    return this.#statement(sql).all(parameters) as Row[];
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
    if (this.#db.inTransaction) this.exec('ROLLBACK');
  }

  close(): void {
    this.#db.close();
  }

  #statement(sql: string): Database.Statement {
    const statement = this.#statements.get(sql) ?? this.#db.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }
}
