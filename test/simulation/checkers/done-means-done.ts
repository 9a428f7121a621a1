import { world } from '../world.ts';
import type { Checker, Fail } from './checker.ts';
import type { Stored } from './stored.ts';

/** V1, M1: a job is completed only after its check has passed, and with its work on the branch. */
export function doneMeansDone(fail: Fail, stored: Stored): Checker {
  const passedAtMs = new Map<string, number>();
  const workedAtMs = new Map<string, number>();
  return {
    passed: (subject) => passedAtMs.set(subject, world.nowMs),
    committed({ states }) {
      for (const { job_id, status, work, landed } of states) {
        const { options, phase, work: how } = stored.jobs.get(job_id);
        if (!['saving', 'checking', 'final'].includes(phase)) workedAtMs.set(job_id, world.nowMs);
        if (status !== 'completed' || how.kind === 'loop') continue;
        const { repository } = world;
        const branch = repository.between(undefined, repository.tip);
        const at = branch.findIndex((one) => one.commit === landed?.commit);
        if (options.land && (branch[at]?.jobId !== job_id || branch[at]?.work !== work?.commit))
          fail(`${job_id} is completed, and its work is not on the branch`);
        if (!options.check) continue;
        const isChecked = options.worktree
          ? passedAtMs.has(work?.commit)
          : passedAtMs.get(options.check.command) >= (workedAtMs.get(job_id) ?? 0);
        if (!isChecked) fail(`${job_id} is completed, and its check has not passed`);
        if (options.land && !branch.slice(0, at + 1).some(({ commit }) => passedAtMs.has(commit)))
          fail(`${job_id} has landed, and no check has passed on the branch with it`);
      }
    },
  };
}
