import type { HistoryEntry } from '../protocol/state.ts';

const MAX_RUN_ENTRIES = 64;
const FIRST_READ_RUNS = 8;

/** Entries of one job that follow each other. They share a row, which goes by the last of them. */
export type Run = HistoryEntry[];

export function runsOf(history: readonly HistoryEntry[]): { run: Run; last: HistoryEntry }[] {
  const runs: { run: Run; last: HistoryEntry }[] = [];
  for (const entry of history) {
    const open = runs.at(-1);
    if (open?.last.job_id === entry.job_id && open.run.length < MAX_RUN_ENTRIES) {
      open.run.push(entry);
      open.last = entry;
    } else {
      runs.push({ run: [entry], last: entry });
    }
  }
  return runs;
}

/** `limit` entries above `after`, from as few runs as their lengths so far suggest. */
export async function readEntries(
  { by, after, limit }: { by: 'seq' | 'revision'; after: number; limit: number },
  readRuns: (after: number, count: number) => Promise<Run[]>,
): Promise<HistoryEntry[]> {
  const entries: HistoryEntry[] = [];
  for (let count = Math.min(limit, FIRST_READ_RUNS); count > 0; ) {
    const from = entries.at(-1)?.[by] ?? after;
    const runs = await readRuns(from, count);
    const found = runs.flat().filter((entry) => entry[by] > from);
    entries.push(...found);
    if (runs.length < count) break;
    count = Math.ceil(((limit - entries.length) * runs.length) / found.length);
  }
  return entries.slice(0, limit);
}
