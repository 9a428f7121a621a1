import type { Store } from '../store/store.ts';
import { sweepMembers } from './apply-member.ts';
import { sweepReservations } from './apply-reservation.ts';
import { followUpAll } from './follow-ups.ts';
import { finalAtMs, JOB } from './job-table.ts';
import type { Ledger } from './ledger.ts';
import { dispatchPools } from './pools.ts';
import { KINDS } from './records.ts';
import { expire } from './rules/expiry.ts';
import type { Now } from './rules/job.ts';

/** Past this many, final jobs leave memory before their retention period is over. */
const MAX_FINAL_IN_MEMORY = 10_000;
const PURGE_BATCH = 1000;

export function sweepClocks(ledger: Ledger, now: Now): void {
  for (const { state } of ledger.jobs.due(now.meshMs)) {
    // An earlier verdict of this sweep may have moved the job up its queue.
    const job = ledger.jobs.get(state.job_id);
    if (job) ledger.take(expire(job, ledger.screens.get(state.job_id), now), now);
  }
}

/** Lets the jobs through that no longer need to wait for paths or an agent. */
export function openGates(ledger: Ledger, now: Now): void {
  followUpAll(ledger, now);
  sweepMembers(ledger, now);
  sweepReservations(ledger, now);
  followUpAll(ledger, now);
  dispatchPools(ledger, now);
  followUpAll(ledger, now);
}

export function archiveOldJobs(ledger: Ledger, now: Now): void {
  const { jobs, policy } = ledger;
  for (let job = jobs.oldestFinal(); job; job = jobs.oldestFinal()) {
    const old = now.wallMs - (finalAtMs(job) ?? 0) >= policy.retentionMs;
    // A job that ended in this very turn has yet to be published.
    if (jobs.isChanged(job.state.job_id)) return;
    if (!old && jobs.finalCount <= MAX_FINAL_IN_MEMORY) return;
    ledger.archive(job, now);
  }
}

/** The only deletion there is, and only under `--keep`. Tells whether more is waiting. */
export async function purgeOldJobs(ledger: Ledger, store: Store, now: Now): Promise<boolean> {
  const { keepMs } = ledger.policy;
  if (keepMs === null) return false;
  const ids = await store.endedBefore(JOB, now.wallMs - keepMs, PURGE_BATCH);
  await ledger.jobs.borrow(store, ids);
  for (const id of ids) {
    const job = ledger.jobs.get(id);
    if (job && !ledger.jobs.isChanged(id)) ledger.purge(job, now);
  }
  let more = ids.length === PURGE_BATCH;
  for (const kind of [KINDS.key, KINDS.signal, KINDS.alert]) {
    const old = await store.endedBefore(kind, now.wallMs - keepMs, PURGE_BATCH);
    for (const id of old) ledger.deleteRecord(kind, id);
    more ||= old.length === PURGE_BATCH;
  }
  return more;
}
