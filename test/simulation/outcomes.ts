import type { HistoryEntry, JobState } from '../../protocol/state.ts';
import type { Checker } from './checkers/checker.ts';
import { type Counted, OUTCOMES } from './tally.ts';
import { world } from './world.ts';

function outcomesOf(entry: HistoryEntry, before: HistoryEntry | undefined): (string | false)[] {
  const { kind, status, reason, final, note = '', attempt } = entry;
  return [
    kind === 'submitted' && 'job',
    final && !before?.final && (reason === 'resolved' ? reason : status),
    kind === 'verdict' &&
      status !== before?.status &&
      `verdict: ${status === 'lost' ? status : reason}`,
    kind === 'verdict' && status === before?.status && final && 'guess made final',
    attempt > (before?.attempt ?? 1) && 'retried',
    attempt < (before?.attempt ?? 1) && 'retry withdrawn',
    `report: ${entry.outcome}`,
    entry.report?.spool_age_ms !== undefined && 'report: from the spool',
    /the bridge restarted|was revoked/.test(note) && 'claim revoked',
    /by an earlier start/.test(note) && 'claim left to an earlier start',
  ];
}

/** Counts what came about. It judges nothing. */
export function countOutcomes(): Checker {
  const latest = new Map<string, HistoryEntry>();
  const keys = new Set<string>();
  const waited = new Set<string>();
  const noteWait = ({ job_id, reason, detail }: JobState): void => {
    const waits = reason === 'queued' || (reason === 'reserving' && detail !== null);
    if (!waits || waited.has(job_id + reason)) return;
    waited.add(job_id + reason);
    world.count(reason === 'queued' ? 'job queued' : 'job waited for paths');
  };
  return {
    committed({ history, states, records }) {
      for (const entry of history) {
        for (const outcome of outcomesOf(entry, latest.get(entry.job_id)))
          if (OUTCOMES.includes(outcome as never)) world.count(outcome as Counted);
        latest.set(entry.job_id, entry);
      }
      states.forEach(noteWait);
      for (const { kind, value } of records)
        if (kind === 'alert' && value.kind === 'displaced') world.count('reservation taken over');
    },
    passed: () => world.count('check passed'),
    landed: () => world.count('work landed'),
    deleted: () => world.count('job deleted'),
    typed: () => world.count('prompt typed'),
    answered: (key) => (keys.has(key) ? world.count('key used again') : keys.add(key)),
    waitBegan: ({ jobId }) =>
      world.count(`waiter came ${latest.get(jobId)?.final ? 'after' : 'before'} the outcome`),
  };
}
