/** Node's emitters search a list to remove a listener, and every wait and request adds one. */
export class Listeners {
  readonly #all = new Set<() => void>();

  /** Gives the undo. */
  add(listener: () => void): () => void {
    this.#all.add(listener);
    return () => this.#all.delete(listener);
  }

  tell(): void {
    for (const listener of [...this.#all]) listener();
  }
}
