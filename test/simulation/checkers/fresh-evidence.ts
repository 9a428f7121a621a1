import type { Report } from '../../../protocol/report.ts';
import type { HistoryEntry } from '../../../protocol/state.ts';
import { IDLE_MS } from '../agents.ts';
import { world } from '../world.ts';
import type { Checker, Fail } from './checker.ts';

/** J9 lets a registry count a pause of up to this long. */
const LONGEST_PAUSE_MS = 1000;

interface Sign {
  readonly what: string;
  readonly of: string;
  readonly atMs: number;
  /** The watched time when it happened. */
  readonly watchedMs: number;
  /** Only a bridge can see it. */
  readonly local: boolean;
}

/**
 * J6, J9: an idle verdict needs a whole window, during which a registry was at work, without a
 * sign of life. A sign may be missed only if it came after the last look: for a report the last
 * read of the journal, for a pane or spool the moment the bridge was asked.
 */
export function freshEvidence(fail: Fail): Checker {
  const signs: Sign[] = [];
  const reports = new Set<string>();
  const spooledAt = new Map<string, { sign: Sign; epochMs: number }>();
  const unknowable = new Set<Sign>();
  const askedAtMs = new Map<string, { revision: number; atMs: number }>();
  const readAtMs = new Map<unknown, number>();
  let awakeAtMs = 0;
  let watchedMs = 0;
  const note = (what: string, jobId: string, attempt: number, local: boolean): void =>
    void signs.push({ what, of: `${jobId} ${attempt}`, atMs: world.nowMs, watchedMs, local });
  const noteReport = ({ event, id, job_id, attempt }: Report, local: boolean): void =>
    note(`${local ? 'spooled' : 'journalled'} ${event} ${id}`, job_id, attempt, local);
  const judge = ({ job_id, attempt }: HistoryEntry, readMs: number): void => {
    const askedMs = askedAtMs.get(job_id)?.atMs ?? -Infinity;
    for (const sign of signs) {
      if (sign.of !== `${job_id} ${attempt}` || sign.atMs >= (sign.local ? askedMs : readMs))
        continue;
      const silenceMs = watchedMs - sign.watchedMs;
      if (silenceMs < IDLE_MS && !unknowable.has(sign))
        fail(`${job_id} idled out ${silenceMs} watched ms after ${sign.what} at ${sign.atMs} ms`);
    }
  };
  const writerAwake = (): void => {
    if (world.nowMs - awakeAtMs <= LONGEST_PAUSE_MS) watchedMs += world.nowMs - awakeAtMs;
    awakeAtMs = world.nowMs;
  };
  return {
    writerAwake,
    journalRead(writer) {
      writerAwake();
      readAtMs.set(writer, world.nowMs);
    },
    journalled(entries) {
      for (const { type, report } of entries) {
        if (type !== 'report' || reports.has(report.id)) continue;
        reports.add(report.id);
        if ((report.spool_age_ms ?? 0) < IDLE_MS) noteReport(report, false);
      }
    },
    spooled(report) {
      noteReport(report, true);
      spooledAt.set(report.id, { sign: signs.at(-1), epochMs: world.workHost.epochMs });
    },
    sent({ id, spool_age_ms: ageMs = 0 }, collector) {
      // A collector that began after the clock jumped has only the file's date to go by.
      const { sign, epochMs } = spooledAt.get(id) ?? {};
      if (ageMs >= IDLE_MS && collector.firstEpochMs > epochMs) unknowable.add(sign);
    },
    printed: ({ jobId, attempt }) => note('output', jobId, attempt, true),
    ordered({ job_id, revision, probe }) {
      if (revision <= (askedAtMs.get(job_id)?.revision ?? -1)) return;
      askedAtMs.set(job_id, { revision, atMs: probe ? world.nowMs : Infinity });
    },
    committed({ history }, writer) {
      for (const entry of history) {
        if (entry.kind === 'verdict' && entry.reason === 'idle' && !entry.final)
          judge(entry, readAtMs.get(writer));
      }
    },
  };
}
