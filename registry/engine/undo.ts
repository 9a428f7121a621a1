/** Remembers how to take back each change in memory, for as long as the work that made it may fail. */
export class Undo {
  private readonly steps: (() => void)[] = [];
  private depth = 0;

  add(step: () => void): void {
    if (this.depth > 0) this.steps.push(step);
  }

  push<Item>(list: Item[], item: Item): void {
    list.push(item);
    this.add(() => list.pop());
  }

  /** Undefined deletes the key. */
  set<Value>(map: Map<string, Value>, key: string, value: Value | undefined): void {
    const write = (next: Value | undefined): unknown =>
      next === undefined ? map.delete(key) : map.set(key, next);
    const before = map.get(key);
    write(value);
    this.add(() => write(before));
  }

  /** If the work throws, none of its changes stay. */
  allOrNothing(work: () => void): void {
    const mark = this.steps.length;
    this.depth++;
    try {
      work();
    } catch (error) {
      for (const step of this.steps.splice(mark).reverse()) step();
      throw error;
    } finally {
      if (--this.depth === 0) this.steps.length = 0;
    }
  }
}
