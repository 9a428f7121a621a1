import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { joinPaths } from '../client/git/git.ts';
import { readProcessTable } from '../client/processes/process-table.ts';
import type { ChoreNews, ChorePlan } from '../protocol/chores.ts';
import { commitToSave } from './commits.ts';
import { copyIndex } from './files.ts';
import { isInSpool, type JobWorktree } from './job-worktree.ts';
import { messageOfSave } from './save.ts';
import { ownIndexOf, takeSnapshot } from './snapshot.ts';
import { checkoutOf } from './user-checkout.ts';

/** Ignored files beyond this are likely a build, and would swell the user's repository. */
const MAX_IGNORED_BYTES = 10 * 1024 * 1024;
const MAX_IGNORED_FILES = 1000;
/** The command of a "jobwire run" has this long to end after its job has. */
const PATIENCE_MS = 10_000;

async function isInUse({ workdir }: JobWorktree): Promise<boolean> {
  for (let waitedMs = 0; waitedMs < PATIENCE_MS; waitedMs += 500) {
    const table = readProcessTable();
    if (!table.pids.some((pid) => table.entry(pid)?.hasVariable(`JOBWIRE_WORKDIR=${workdir}`)))
      return false;
    await sleep(500);
  }
  return true;
}

/** W3: puts the ignored files that came after the setup under a ref. Gives why not, if they are too many. */
async function saveIgnored(worktree: JobWorktree): Promise<string | undefined> {
  const before = new Set(worktree.progress.read()?.ignored);
  const added = (await worktree.ignoredPaths()).filter((path) => !before.has(path));
  if (added.length === 0) return undefined;
  const tooMany = `It holds ignored files that cannot be saved, such as ${added[0]}.`;
  if (added.length > MAX_IGNORED_FILES) return tooMany;
  const listing = [
    'ls-files',
    '-z',
    '--others',
    '--ignored',
    '--exclude-standard',
    '--',
    ...added.map((path) => `:(literal)${path}`),
  ];
  const files = (await worktree.git.list(listing)).filter((path) => !isInSpool(path));
  if (files.length > MAX_IGNORED_FILES || files.some((path) => path.endsWith('/'))) return tooMany;
  if (
    files.reduce((sum, path) => sum + lstatSync(join(worktree.path, path)).size, 0) >
    MAX_IGNORED_BYTES
  )
    return tooMany;
  if (files.length === 0) return undefined;
  const { path, git } = ownIndexOf(worktree);
  await copyIndex('', path);
  await git.run(['update-index', '--add', '-z', '--stdin'], { input: joinPaths(files) });
  const parents = [(await git.commitAt(worktree.ignoredRef)) ?? []].flat();
  const commit = await commitToSave(git, {
    tree: await git.text(['write-tree']),
    parents,
    message: `The ignored files of job ${worktree.jobId}`,
  });
  await worktree.repository.setRef(worktree.ignoredRef, commit, 'ignored files');
  return undefined;
}

/** Saves all that is in the worktree. Gives why it must stay, if it must. */
async function empty(worktree: JobWorktree, plan: ChorePlan): Promise<string | undefined> {
  if (await isInUse(worktree)) return 'A process of the job is still running there.';
  const snapshot = await takeSnapshot(worktree, true, messageOfSave(worktree, plan));
  const ignored = await saveIgnored(worktree);
  if (plan.force) return undefined;
  return snapshot?.unfinished ? `In it, ${snapshot.unfinished}` : ignored;
}

/** W3: removes the worktree, and the branch only if just that work has landed. */
export async function tidy(worktree: JobWorktree, plan: ChorePlan): Promise<ChoreNews> {
  const { repository, branch, branchRef, snapshotRef } = worktree;
  const progress = worktree.progress.read();
  if (worktree.exists && progress?.stage !== 'removing') {
    const kept = await empty(worktree, plan);
    if (kept) return { is: 'tidied', kept };
    if (progress) await worktree.progress.write({ ...progress, stage: 'removing' });
  }
  await worktree.remove();
  const [tip, snapshot] = await Promise.all([
    repository.git.tipOf(branch),
    repository.git.commitAt(snapshotRef),
  ]);
  if (plan.hasLanded && tip && tip === plan.work?.commit) {
    if (snapshot) await repository.deleteRef(snapshotRef, snapshot);
    // A person may have checked it out to look at it.
    if (!(await checkoutOf(repository.git, branch))) await repository.deleteRef(branchRef, tip);
  }
  await worktree.progress.remove();
  return { is: 'tidied', kept: null };
}
