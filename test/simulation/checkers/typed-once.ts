import { world } from '../world.ts';
import type { Checker, Fail } from './checker.ts';

/** A prompt reaches a pane at most once per attempt, and never if the verdict says it did not. */
export function typedOnce(fail: Fail): Checker {
  const typed = new Set<string>();
  const untyped = new Set<string>();
  const jobOfTask = new Map<string, string>();
  const own = (task: string, jobId: string): void => {
    // `--keep` deletes old keys too.
    if (world.features.has('keep') || !task.startsWith('task')) return;
    if ((jobOfTask.get(task) ?? jobId) !== jobId) fail(`one key made two jobs of ${task}`);
    jobOfTask.set(task, jobId);
  };
  const compare = (attempt: string): void => {
    if (typed.has(attempt) && untyped.has(attempt))
      fail(`${attempt} was typed, and its verdict says that nothing was`);
  };
  return {
    answered: (key, state) => own(key.split(' ')[0], state.job_id),
    typed({ task, jobId, attempt: number }) {
      const attempt = `attempt ${number} of ${jobId}`;
      own(task, jobId.replace(/\.w1$/, ''));
      if (typed.has(attempt)) fail(`${attempt} was typed twice`);
      typed.add(attempt);
      compare(attempt);
    },
    committed({ history }) {
      for (const { job_id, attempt, reason } of history) {
        if (reason !== 'not_ready' && reason !== 'not_found') continue;
        untyped.add(`attempt ${attempt} of ${job_id}`);
        compare(`attempt ${attempt} of ${job_id}`);
      }
    },
  };
}
