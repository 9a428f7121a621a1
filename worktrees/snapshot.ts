import { existsSync } from 'node:fs';
import { rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type Git, joinPaths } from '../client/git/git.ts';
import { commitToSave, merge, treeOf } from './commits.ts';
import { copyIndex, isThere } from './files.ts';
import { isInSpool, type JobWorktree } from './job-worktree.ts';

const HALF_DONE = {
  'rebase-merge': 'rebase',
  'rebase-apply': 'rebase',
  MERGE_HEAD: 'merge',
  CHERRY_PICK_HEAD: 'cherry-pick',
  REVERT_HEAD: 'revert',
};

export interface Snapshot {
  readonly commit: string;
  /** What git is in the middle of there, or a repository inside it. The worktree then holds more than the commit does. */
  readonly unfinished: string | null;
}

export function ownIndexOf(worktree: JobWorktree): { path: string; git: Git } {
  const path = join(worktree.record, 'index.jobwire');
  return { path, git: worktree.git.with({ GIT_INDEX_FILE: path }) };
}

/** Reads the files through an index of our own, so neither a lock nor a live agent is in the way. */
async function readFiles(worktree: JobWorktree): Promise<{ tree: string; nested: string[] }> {
  const { path, git } = ownIndexOf(worktree);
  await copyIndex(join(worktree.record, 'index'), path);
  const entries = await git.list(['ls-files', '-z', '-v']);
  const tagged = (tag: RegExp): string[] =>
    entries.filter((entry) => tag.test(entry)).map((entry) => entry.slice(2));
  // Either mark hides an edit from `add`. A sparse checkout uses the second for files that are not there.
  const hidden = {
    '--no-assume-unchanged': tagged(/^[a-z]/),
    '--no-skip-worktree': tagged(/^S/i).filter((name) => isThere(join(worktree.path, name))),
  };
  for (const [flag, names] of Object.entries(hidden))
    if (names.length > 0)
      await git.run(['update-index', flag, '-z', '--stdin'], { input: joinPaths(names) });
  const others = await git.list(['ls-files', '-z', '--others', '--exclude-standard']);
  // Only a repository is listed as a folder.
  const nested = others.filter((name) => name.endsWith('/'));
  await git.run(['add', '--update', '--sparse']);
  const added = others.filter((name) => !name.endsWith('/') && !isInSpool(name));
  if (added.length > 0)
    await git.run(['update-index', '--add', '--remove', '--replace', '-z', '--stdin'], {
      input: joinPaths(added),
    });
  // The spool holds the job's token.
  const spooled = tagged(/^/).filter(isInSpool);
  if (spooled.length > 0)
    await git.run(['update-index', '--force-remove', '-z', '--stdin'], {
      input: joinPaths(spooled),
    });
  return { tree: await git.text(['write-tree']), nested };
}

/** An agent that has switched branch may have left commits on the job's own. Both count as its work. */
async function withBranch(
  git: Git,
  commit: string,
  tip: string | undefined,
  message: string,
): Promise<string> {
  if (!tip || tip === commit || (await git.isAncestor(tip, commit))) return commit;
  const merged = await merge(git, commit, tip);
  const tree = merged.conflicts.length > 0 ? await treeOf(git, commit) : merged.tree;
  return commitToSave(git, { tree, parents: [commit, tip], message });
}

/** The last snapshot serves again if nothing has changed, so that a check of it still counts. */
async function commitFiles(
  worktree: JobWorktree,
  tree: string,
  head: string,
  message: string,
): Promise<string> {
  const { git } = worktree.repository;
  if (tree === (await treeOf(git, head))) return head;
  const last = await git.commitAt(worktree.snapshotRef);
  const isSame =
    last &&
    (await git.text(['log', '-1', '--no-show-signature', '--format=%T %P', last])) ===
      `${tree} ${head}`;
  return isSame ? last : commitToSave(git, { tree, parents: [head], message });
}

/** Finishes setting the files to a commit, if that was begun. */
export async function finishSetting(worktree: JobWorktree): Promise<void> {
  const progress = worktree.progress.read();
  if (!progress?.settingTo) return;
  await worktree.repository.setRef(worktree.branchRef, progress.settingTo, 'the work so far');
  await worktree.clearLocks();
  await worktree.git.run(['symbolic-ref', 'HEAD', worktree.branchRef]);
  await worktree.setFiles(progress.settingTo);
  await worktree.progress.write({ ...progress, settingTo: undefined });
}

/** Puts the worktree on the job's branch, at a commit that holds all that is in it. */
export async function setTo(worktree: JobWorktree, commit: string, base?: string): Promise<void> {
  const progress = worktree.progress.read();
  if (progress)
    await worktree.progress.write({ ...progress, base: base ?? progress.base, settingTo: commit });
  await finishSetting(worktree);
}

/**
 * W2: commits all that is in the worktree. If it `isQuiet` and nothing is half done, the commit goes
 * on the job's branch. Else it goes under a ref of its own, and the worktree is left as it is.
 */
export async function takeSnapshot(
  worktree: JobWorktree,
  isQuiet: boolean,
  message: string,
): Promise<Snapshot | undefined> {
  const { repository, branch, record } = worktree;
  const { git } = repository;
  const isLive = worktree.exists && worktree.progress.read()?.stage !== 'removing';
  if (isLive) await finishSetting(worktree);
  const tip = await git.tipOf(branch);
  const head =
    (isLive && (await worktree.git.commitAt('HEAD'))) || tip || worktree.progress.read()?.base;
  if (!isLive || !head) return head ? { commit: head, unfinished: null } : undefined;
  const { tree, nested } = await readFiles(worktree);
  const files = await commitFiles(worktree, tree, head, message);
  const [, halfDone] =
    Object.entries(HALF_DONE).find(([name]) => existsSync(join(record, name))) ?? [];
  const commit = halfDone ? files : await withBranch(git, files, tip, message);
  const unfinished = halfDone
    ? `a ${halfDone} is half done. Finish it, or abort it.`
    : nested[0]
      ? `${nested[0]} is a git repository of its own, which cannot be saved. Remove its .git, or ignore it.`
      : null;
  if (!isQuiet || halfDone) {
    if (commit !== tip) await repository.setRef(worktree.snapshotRef, commit, 'a snapshot');
    return { commit, unfinished };
  }
  await rm(join(record, 'index.lock'), { force: true });
  await rename(ownIndexOf(worktree).path, join(record, 'index'));
  await writeFile(join(worktree.path, '.git'), `gitdir: ${record}\n`).catch(() => undefined);
  const isOnBranch =
    (await worktree.git.text(['symbolic-ref', '--quiet', 'HEAD'], { answers: [1] })) ===
    worktree.branchRef;
  if (!isOnBranch) await setTo(worktree, commit);
  else if (commit !== tip)
    await repository.setRef(worktree.branchRef, commit, 'what the agent left');
  return { commit, unfinished };
}
