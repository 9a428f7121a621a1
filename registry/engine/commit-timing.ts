import type { JournalEntry } from '../../protocol/journal.ts';
import { GAP_MS } from './mesh-clock.ts';

export const TICK_MS = 100;
/** A rest that ends late must not pass for a gap (J9). */
const QUIET_TICK_MS = GAP_MS / 2;
/** With this many entries at once, the registry is what others wait for. */
export const BUSY_ENTRIES = 16;
/** News waits longer when it is spread over more jobs, so that each write of a job still serves several reports. */
const GATHER_MS_PER_JOB = 0.5;
const [LEAST_GATHER_MS, MOST_GATHER_MS] = [70, 500];
/** The load is over when nothing has come for this long. */
const LULL_MS = 20;

/** It ends nothing and asks for nothing, so nobody is waiting for its commit. */
function isNews(entry: JournalEntry): boolean {
  if (entry.type === 'retained') return true;
  if (entry.type !== 'report' || entry.report.hook) return false;
  return entry.report.event === 'started' || entry.report.event === 'progress';
}

/**
 * J5, J13. A commit whose reply is lost is followed by the same entries from the journal.
 * What bridges say stays out too: some of it is retained, and our answer must not overtake it.
 */
function isRepeatable(entry: JournalEntry): boolean {
  return entry.type === 'command' || (entry.type === 'report' && entry.report.id != null);
}

/** When a writer commits, and how long it rests. */
export class CommitTiming {
  /** Until the next pass, unless a message comes first. */
  restMs = TICK_MS;
  private isBusy = false;
  private gatheredUntilMs: number | undefined;
  private gatherMs = LEAST_GATHER_MS;
  private heardAtMs = 0;
  private hasChanged = false;

  /** Whether these are better committed at once than journalled first. */
  takesAtOnce(entries: readonly JournalEntry[]): boolean {
    const isBusy = this.isBusy || entries.length >= BUSY_ENTRIES;
    return entries.length > 0 && entries.every(isRepeatable) && !(isBusy && entries.some(isNews));
  }

  /**
   * Whether the commit of these entries may wait for more. A job is written and published once
   * for each commit, however often it has changed.
   */
  gathers(entries: readonly JournalEntry[], nowMs: number): boolean {
    this.isBusy = entries.length >= BUSY_ENTRIES || this.gatheredUntilMs !== undefined;
    if (!this.isBusy || !entries.every(isNews)) return false;
    if (entries.length > 0) this.heardAtMs = nowMs;
    this.gatheredUntilMs ??= nowMs + this.gatherMs;
    this.restMs = Math.min(this.gatheredUntilMs, this.heardAtMs + LULL_MS) - nowMs;
    return this.restMs > 0;
  }

  committed(changedJobs: number): void {
    this.gatherMs = Math.min(
      MOST_GATHER_MS,
      Math.max(LEAST_GATHER_MS, GATHER_MS_PER_JOB * changedJobs),
    );
    this.gatheredUntilMs = undefined;
    this.hasChanged ||= changedJobs > 0;
  }

  /** After a whole pass. Waking up is most of what an idle registry costs. */
  rest(nextDueInMs: number): void {
    const quietMs = Math.min(QUIET_TICK_MS, Math.max(TICK_MS, nextDueInMs));
    this.restMs = this.hasChanged ? TICK_MS : quietMs;
    this.hasChanged = false;
  }
}
