import { mkdir } from 'node:fs/promises';
import { checkFitness } from '../client/git/fitness.ts';
import type { Git } from '../client/git/git.ts';
import type { ChoreNews, ChorePlan } from '../protocol/chores.ts';
import { badUsage } from '../protocol/errors.ts';
import { type Ran, runCommand, type Shell, setupTimeoutOf, unlessKilled } from './command.ts';
import { commitToSave, merge } from './commits.ts';
import type { JobWorktree, Progress } from './job-worktree.ts';
import { messageOfSave } from './save.ts';
import { setTo, takeSnapshot } from './snapshot.ts';

/** W1: the base with the code of the jobs that this one follows. Those of another repository have none here. */
async function withEarlierJobs(git: Git, from: string, { after }: ChorePlan): Promise<string> {
  let base = from;
  for (const { jobId, commit, landed } of after) {
    const [work, onBranch] = await Promise.all([
      git.commitAt(commit),
      landed && git.commitAt(landed),
    ]);
    const code = work ?? onBranch;
    if (!code || (await git.isAncestor(onBranch || code, base))) continue;
    if (await git.isAncestor(base, code)) {
      base = code;
      continue;
    }
    const { tree, conflicts } = await merge(git, base, code);
    if (conflicts.length > 0)
      throw badUsage(
        `The work of job ${jobId} conflicts with what this job is to start from, in ${conflicts.slice(0, 10).join(', ')}. Land the jobs that it follows first.`,
      );
    base = await commitToSave(git, {
      tree,
      parents: [base, code],
      message: `Merge the work of job ${jobId}`,
    });
  }
  return base;
}

/** The branch stays from an earlier attempt whose worktree was removed. Anyone else's is never taken over. */
async function begin(worktree: JobWorktree, plan: ChorePlan, rank: number): Promise<Progress> {
  const { git } = worktree.repository;
  const from = await checkFitness(worktree.user, worktree.jobId, plan, plan.head);
  const known = worktree.progress.read();
  const ownBase = known?.rank === rank ? known.base : plan.work?.base;
  const hasBranch = (await git.tipOf(worktree.branch)) !== undefined;
  if ((hasBranch && !ownBase) || (known && known.rank !== rank && worktree.exists))
    throw badUsage(
      `The branch ${worktree.branch} exists already, and is not this job's. Choose another --id, or delete that branch.`,
    );
  const progress = {
    rank,
    base: (hasBranch && ownBase) || (await withEarlierJobs(git, from, plan)),
    stage: 'making',
  } as const;
  await mkdir(worktree.repository.folder, { recursive: true, mode: 0o700 });
  await worktree.progress.write(progress);
  if (!hasBranch)
    await worktree.repository.setRef(worktree.branchRef, progress.base, 'a new job', '');
  return progress;
}

async function fill(worktree: JobWorktree, plan: ChorePlan, shell: Shell): Promise<Ran> {
  await worktree.make(worktree.branchRef, worktree.branch);
  await worktree.copyIncluded(worktree.user);
  await mkdir(worktree.workdir, { recursive: true });
  const setup = plan.worktree?.setup;
  const timeoutMs = setupTimeoutOf(plan);
  return setup
    ? runCommand(setup, { ...shell, folder: worktree.workdir, timeoutMs })
    : { failure: null, output: '' };
}

/** M4. Not every agent may run git, so the merge is committed, markers and all, and the agent only edits files. */
async function catchUp(worktree: JobWorktree, plan: ChorePlan): Promise<void> {
  const { git } = worktree.repository;
  const snapshot = await takeSnapshot(worktree, true, messageOfSave(worktree, plan));
  const tip = await git.tipOf(plan.land ?? '');
  if (!snapshot || snapshot.unfinished || !tip || (await git.isAncestor(tip, snapshot.commit)))
    return;
  const { tree } = await merge(git, snapshot.commit, tip);
  await setTo(
    worktree,
    await commitToSave(git, {
      tree,
      parents: [snapshot.commit, tip],
      message: `Merge ${plan.land}`,
    }),
    tip,
  );
}

/** W1: makes the worktree, unless an earlier attempt has left it. */
export async function prepare(
  worktree: JobWorktree,
  plan: ChorePlan,
  rank: number,
  shell: Shell,
): Promise<ChoreNews> {
  const known = worktree.progress.read();
  if (known?.rank !== rank || known.stage !== 'ready' || !worktree.exists) {
    const progress = await begin(worktree, plan, rank);
    const { failure, output } = await unlessKilled(() => fill(worktree, plan, shell));
    if (failure) {
      await worktree.remove();
      // A branch that holds no work would only tie a retry to this base.
      if ((await worktree.repository.git.tipOf(worktree.branch)) === progress.base)
        await worktree.repository.deleteRef(worktree.branchRef, progress.base);
      return { is: 'refused', why: `The setup command ${failure}.`, output };
    }
    await worktree.progress.write({
      ...progress,
      stage: 'ready',
      ignored: await worktree.ignoredPaths(),
    });
  }
  if (plan.isBehind) await catchUp(worktree, plan);
  await worktree.clearLocks();
  await mkdir(worktree.workdir, { recursive: true });
  return {
    is: 'prepared',
    workdir: worktree.workdir,
    repository: worktree.checkout.top,
    base: worktree.progress.read()?.base ?? '',
  };
}
