import type { Report } from '../../../protocol/report.ts';
import type { HistoryEntry } from '../../../protocol/state.ts';
import { world } from '../world.ts';
import type { Checker, Fail } from './checker.ts';
import type { Stored } from './stored.ts';

/** An acknowledged report is in the journal, and then once in the history, where a result counts. */
export function nothingLost(
  fail: Fail,
  stored: Stored,
  isCollected: (jobId: string) => boolean,
): Checker {
  const isForeign = world.features.has('other broker');
  const journalled = new Set<string>();
  const kept = new Set<string>();
  const owed = new Map<string, { report: Report; inSpool: boolean }>();
  const latest = new Map<string, HistoryEntry>();
  const owe = (report: Report, inSpool: boolean): void => {
    if (!inSpool && !journalled.has(report.id))
      fail(`${report.event} ${report.id} was acknowledged and is not in the journal`);
    if (!kept.has(report.id) && owed.get(report.id)?.inSpool !== false)
      owed.set(report.id, { report, inSpool });
  };
  const keep = (entry: HistoryEntry, { id, event, attempt }: Report): void => {
    if (kept.has(id)) fail(`${event} ${id} was applied twice`);
    kept.add(id);
    owed.delete(id);
    const before = latest.get(entry.job_id);
    const decides = /completed|error/.test(event) && before?.attempt === attempt && !before.final;
    // For a job with a check or a worktree, a result is only a claim (V1).
    if (decides && !stored.jobs.get(entry.job_id)?.code && !(entry.final && entry.status === event))
      fail(`${event} ${id} left ${entry.job_id} ${entry.status}`);
  };
  return {
    journalled(entries) {
      for (const entry of entries) if (entry.type === 'report') journalled.add(entry.report.id);
    },
    // Another broker acknowledges what it may yet lose, so there only a result is promised.
    acknowledged: (report) => isForeign || owe(report, false),
    receipted: (report) => owe(report, false),
    emitted(report, via) {
      const isSafe = via === 'spool' && /completed|error/.test(report.event);
      if (isSafe || !isForeign) owe(report, via === 'spool');
    },
    committed({ history }) {
      for (const entry of history) {
        if (entry.report) keep(entry, entry.report);
        latest.set(entry.job_id, entry);
      }
    },
    awaited() {
      for (const { report, inSpool } of owed.values()) {
        if (world.deleted.has(report.job_id)) continue;
        // Nobody collects for a job that has ended and that no bridge has an order for.
        if (inSpool && latest.get(report.job_id)?.final && !isCollected(report.job_id)) continue;
        return `${report.event} ${report.id} is not in the history of ${report.job_id}`;
      }
      return undefined;
    },
  };
}
