import type { Checker, Fail } from './checker.ts';
import type { Stored } from './stored.ts';

/** M5: an attempt lands at most once, and is never both landed and cancelled. */
export function landsOnce(fail: Fail, stored: Stored): Checker {
  const landed = new Set<string>();
  /** The attempt that wanted each of a job's commits landed. */
  const attemptOf = new Map<string, string>();
  const cancelled = new Set<string>();
  const compare = (attempt: string): void => {
    if (landed.has(attempt) && cancelled.has(attempt)) fail(`${attempt} is landed and cancelled`);
  };
  return {
    landed({ work }) {
      const attempt = attemptOf.get(work) ?? 'work that was not to land';
      if (landed.has(attempt) || !attemptOf.has(work)) fail(`${attempt} has landed once too often`);
      landed.add(attempt);
      compare(attempt);
    },
    committed({ states, history }) {
      for (const { job_id, attempt, work } of states) {
        if (stored.jobs.get(job_id).phase === 'landing')
          attemptOf.set(work.commit, `attempt ${attempt} of ${job_id}`);
      }
      for (const { job_id, attempt, status } of history) {
        if (status !== 'cancelled') continue;
        cancelled.add(`attempt ${attempt} of ${job_id}`);
        compare(`attempt ${attempt} of ${job_id}`);
      }
    },
  };
}
