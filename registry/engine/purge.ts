import { JOB, type Store } from '../../store/store.ts';
import type { Job } from '../rules/job.ts';
import { legIdsOf } from '../rules/loop.ts';
import type { Context } from './context.ts';
import { finalAtMs, type JobTable } from './job-table.ts';
import { KINDS } from './records.ts';
import { letGo } from './sweep.ts';

const PURGE_BATCH = 1000;
/** J13: a client that gets no answer sends its command again, and that must still find the key. */
const LEAST_KEY_MS = 60_000;

/**
 * The legs of unfinished loops, the jobs whose answers or prompts an unfinished job has yet to be
 * handed, and those that a worker is still at: only its result for that job frees it.
 */
function neededJobs({ jobs, members }: Context): Set<string | null> {
  const unfinished = jobs.live().filter((job) => job.phase !== 'final');
  return new Set([
    ...unfinished.flatMap(({ id, options, awaiting, inputs, origin }) => [
      ...legIdsOf(id, options),
      ...awaiting,
      ...inputs.map(({ jobId }) => jobId),
      origin.promptOf,
    ]),
    ...members.all().flatMap(({ worker }) => worker?.job?.id ?? []),
  ]);
}

/**
 * Each of these jobs with all that is deleted together with it. A loop has no answer but that of a
 * leg, and the id of a deleted loop is of no use while one of its legs remains.
 */
async function borrowFamilies(jobs: JobTable, store: Store, ids: string[]): Promise<Job[][]> {
  const legIds = ({ id, options }: Job): string[] => legIdsOf(id, options);
  await jobs.borrow(store, ids);
  const parentIds = jobs.getAll(ids).flatMap(({ origin }) => origin.parent ?? []);
  await jobs.borrow(store, parentIds);
  const headOf = (job: Job): Job => {
    const loop = jobs.get(job.origin.parent ?? '');
    return loop && legIds(loop).includes(job.id) ? loop : job;
  };
  const heads = [...new Set(jobs.getAll(ids).map(headOf))];
  await jobs.borrow(store, heads.flatMap(legIds));
  return heads.map((head) => [
    head,
    ...jobs.getAll(legIds(head)).filter((leg) => headOf(leg) === head),
  ]);
}

async function purgeJobs(context: Context, store: Store, beforeMs: number): Promise<number> {
  const { jobs, batch } = context;
  const needed = neededJobs(context);
  const ids = await store.endedBefore(JOB, beforeMs, PURGE_BATCH + 2 * needed.size);
  const families = await borrowFamilies(jobs, store, ids);
  const stays = (job: Job): boolean =>
    needed.has(job.id) ||
    // W3: without its record nobody could clean the worktree away.
    !!job.code?.worktree ||
    jobs.isChanged(job.id) ||
    (finalAtMs(job) ?? Infinity) > beforeMs;
  const old = families.filter((family) => !family.some(stays)).flat();
  for (const job of old) {
    jobs.forget(letGo(context, job));
    batch.purgedJobs.push(job.id);
    batch.deletions.push({ kind: JOB, id: job.id, tag: job.options.group ?? null });
    batch.deletions.push(...job.keys.map((id) => ({ kind: KINDS.key, id })));
  }
  return old.length;
}

/** The only deletion there is, and only under `--keep`. Tells whether more is waiting. */
export async function purgeOldRecords(context: Context, store: Store): Promise<boolean> {
  const { keepMs } = context.settings.policy;
  if (keepMs === null) return false;
  let more = (await purgeJobs(context, store, context.now.wallMs - keepMs)) >= PURGE_BATCH;
  for (const kind of [KINDS.key, KINDS.signal, KINDS.alert]) {
    const ageMs = kind === KINDS.key ? Math.max(keepMs, LEAST_KEY_MS) : keepMs;
    const old = await store.endedBefore(kind, context.now.wallMs - ageMs, PURGE_BATCH);
    context.batch.deletions.push(...old.map((id) => ({ kind, id })));
    more ||= old.length === PURGE_BATCH;
  }
  return more;
}
