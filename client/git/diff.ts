import { existsSync } from 'node:fs';
import { JobwireError } from '../../protocol/errors.ts';
import type { JobState } from '../../protocol/state.ts';
import { Git } from './git.ts';

/** A job's work as a patch, or with `stat` as a list of files. It is read from the repository, so only on its host. */
export async function diffOf(
  { job_id, work, landed }: JobState,
  options: { stat?: boolean } = {},
): Promise<Buffer> {
  if (!work)
    throw new JobwireError(
      'CONFLICT',
      `Job ${job_id} has no worktree, so its work is in its workdir. Use "git diff" there.`,
    );
  const { repository, base, commit, worktree } = work;
  if (!base || !commit) {
    const advice = worktree
      ? `So far it is in ${worktree}.`
      : `"jobwire explain ${job_id}" says how it stands.`;
    throw new JobwireError('CONFLICT', `No work of job ${job_id} has been saved yet. ${advice}`);
  }
  if (!existsSync(repository))
    throw new JobwireError(
      'CONFLICT',
      `The repository ${repository} is not on this host. Run this where the job's bridge runs.`,
    );
  const range = landed?.commit ? [`${landed.commit}^`, landed.commit] : [base, commit];
  const form = options.stat ? ['--stat'] : ['--patch'];
  const { stdout } = await new Git(repository)
    .run(['diff-tree', '-r', '--find-renames', ...form, ...range])
    .catch((cause: Error) => {
      throw new JobwireError(
        'CONFLICT',
        `The work of job ${job_id} is no longer in ${repository} (${cause.message}). Its branch may have been deleted.`,
      );
    });
  return stdout;
}
