import { retainedIdOf } from '../../protocol/retained.ts';
import { JOB, type Store } from '../../store/store.ts';
import { assignmentOf, type Job } from '../rules/job.ts';
import { leaveQueue } from '../rules/queue.ts';
import { expire } from '../rules/verdicts.ts';
import { admitJobs } from './capacity.ts';
import type { Context } from './context.ts';
import { paceGroups } from './groups.ts';
import { failedLately, forEachJob, guard } from './guard.ts';
import { finalAtMs } from './job-table.ts';
import { sweepMembers } from './members.ts';
import { dispatchPools } from './pools.ts';
import { KINDS } from './records.ts';
import { sweepReservations } from './reservations.ts';
import { take } from './take.ts';

/** Past this many, final jobs leave memory before their retention period is over. */
const MAX_FINAL_IN_MEMORY = 10_000;
const PURGE_BATCH = 1000;
/** J13: a client that gets no answer sends its command again, and that must still find the key. */
const LEAST_KEY_MS = 60_000;

export function sweepClocks(context: Context): void {
  forEachJob(context, 'clock', context.jobs.due(context.now.meshMs), context.now, (job) =>
    take(context, expire(job, context.screens.get(job.id), context.now)),
  );
}

/** A record that one sweep fails on must not stop the others. */
export function sweepSafely(context: Context, sweep: (context: Context) => void): void {
  if (!failedLately(context, `${sweep.name} undefined`))
    guard(context, { input: sweep.name }, context.now, () => sweep(context));
}

/** Lets the jobs through that no longer need to wait for paths or an agent. */
export function openGates(context: Context): void {
  for (const sweep of [sweepMembers, sweepReservations, paceGroups, dispatchPools, admitJobs])
    sweepSafely(context, sweep);
}

function letGo(context: Context, job: Job): Job {
  for (const credential of job.credentials) context.credentials.delete(credential);
  const owners = assignmentOf(job)?.owned ? [job] : [];
  forEachJob(context, 'clean-up', owners, context.now, () =>
    take(context, leaveQueue(job, context.now)),
  );
  return context.jobs.get(job.id) ?? job;
}

export function archiveOldJobs(context: Context): void {
  const { jobs } = context;
  for (let job = jobs.oldestFinal(); job; job = jobs.oldestFinal()) {
    const isOld = context.now.wallMs - (finalAtMs(job) ?? 0) >= context.settings.policy.retentionMs;
    // A job that ended in this very pass has yet to be published.
    if (jobs.isChanged(job.id) || (!isOld && jobs.finalCount <= MAX_FINAL_IN_MEMORY)) return;
    jobs.archive(letGo(context, job));
  }
}

/**
 * The jobs whose answers or prompts an unfinished job has yet to be handed, and those that a worker
 * is still at: only its result for that job frees it.
 */
function neededJobs({ jobs, members }: Context): Set<string | null> {
  const unfinished = jobs.live().filter((job) => job.phase !== 'final');
  return new Set([
    ...unfinished.flatMap(({ awaiting, inputs, origin }) => [
      ...awaiting,
      ...inputs.map(({ jobId }) => jobId),
      origin.promptOf,
    ]),
    ...members.all().flatMap(({ worker }) => worker?.job?.id ?? []),
  ]);
}

async function purgeJobs(context: Context, store: Store, beforeMs: number): Promise<number> {
  const { jobs, batch } = context;
  const needed = neededJobs(context);
  const ids = await store.endedBefore(JOB, beforeMs, PURGE_BATCH + 2 * needed.size);
  await jobs.borrow(store, ids);
  const loops = jobs.getAll(ids).flatMap(({ origin }) => origin.parent ?? []);
  await jobs.borrow(store, loops);
  const stays = (job: Job): boolean =>
    needed.has(job.id) ||
    // W3: without its record nobody could clean the worktree away.
    !!job.code?.worktree ||
    jobs.isChanged(job.id) ||
    (finalAtMs(job) ?? Infinity) > beforeMs;
  const old = jobs.getAll(ids).filter((job) => {
    // A loop has no answer of its own, but that of a leg.
    const loop = jobs.get(job.origin.parent ?? '');
    const isAnswer = loop?.work.kind === 'loop' && loop.work.answer?.jobId === job.id;
    return !stays(job) && !(isAnswer && stays(loop));
  });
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

export function sweepRetained({ retained, now }: Context): void {
  for (const { topic, expiresAtMs = Infinity } of retained.all())
    if (expiresAtMs < now.wallMs) retained.delete(retainedIdOf(topic));
}
