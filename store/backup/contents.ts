import { CREDENTIAL } from '../../protocol/credentials.ts';
import { JOB, type Store, type StoredRecord } from '../store.ts';
import type { Snapshot } from './bulk.ts';
import type { Item } from './format.ts';

const PAGE_ENTRIES = 200;

// All that an export knows of the registry's records: two more kinds, and three fields of a job.
const COUNTERS = 'counters';
const KEY = 'key';
type Job = { rank: number; keys: string[]; credentials: string[] };

async function lastSeqOf(snapshot: Snapshot): Promise<number> {
  for await (const [counters] of snapshot.records(COUNTERS)) {
    if (counters) return (counters.value as { historySeq: number }).historySeq;
  }
  return 0;
}

async function* historyOf(store: Store, lastSeq: number): AsyncGenerator<Item[]> {
  for (let after = 0; after < lastSeq; ) {
    const entries = await store.history(after, PAGE_ENTRIES);
    yield entries.filter(({ seq }) => seq <= lastSeq).map((entry) => ({ type: 'history', entry }));
    after = entries.at(-1)?.seq ?? lastSeq;
  }
}

/**
 * History, and on Redis blobs, are read from the running store, where `--keep` may
 * delete them. It deletes the job in the same step, so a job that is still there afterwards is
 * whole. One that is not is left out, and the records that went with it are added to `gone`.
 */
async function jobItems(
  store: Store,
  snapshot: Snapshot,
  page: StoredRecord<Job>[],
  gone: Set<string>,
): Promise<Item[]> {
  const ids = page.map(({ id }) => id);
  const blobs = await snapshot.blobs(ids);
  const stillThere = await store.get<Job>(JOB, ids);
  const whole = new Set<string>();
  const items = page.map((record, at): Item => {
    const { id, value: job } = record;
    if (stillThere[at]?.rank === job.rank) {
      whole.add(id);
      return { type: 'record', ...record };
    }
    for (const key of job.keys) gone.add(`${KEY} ${key}`);
    for (const credential of job.credentials) gone.add(`${CREDENTIAL} ${credential}`);
    return { type: 'purged', jobId: id };
  });
  const theirs = blobs.filter(({ jobId }) => whole.has(jobId));
  return [...items, ...theirs.map((blob): Item => ({ type: 'blob', ...blob }))];
}

/** Everything in the store at the snapshot's moment, a page at a time. */
export async function* contentsOf(store: Store, snapshot: Snapshot): AsyncGenerator<Item[]> {
  yield* historyOf(store, await lastSeqOf(snapshot));
  const gone = new Set<string>();
  for await (const page of snapshot.records(JOB)) {
    yield await jobItems(store, snapshot, page as StoredRecord<Job>[], gone);
  }
  for (const kind of (await snapshot.kinds()).filter((other) => other !== JOB)) {
    for await (const page of snapshot.records(kind)) {
      const kept = page.filter(({ id }) => !gone.has(`${kind} ${id}`));
      yield kept.map((record) => ({ type: 'record', ...record }));
    }
  }
  for await (const entries of snapshot.journal()) {
    yield entries.map((entry) => ({ type: 'journal', entry }));
  }
  await snapshot.verify();
}
