import { join } from 'node:path';
import type { Checkout } from '../client/git/fitness.ts';
import type { Git } from '../client/git/git.ts';
import { branchOf } from '../protocol/chores.ts';
import { Note } from './files.ts';
import type { Repository } from './repository.ts';
import { Worktree } from './worktree.ts';

/** How far the worktree of a job has come. */
export interface Progress {
  /** The job's place in the order of submission, since an id may be used again. */
  readonly rank: number;
  readonly base: string;
  /** `making`: no agent has been there. `removing`: all in it has been saved. */
  readonly stage: 'making' | 'ready' | 'removing';
  /** The ignored files and folders that were there before the agent. */
  readonly ignored?: readonly string[];
  /** The files are being set to this commit, so meanwhile they are nobody's work. */
  readonly settingTo?: string;
}

/** The worktree of a job, with its branch. */
export class JobWorktree extends Worktree {
  readonly branch: string;
  readonly branchRef: string;
  /** For work that cannot go on the branch, because its agent is still at it or has left it half merged. */
  readonly snapshotRef: string;
  readonly ignoredRef: string;
  readonly progress: Note<Progress>;
  /** The job's own folder in it. */
  readonly workdir: string;

  constructor(
    repository: Repository,
    readonly jobId: string,
    readonly checkout: Checkout,
    /** At the top of the user's checkout. */
    readonly user: Git,
  ) {
    super(repository, jobId);
    this.branch = branchOf(jobId);
    this.branchRef = `refs/heads/${this.branch}`;
    this.snapshotRef = `refs/jobwire/snapshots/${jobId}`;
    this.ignoredRef = `refs/jobwire/ignored/${jobId}`;
    this.progress = new Note(`${this.path}.json`);
    this.workdir = join(this.path, checkout.prefix).replace(/\/$/, '');
  }

  /** A folder that is ignored as a whole is listed once. Our own spool is left out. */
  async ignoredPaths(): Promise<string[]> {
    const paths = await this.git.list([
      'ls-files',
      '-z',
      '--others',
      '--ignored',
      '--exclude-standard',
      '--directory',
    ]);
    return paths.filter((path) => !isInSpool(path));
  }
}

export function isInSpool(path: string): boolean {
  return /(^|\/)\.jobwire\//.test(path);
}
