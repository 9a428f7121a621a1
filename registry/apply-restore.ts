import type { Ledger } from './ledger.ts';
import type { Now } from './rules/job.ts';
import { leapOf, restore } from './rules/restore.ts';

/** The store has gone back to a backup, and the panes and clients have not. */
export function applyRestore(ledger: Ledger, exportedAtMs: number, now: Now): void {
  ledger.counters.historySeq += leapOf(exportedAtMs, now);
  ledger.counters.rank += leapOf(exportedAtMs, now);
  // The last of each queue first, or each would be given the pane as the one before it left.
  for (const { state } of ledger.jobs.live().sort((a, b) => b.turn - a.turn)) {
    const job = ledger.jobs.get(state.job_id);
    if (job) ledger.take(restore(job, exportedAtMs, now), now);
  }
  const at = new Date(exportedAtMs).toISOString();
  ledger.alert('restored', `The mesh was restored from a backup of ${at}.`, now);
}
