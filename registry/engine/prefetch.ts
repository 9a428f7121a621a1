import type { JournalEntry } from '../../protocol/journal.ts';
import type { Store } from '../../store/store.ts';
import { wasSkipped } from '../rules/attempts.ts';
import { type KeyRecord, keyIdOf } from '../rules/keys.ts';
import { legIdsOf } from '../rules/loop.ts';
import { jobsNamedBy } from './commands.ts';
import type { Context } from './context.ts';
import { KINDS } from './records.ts';

/** A retry needs the jobs that its job waits for or has ids for, and the same of each that it brings back (J17). */
async function borrowForRetry({ jobs }: Context, store: Store, ids: string[]): Promise<void> {
  const retried = new Set(jobs.getAll(ids));
  for (const job of retried) {
    await jobs.borrow(store, [
      ...job.awaiting,
      ...job.dependents,
      ...legIdsOf(job.id, job.options),
    ]);
    for (const next of jobs.getAll(job.dependents).filter(wasSkipped)) retried.add(next);
  }
}

/** Reads what these entries need and memory does not hold, so that applying them never waits. */
export async function prefetch(
  context: Context,
  store: Store,
  entries: readonly JournalEntry[],
): Promise<void> {
  const { jobs } = context;
  const commands = entries.flatMap((entry) => (entry.type === 'command' ? [entry.command] : []));
  const reports = entries.filter((entry) => entry.type === 'report');
  const [keys] = await Promise.all([
    store.get<KeyRecord>(KINDS.key, commands.map(keyIdOf)),
    jobs.borrow(store, [...reports.map((entry) => entry.jobId), ...commands.flatMap(jobsNamedBy)]),
  ]);
  for (const key of keys) if (key) context.batch.keys.set(key.id, key);
  const keyed = keys.flatMap((key) => key?.jobId ?? []);
  await jobs.borrow(store, keyed);
  const retried = commands.filter(({ name }) => name === 'retry').flatMap(jobsNamedBy);
  await borrowForRetry(context, store, retried);
  const marked = reports.filter(({ report }) => report.id != null || report.seq != null);
  for (const job of new Set(jobs.getAll(marked.map((entry) => entry.jobId))))
    await context.fingerprints.load(store, job);
}
