import type { Commit, Store, StoredRecord } from '../../store/store.ts';
import type { Undo } from './undo.ts';

/** The live records of one kind, which remembers what has changed since the last commit. */
export class Table<Value> {
  private readonly values = new Map<string, Value>();
  private readonly dirty = new Map<string, true>();
  private readonly retired: StoredRecord[] = [];
  /** Rises with each change. */
  version = 0;

  constructor(
    private readonly kind: string,
    private readonly idOf: (value: Value) => string,
    private readonly undo: Undo,
  ) {}

  async load(store: Store): Promise<void> {
    const isSound = (value: Value, id: string): boolean => this.idOf(value) === id;
    for (const value of await store.live(this.kind, isSound)) {
      this.values.set(this.idOf(value), value);
    }
  }

  get(id: string): Value | undefined {
    return this.values.get(id);
  }

  all(): Value[] {
    return [...this.values.values()];
  }

  put(value: Value): void {
    this.write(this.idOf(value), value);
  }

  /** A change that is not worth a write: a restart may forget it. */
  touch(value: Value): void {
    this.values.set(this.idOf(value), value);
  }

  delete(id: string): void {
    if (this.values.has(id)) this.write(id, undefined);
  }

  /** Leaves memory, and stays in the store until `--keep` is over. */
  retire(value: Value, endedAtMs: number): void {
    const id = this.idOf(value);
    this.undo.set(this.values, id, undefined);
    this.undo.set(this.dirty, id, undefined);
    this.undo.push(this.retired, { kind: this.kind, id, value, live: false, endedAtMs });
  }

  get size(): number {
    return this.values.size;
  }

  drain(): Pick<Commit, 'records' | 'deletions'> {
    const kind = this.kind;
    const records = this.retired.splice(0);
    const deletions: { kind: string; id: string }[] = [];
    for (const id of this.dirty.keys()) {
      const value = this.values.get(id);
      if (value === undefined) deletions.push({ kind, id });
      else records.push({ kind, id, value, live: true });
    }
    this.dirty.clear();
    return { records, deletions };
  }

  private write(id: string, value: Value | undefined): void {
    this.undo.set(this.values, id, value);
    this.undo.set(this.dirty, id, true);
    this.version++;
  }
}
