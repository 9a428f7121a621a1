import type { HistoryEntry } from '../../protocol/state.ts';
import type { Commit } from '../../store/store.ts';
import type { Context } from './context.ts';
import type { JobChange } from './job-table.ts';
import type { Effects } from './records.ts';
import { type Publication, retainedChanges } from './retained.ts';

/** What one pass of the registry has to commit, and then to publish. */
export interface Output {
  readonly commit: Omit<Commit, 'epoch' | 'cursor' | 'admits'>;
  readonly changes: readonly JobChange[];
  readonly retained: readonly Publication[];
  readonly effects: Effects | undefined;
  readonly replies: readonly Publication[];
}

/**
 * Puts each job's plain reports next to each other, which lets the store keep them in one row.
 * Any other entry may be the cause or effect of another job's, so it keeps its place.
 */
export function groupByJob(entries: readonly HistoryEntry[]): HistoryEntry[] {
  const groups: HistoryEntry[][] = [];
  const latest = new Map<string, HistoryEntry[]>();
  for (const entry of entries) {
    const group = latest.get(entry.job_id);
    if (entry.kind === 'report' && entry.status === group?.at(-1)?.status && !entry.final) {
      group.push(entry);
    } else {
      const begun = [entry];
      groups.push(begun);
      latest.set(entry.job_id, begun);
    }
  }
  return groups.flat();
}

/** Takes all that has changed out of the context. */
export function drain(context: Context): Output {
  const { batch, counters } = context;
  const jobs = context.jobs.drain();
  const retained: Publication[] = [];
  for (const change of jobs.changes) {
    const { set, cleared } = retainedChanges(change, context.settings.topics);
    retained.push(...set);
    batch.messages.push(...cleared);
  }
  for (const { id, value } of jobs.records)
    if (value.phase === 'final') context.fingerprints.drop(id);
  const messages = batch.messages.splice(0);
  const effects = messages.length > 0 ? { id: String(++counters.effects), messages } : undefined;
  if (effects) context.effects.put(effects);
  const tables = context.tables.map((table) => table.drain());
  const history = groupByJob(batch.history.splice(0));
  for (const entry of history) entry.seq = ++counters.historySeq;
  Object.assign(counters, context.now);
  batch.keys.clear();
  const commit = {
    purgedJobs: batch.purgedJobs.splice(0),
    deletions: [...batch.deletions.splice(0), ...tables.flatMap((table) => table.deletions)],
    records: [
      ...jobs.records,
      ...batch.records.splice(0),
      ...tables.flatMap((table) => table.records),
    ],
    history,
    blobs: batch.blobs.splice(0),
  };
  return { commit, changes: jobs.changes, retained, effects, replies: batch.replies.splice(0) };
}
