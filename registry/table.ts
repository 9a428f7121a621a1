import type { Commit, Store, StoredRecord } from '../store/store.ts';

export type Changes = Pick<Commit, 'records' | 'deletions'>;

/** The live records of one kind, which remembers what has changed since the last commit. */
export class Table<Value> {
  readonly #kind: string;
  readonly #idOf: (value: Value) => string;
  readonly #values = new Map<string, Value>();
  readonly #dirty = new Set<string>();
  #retired: StoredRecord[] = [];
  /** Rises with each change. */
  version = 0;

  constructor(kind: string, idOf: (value: Value) => string) {
    this.#kind = kind;
    this.#idOf = idOf;
  }

  async load(store: Store): Promise<void> {
    for (const value of await store.live<Value>(this.#kind)) {
      this.#values.set(this.#idOf(value), value);
    }
  }

  get(id: string): Value | undefined {
    return this.#values.get(id);
  }

  all(): Value[] {
    return [...this.#values.values()];
  }

  put(value: Value): void {
    const id = this.#idOf(value);
    this.#values.set(id, value);
    this.#dirty.add(id);
    this.version++;
  }

  /** A change that is not worth a write: a restart may forget it. */
  touch(value: Value): void {
    this.#values.set(this.#idOf(value), value);
  }

  delete(id: string): void {
    if (!this.#values.delete(id)) return;
    this.#dirty.add(id);
    this.version++;
  }

  /** Leaves memory, and stays in the store until `--keep` is over. */
  retire(value: Value, endedAtMs: number): void {
    const id = this.#idOf(value);
    this.#values.delete(id);
    this.#dirty.delete(id);
    this.#retired.push({ kind: this.#kind, id, value, live: false, endedAtMs });
  }

  get size(): number {
    return this.#values.size;
  }

  drain(): Changes {
    const kind = this.#kind;
    const records = this.#retired.splice(0);
    const deletions: { kind: string; id: string }[] = [];
    for (const id of this.#dirty) {
      const value = this.#values.get(id);
      if (value === undefined) deletions.push({ kind, id });
      else records.push({ kind, id, value, live: true });
    }
    this.#dirty.clear();
    return { records, deletions };
  }
}
