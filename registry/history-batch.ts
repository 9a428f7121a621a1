import type { HistoryEntry } from '../protocol/state.ts';

/** The history of one commit, in an order that lets the store keep a job's entries in one row. */
export class HistoryBatch {
  readonly #runs: HistoryEntry[][] = [];
  readonly #latest = new Map<string, HistoryEntry[]>();

  /** A step that `moves` its job may be the cause or effect of another's, so it keeps its place. */
  add(entry: HistoryEntry, moves: boolean): void {
    const run = moves ? undefined : this.#latest.get(entry.job_id);
    if (run) {
      run.push(entry);
      return;
    }
    const begun = [entry];
    this.#runs.push(begun);
    this.#latest.set(entry.job_id, begun);
  }

  drain(counters: { historySeq: number }): HistoryEntry[] {
    const entries: HistoryEntry[] = [];
    for (const run of this.#runs.splice(0)) {
      for (const entry of run) {
        entry.seq = ++counters.historySeq;
        entries.push(entry);
      }
    }
    this.#latest.clear();
    return entries;
  }
}
