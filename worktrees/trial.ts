import { rmdir } from 'node:fs/promises';
import { checkFitness, findCheckout } from '../client/git/fitness.ts';
import { Git } from '../client/git/git.ts';
import type { CodeOptions } from '../protocol/chores.ts';
import { checkIn } from './checks.ts';
import { type Ran, runCommand, type Shell } from './command.ts';
import { Repository } from './repository.ts';
import { Worktree } from './worktree.ts';

/** Runs the setup and the check as a job would, on what the job would start from. `root` is where a worktree may be made for that. */
export async function tryOnBase(
  folder: string,
  jobId: string,
  options: CodeOptions,
  root: string,
  shell: Shell,
): Promise<Ran> {
  const { worktree, check } = options;
  if (!worktree && check)
    return runCommand(check.command, { ...shell, folder, timeoutMs: check.timeout_ms });
  const git = new Git(folder);
  const base = worktree && (await checkFitness(git, jobId, options, null));
  if (!base || !(check ?? worktree.setup)) return { failure: null, output: '' };
  const checkout = await findCheckout(git);
  const repository = new Repository(checkout.commonFolder, root, git);
  const place = new Worktree(repository, `_trial${process.pid}`);
  try {
    return await checkIn(
      place,
      { checkout, user: git.with({}, checkout.top) },
      options,
      base,
      shell,
    );
  } finally {
    await place.remove();
    await rmdir(repository.folder).catch(() => undefined);
  }
}
