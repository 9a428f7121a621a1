import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { cp, mkdir, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { type Git, joinPaths } from '../client/git/git.ts';
import type { Repository } from './repository.ts';

const INCLUDE_FILE = '.worktreeinclude';

/** One of our worktrees: a folder, and git's record of it in the repository. */
export class Worktree {
  readonly path: string;
  /** Git names it after the folder. An agent may delete the folder's `.git` file, so that is never read. */
  readonly record: string;
  /** It names its own record and folder, and so can never fall back on a repository around it. */
  readonly git: Git;

  constructor(
    readonly repository: Repository,
    name: string,
  ) {
    // The digest keeps the record apart from those of the user's worktrees, and of other meshes.
    const digest = createHash('sha256')
      .update(join(repository.folder, name))
      .digest('hex')
      .slice(0, 8);
    this.path = join(repository.folder, `${name.replaceAll('.', '-')}-${digest}`);
    this.record = join(repository.commonFolder, 'worktrees', basename(this.path));
    this.git = repository.git.with({ GIT_DIR: this.record, GIT_WORK_TREE: this.path }, this.path);
  }

  get exists(): boolean {
    return existsSync(this.record) && existsSync(this.path);
  }

  /** Makes it anew, at a commit or on a branch. Whatever was in the folder is lost. */
  async make(commit: string, branch?: string): Promise<void> {
    await this.remove();
    const { repository } = this;
    // The lock keeps `git worktree prune` from forgetting it.
    const add = [
      'worktree',
      'add',
      '--quiet',
      '--no-checkout',
      '--detach',
      '--lock',
      '--reason',
      'in use by jobwire',
    ];
    await repository.change({ record: this.record }, () =>
      repository.git.run([...add, this.path, commit]),
    );
    if (branch) await this.git.run(['symbolic-ref', 'HEAD', `refs/heads/${branch}`]);
    await this.setFiles(commit);
  }

  /** Makes the index and the tracked files those of the commit. */
  async setFiles(commit: string): Promise<void> {
    await this.clearLocks();
    await this.git.run(['read-tree', '--reset', '-u', commit]);
  }

  /** Only for a worktree that nothing is running in. */
  async clearLocks(): Promise<void> {
    for (const lock of ['index.lock', 'HEAD.lock'])
      await rm(join(this.record, lock), { force: true });
  }

  /** W1: copies the ignored files that `.worktreeinclude` names, such as `.env`, from the user's checkout. */
  async copyIncluded(user: Git): Promise<void> {
    if (!existsSync(join(user.folder, INCLUDE_FILE))) return;
    const named = await user.list([
      'ls-files',
      '-z',
      '--others',
      '--ignored',
      `--exclude-from=${INCLUDE_FILE}`,
    ]);
    // One that the worktree does not ignore would be committed.
    const ignored = await this.git.list(['check-ignore', '-z', '--stdin'], {
      input: joinPaths(named),
      answers: [1],
    });
    for (const path of ignored) {
      await mkdir(dirname(join(this.path, path)), { recursive: true });
      await cp(join(user.folder, path), join(this.path, path), {
        recursive: true,
        verbatimSymlinks: true,
      });
    }
  }

  /** Nothing is asked. The caller knows that nothing in it is lost. */
  async remove(): Promise<void> {
    const { record } = this;
    if (existsSync(record))
      await this.repository.change({ record }, () => rm(record, { recursive: true, force: true }));
    await rm(this.path, { recursive: true, force: true });
  }
}
