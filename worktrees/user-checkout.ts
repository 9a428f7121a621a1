import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, lstatSync, readFileSync, type Stats } from 'node:fs';
import { link, rename, rm, rmdir, unlink, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { type Git, GitError, joinPaths } from '../client/git/git.ts';
import { errnoOf, orUndefined } from '../protocol/errors.ts';
import { type Change, changesBetween } from './commits.ts';
import { copyIndex, isThere, readText } from './files.ts';

// M3: moving a branch that somebody has checked out. `git merge --ff-only` would do for a person,
// but it is no compare-and-swap, and if it is killed nothing can tell its files from the user's.

const LOCK_TEXT = 'jobwire is landing a job\n';
const BUSY_WITH = {
  MERGE_HEAD: 'merge',
  CHERRY_PICK_HEAD: 'cherry-pick',
  REVERT_HEAD: 'revert',
  'rebase-apply': 'git am',
};

export interface UserCheckout {
  readonly path: string;
  /** Git's own folder for it. */
  readonly record: string;
  /** What git is in the middle of there, with this branch. */
  readonly busyWith: string | undefined;
}

export interface Move {
  readonly checkout: UserCheckout;
  readonly ref: string;
  readonly from: string;
  readonly to: string;
}

function gitIn(git: Git, { path, record }: UserCheckout): Git {
  return git.with({ GIT_DIR: record, GIT_WORK_TREE: path }, path);
}

/** The worktree that has this branch, also while it is being rebased or bisected. */
export async function checkoutOf(git: Git, branch: string): Promise<UserCheckout | undefined> {
  const listing = (await git.list(['worktree', 'list', '--porcelain', '-z']))
    .join('\0')
    .split('\0\0');
  for (const [at, entry] of listing.entries()) {
    const fields = entry.split('\0');
    const path = fields[0]?.slice('worktree '.length) ?? '';
    const isOnBranch = fields.includes(`branch refs/heads/${branch}`);
    if (!existsSync(path) || !(isOnBranch || fields.includes('detached'))) continue;
    const record =
      at === 0
        ? git.folder
        : resolve(path, readText(join(path, '.git'))?.slice('gitdir: '.length).trimEnd() ?? '');
    const names = ['rebase-merge/head-name', 'rebase-apply/head-name', 'BISECT_START'].map((file) =>
      readText(join(record, file))?.trim(),
    );
    if (names.includes(`refs/heads/${branch}`) || names.includes(branch))
      return { path, record, busyWith: 'rebase or bisect' };
    if (isOnBranch)
      return {
        path,
        record,
        busyWith: Object.entries(BUSY_WITH).find(([file]) => existsSync(join(record, file)))?.[1],
      };
  }
  return undefined;
}

function foldersOf(path: string): string[] {
  return dirname(path) === '.' ? [] : [dirname(path), ...foldersOf(dirname(path))];
}

/** What a user has in a checkout that is not committed. */
export class UserFiles {
  private constructor(
    private readonly git: Git,
    private readonly checkout: UserCheckout,
    private readonly edited: ReadonlySet<string>,
  ) {}

  static async read(git: Git, checkout: UserCheckout): Promise<UserFiles> {
    const own = gitIn(git, checkout);
    const entries = await own.list([
      'status',
      '--porcelain',
      '-z',
      '--untracked-files=no',
      '--no-renames',
    ]);
    return new UserFiles(own, checkout, new Set(entries.map((entry) => entry.slice(3))));
  }

  /** Why these changes cannot be made there without touching something of the user's. */
  async obstacleTo(changes: readonly Change[]): Promise<string | undefined> {
    const { path: top, busyWith } = this.checkout;
    if (busyWith) return `A ${busyWith} is under way in ${top}. Finish it, or abort it.`;
    const deleted = new Set(changes.filter(({ status }) => status === 'D').map(({ path }) => path));
    for (const { path, status } of changes) {
      const own =
        [path, ...foldersOf(path)].find((one) => this.edited.has(one)) ??
        (status === 'A' ? await this.untrackedAt(path, deleted) : undefined);
      if (own)
        return `Landing would overwrite ${join(top, own)}, which is not committed. Commit it, stash it or move it.`;
    }
    return undefined;
  }

  /** Git would overwrite an ignored file without a word. */
  private async untrackedAt(
    path: string,
    deleted: ReadonlySet<string>,
  ): Promise<string | undefined> {
    const statsOf = (one: string): Stats | undefined =>
      orUndefined(() => lstatSync(join(this.checkout.path, one)));
    const file = [path, ...foldersOf(path)].find(
      (one) => statsOf(one)?.isDirectory() === false && !deleted.has(one),
    );
    if (file || !statsOf(path)?.isDirectory()) return file;
    return (await this.git.list(['ls-files', '-z', '--others', '--', `:(literal)${path}`]))[0];
  }
}

/** Git's own lock on the index, with a text that tells it from a lock of the user's git. */
async function lockIndex({ record }: UserCheckout): Promise<boolean> {
  const part = join(record, 'index.jobwire-lock');
  await writeFile(part, LOCK_TEXT);
  try {
    await link(part, join(record, 'index.lock'));
    return true;
  } catch (error) {
    if (errnoOf(error) === 'EEXIST') return false;
    throw error;
  } finally {
    await rm(part, { force: true });
  }
}

function hasIndexLock({ record }: UserCheckout): boolean {
  return readText(join(record, 'index.lock')) === LOCK_TEXT;
}

async function unlockIndex(checkout: UserCheckout): Promise<void> {
  const ours = [
    'index.jobwire',
    'index.jobwire.lock',
    'index.jobwire-lock',
    ...(hasIndexLock(checkout) ? ['index.lock'] : []),
  ];
  for (const name of ours) await rm(join(checkout.record, name), { force: true });
}

async function ownIndex(
  git: Git,
  checkout: UserCheckout,
): Promise<{ git: Git; install(): Promise<void> }> {
  const [index, path] = [join(checkout.record, 'index'), join(checkout.record, 'index.jobwire')];
  await copyIndex(index, path);
  return {
    git: gitIn(git, checkout).with({ GIT_INDEX_FILE: path }),
    install: () => rename(path, index),
  };
}

/** Does `work` while git holds the ref at `from`, and then moves it. So no commit of the user's can come between. */
async function withRefHeld(
  git: Git,
  { ref, from, to }: Move,
  work: () => Promise<void>,
): Promise<void> {
  const words = ['update-ref', '-m', 'jobwire: land', '--stdin'];
  const { args, options } = git.command(words);
  const child = spawn('git', args, options);
  const [closed, stderr] = [once(child, 'close'), text(child.stderr)];
  child.stdin.on('error', () => undefined).write(`start\nupdate ${ref} ${to} ${from}\nprepare\n`);
  try {
    for await (const line of createInterface({ input: child.stdout })) {
      if (line !== 'prepare: ok') continue;
      await work();
      child.stdin.end('commit\n');
    }
  } finally {
    child.stdin.end();
    child.stdout.resume();
    await closed;
  }
  const [code, signal] = await closed;
  if (code !== 0) throw GitError.of(words, { code, signal, message: '' }, await stderr);
}

/** Brings the files, the index and the branch to `to`. Gives what is in the way, if anything is. `begin` comes before the first file is touched. */
export async function moveCheckout(
  git: Git,
  move: Move,
  begin: () => Promise<void>,
): Promise<string | undefined> {
  const { checkout, ref, from, to } = move;
  const own = gitIn(git, checkout);
  if (!(await lockIndex(checkout)))
    return `Another git is at work in ${checkout.path}. If none is, remove ${join(checkout.record, 'index.lock')}.`;
  const isUnmoved =
    (await own.text(['rev-parse', 'HEAD', '--symbolic-full-name', 'HEAD'])) === `${from}\n${ref}`;
  if (!isUnmoved) throw new BranchMoved();
  const index = await ownIndex(git, checkout);
  await index.git.run(['update-index', '-q', '--refresh'], { answers: [1] });
  const readTree = ['read-tree', '-m', '-u', from, to];
  const obstacle =
    (await (await UserFiles.read(git, checkout)).obstacleTo(await changesBetween(git, from, to))) ??
    (await index.git.run(readTree.toSpliced(1, 0, '--dry-run')).then(
      () => undefined,
      (error: GitError) =>
        error.status === null
          ? Promise.reject(error)
          : `Landing would touch your files in ${checkout.path} (${error.message}).`,
    ));
  if (!obstacle)
    await withRefHeld(own, move, async () => {
      await begin();
      await index.git.run(readTree);
      await index.install();
    });
  await unlockIndex(checkout);
  return obstacle;
}

/** Someone else has moved the branch, so what was checked is no longer what would land. */
export class BranchMoved extends Error {}

/** Whether the file is missing, or holds all or the start of what git was writing there. Anything else is a later edit of the user's. */
async function isAsGitLeftIt(git: Git, top: string, { path, id, oldId }: Change): Promise<boolean> {
  const stats = orUndefined(() => lstatSync(join(top, path)));
  if (!stats?.isFile()) return true;
  const bytes = readFileSync(join(top, path));
  for (const blob of [id, oldId].filter((one) => !/^0+$/.test(one))) {
    const { stdout } = await git.run(['cat-file', '--filters', `--path=${path}`, blob]);
    if (stdout.subarray(0, bytes.length).equals(bytes)) return true;
  }
  return false;
}

async function putBack(git: Git, { checkout, from, to }: Move): Promise<void> {
  const index = await ownIndex(git, checkout);
  const changes = await changesBetween(git, from, to);
  const ours: Change[] = [];
  for (const change of changes)
    if (await isAsGitLeftIt(index.git, checkout.path, change)) ours.push(change);
  const inOrder = changes.toSorted((a, b) => Number(b.status === 'A') - Number(a.status === 'A'));
  await index.git.run(['update-index', '-z', '--index-info'], {
    input: joinPaths(inOrder.map(({ oldMode, oldId, path }) => `${oldMode} ${oldId}\t${path}`)),
  });
  for (const { path } of ours.filter(({ status }) => status === 'A')) {
    await unlink(join(checkout.path, path)).catch(() => undefined);
    for (const folder of foldersOf(path))
      await rmdir(join(checkout.path, folder)).catch(() => undefined);
  }
  const restored = ours.filter(({ status }) => status !== 'A').map(({ path }) => path);
  await index.git.run(['checkout-index', '--force', '--index', '-z', '--stdin'], {
    input: joinPaths(restored),
  });
  await index.install();
}

/** After a move that was cut short: puts back what it had changed, unless the branch has moved after all. */
export async function undoMove(git: Git, move: Move, hasBegun: boolean): Promise<void> {
  const { checkout, ref, from } = move;
  if (!isThere(checkout.path)) return;
  const place = await gitIn(git, checkout).text([
    'rev-parse',
    'HEAD',
    '--symbolic-full-name',
    'HEAD',
  ]);
  if (hasBegun && place === `${from}\n${ref}`) {
    if (!hasIndexLock(checkout) && !(await lockIndex(checkout)))
      throw new Error(`Another git is at work in ${checkout.path}.`);
    await putBack(git, move);
  }
  await unlockIndex(checkout);
}
