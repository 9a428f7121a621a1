import type { JobState } from '../../../protocol/state.ts';
import type { Checker, Fail, Waiter } from './checker.ts';

type Standing = Pick<JobState, 'job_id' | 'attempt' | 'status' | 'final' | 'revision'>;

/** An attempt has one final status: in the history, in the record, and for all who are told. */
export function oneFinalStatus(fail: Fail): Checker {
  const finals = new Map<string, Standing>();
  /** The latest attempt of each job that a command's answer has told of. */
  const attempts = new Map<string, number>();
  const cameLate = new Set<string>();
  const attemptAtStart = new Map<Waiter, number>();
  const see = (seen: Standing, where: string, mayDecide = false): void => {
    const attempt = `attempt ${seen.attempt} of ${seen.job_id}`;
    const first = finals.get(attempt);
    if (!first && seen.final && mayDecide) finals.set(attempt, seen);
    else if (!first && seen.final) fail(`${attempt} is ${seen.status} ${where}, and not stored so`);
    else if (first && (seen.final ? seen.status !== first.status : seen.revision > first.revision))
      fail(`${attempt} was finally ${first.status}, and is ${seen.status} ${where}`);
  };
  return {
    committed({ history, states }) {
      for (const entry of history) see(entry, 'in the history', true);
      for (const { job_id, outcome } of history) if (outcome === 'late') cameLate.add(job_id);
      for (const state of states) see(state, 'in its record');
    },
    published: (state) => see(state, 'for subscribers'),
    answered(key, state) {
      see(state, `in the answer to "${key}"`);
      attempts.set(state.job_id, Math.max(state.attempt, attempts.get(state.job_id) ?? 1));
    },
    waitBegan: (waiter) => attemptAtStart.set(waiter, attempts.get(waiter.jobId) ?? 1),
    waitEnded(waiter, state) {
      see(state, `for ${waiter.name}`);
      // A late result withdraws a retry, and then the earlier attempt's is the outcome.
      if (state.attempt < attemptAtStart.get(waiter) && !cameLate.has(state.job_id))
        fail(`${waiter.name} began after the retry, and got the outcome from before it`);
    },
  };
}
