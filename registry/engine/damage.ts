// A damaged record must neither stop the mesh nor pass unnoticed.
import { parseJson } from '../../protocol/basics.ts';
import { wordsOf } from '../../protocol/causes.ts';
import type { JournalEntry } from '../../protocol/journal.ts';
import type { HistoryEntry } from '../../protocol/state.ts';
import { DamagedRecords, type Row } from '../../store/damage.ts';
import { type Commit, JOB, type Store, type StoredRecord } from '../../store/store.ts';
import { standIn } from '../rules/damage.ts';
import type { Context } from './context.ts';
import { followDamage } from './follow-ups.ts';
import { KINDS } from './records.ts';
import type { WriterParts } from './writer.ts';

const HISTORY_PAGE = 1000;

async function lastEntryOf(store: Store, jobId: string): Promise<HistoryEntry | undefined> {
  for (let last: HistoryEntry | undefined; ; ) {
    const page = await store.jobHistory(jobId, last?.revision ?? 0, HISTORY_PAGE);
    last = page.at(-1) ?? last;
    if (page.length < HISTORY_PAGE) return last;
  }
}

/** The last writer may have had the record in memory, and have written it since. */
function isMended(store: Store, { kind, id, json }: Row): Promise<boolean> {
  const isNew = (value: unknown): boolean =>
    JSON.stringify(value) !== JSON.stringify(parseJson(json) ?? null);
  return store.get(kind, [id], isNew).then(
    () => true,
    (error: unknown) => (error instanceof DamagedRecords ? false : Promise.reject(error)),
  );
}

/** Keeps each record as it was found, under another kind, and puts something that works in its place. */
export async function setAside(
  { store, policy, time }: WriterParts,
  place: Pick<Commit, 'epoch' | 'cursor'>,
  found: readonly Row[],
): Promise<void> {
  const now = { meshMs: 0, wallMs: time.wallMs() };
  const records: StoredRecord[] = [];
  const deletions: Row[] = [];
  const rows: Row[] = [];
  for (const row of found) if (!(await isMended(store, row))) rows.push(row);
  for (const row of rows) {
    const { kind, id } = row;
    records.push({
      kind: KINDS.damaged,
      id: `${kind} ${id} ${now.wallMs}`,
      value: row,
      live: false,
    });
    if (kind === JOB) {
      const about = { id, rank: Number(row.rank) || 0, store: store.description };
      const { job } = standIn(about, await lastEntryOf(store, id), policy.defaults, now);
      records.push({ kind, id, value: job, live: true, endedAtMs: now.wallMs });
    } else if (kind === KINDS.counters) {
      // No counter has come near the time in microseconds, so no number is used twice.
      const next = Math.floor(now.wallMs) * 1000;
      const value = { ...now, historySeq: next, rank: next, effects: next };
      records.push({ kind, id, value, live: true });
    } else deletions.push(row);
  }
  // First, so that a crash in between leaves a second alert, and not none.
  await store.append(rows.map(({ kind, id }) => ({ type: 'damaged', kind, id })));
  await store.commit({ ...place, records, deletions, purgedJobs: [], history: [], blobs: [] });
}

export function tellOfDamage(
  context: Context,
  { kind, id }: JournalEntry & { type: 'damaged' },
): void {
  const job = kind === JOB ? context.jobs.get(id) : undefined;
  const why = { kind: 'damaged', store: context.storeName, what: kind, id } as const;
  context.settings.log.error({ cause: wordsOf(why) }, 'the store is damaged');
  context.batch.alert('damaged', why, context.now, job);
  if (job) followDamage(context, job);
}
