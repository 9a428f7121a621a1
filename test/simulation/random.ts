/** The only source of chance in a run: a counter, scrambled by MurmurHash3's finalizer. */
export class Random {
  #counter: number;
  readonly #key: number;

  constructor(seed: number) {
    this.#key = scramble(seed);
    this.#counter = scramble(this.#key + 1);
  }

  /** From 0 up to 1. */
  next(): number {
    this.#counter = (this.#counter + 0x9e3779b9) | 0;
    return (scramble(scramble(this.#counter) ^ this.#key) >>> 0) / 2 ** 32;
  }

  chance(probability: number): boolean {
    return this.next() < probability;
  }

  /** Both ends included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.between(0, items.length - 1)];
  }
}

function scramble(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}
