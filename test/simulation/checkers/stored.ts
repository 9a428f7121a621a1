import type { Job } from '../../../registry/rules/job.ts';
import type { Checker } from './checker.ts';

/** The records as the store has them, for the checkers that come after this in the list. */
export class Stored {
  readonly #kinds = new Map<string, Map<string, any>>();

  readonly checker: Checker = {
    written: ({ records, deletions }) => {
      for (const { kind, id, value } of records) this.of(kind).set(id, value);
      for (const { kind, id } of deletions) this.of(kind).delete(id);
    },
  };

  of(kind: string): Map<string, any> {
    if (!this.#kinds.has(kind)) this.#kinds.set(kind, new Map());
    return this.#kinds.get(kind);
  }

  get jobs(): Map<string, Job> {
    return this.of('job');
  }
}
