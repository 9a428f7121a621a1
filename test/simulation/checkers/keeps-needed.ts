import type { Checker, Fail } from './checker.ts';
import type { Stored } from './stored.ts';

/** No record or worktree is deleted while a job that is not final needs it. */
export function keepsNeeded(fail: Fail, stored: Stored): Checker {
  return {
    deleted(jobId) {
      for (const { id, phase, awaiting, inputs, origin, work } of stored.jobs.values()) {
        const needs = [id, ...awaiting, ...inputs.map((one) => one.jobId), origin.promptOf];
        if (phase !== 'final' && [...needs, work.leg].includes(jobId))
          fail(`${jobId} was deleted, and ${id} needs it`);
      }
    },
    tidied(jobId) {
      const { phase = 'final' } = stored.jobs.get(jobId) ?? {};
      if (['handed', 'starting', 'typed', 'working', 'saving'].includes(phase))
        fail(`the worktree of ${jobId} was removed while the job was ${phase}`);
    },
  };
}
