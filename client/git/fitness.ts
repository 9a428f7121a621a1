import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { branchOf, type CodeOptions } from '../../protocol/chores.ts';
import { badUsage, messageOf } from '../../protocol/errors.ts';
import { type Git, GitError } from './git.ts';

/** The first with `merge-tree --write-tree`, which merges without a checkout. */
const OLDEST_GIT = [2, 38] as const;

type Wanted = Pick<CodeOptions, 'worktree' | 'land'>;

export interface Checkout {
  /** The top of the work tree, the folder that all its worktrees share, and the way from the top to the folder that was named. */
  readonly top: string;
  readonly commonFolder: string;
  readonly prefix: string;
}

/** Turns git's own "no" into ours. A git that was killed has said nothing. */
function orRefuse<Result>(
  work: Promise<Result>,
  problem: (said: string) => string,
): Promise<Result> {
  return work.catch((error: unknown) => {
    throw error instanceof GitError && error.status !== null
      ? badUsage(problem(error.message), { cause: error })
      : error;
  });
}

export async function findCheckout(git: Git): Promise<Checkout> {
  const asking = git.text([
    'rev-parse',
    '--path-format=absolute',
    '--show-toplevel',
    '--git-common-dir',
    '--show-prefix',
  ]);
  const text = await orRefuse(asking, (said) =>
    /not a git repository/.test(said)
      ? `${git.folder} is in no git repository. Run "git init" and commit there, or leave out --worktree and --land.`
      : `${git.folder} cannot have a worktree (${said}). Submit from a checkout of your own.`,
  );
  const [top = '', commonFolder = '', prefix = ''] = text.split('\n');
  return { top, commonFolder, prefix };
}

async function checkVersion(git: Git): Promise<void> {
  const text = await git
    .with({}, '/')
    .text(['version'])
    .catch((error: unknown) => {
      throw /not installed/.test(messageOf(error))
        ? badUsage('A worktree needs git, which is not on the PATH. Install it.')
        : error;
    });
  const [major = 0, minor = 0] = text.match(/\d+/g)?.map(Number) ?? [];
  if (major < OLDEST_GIT[0] || (major === OLDEST_GIT[0] && minor < OLDEST_GIT[1]))
    throw badUsage(
      `A worktree needs git ${OLDEST_GIT.join('.')} or later, and this is ${text}. Upgrade it.`,
    );
}

/** Git keeps branches as files, so `a` and `a/b` cannot both exist. */
async function checkBranch(git: Git, name: string, flag: string): Promise<void> {
  const ref = `refs/heads/${name}`;
  if (name === 'HEAD' || name.startsWith('refs/') || !(await git.holds(['check-ref-format', ref])))
    throw badUsage(`"${name}" cannot be the name of a branch. Choose another ${flag}.`);
  const above = name
    .split('/')
    .map((_, at, all) => `refs/heads/${all.slice(0, at + 1).join('/')}`)
    .slice(0, -1);
  const near = await git.text([
    'for-each-ref',
    '--format=%(refname)',
    `${ref}/`,
    ...above.map((one) => one.replace(/.$/u, '[$&]')),
  ]);
  const [other] = near
    .split('\n')
    .filter((one) => above.includes(one) || one.startsWith(`${ref}/`));
  if (other)
    throw badUsage(
      `The branch ${other.slice('refs/heads/'.length)} is in the way of one called ${name}. Rename it, or choose another ${flag}.`,
    );
}

export async function signsCommits(git: Git): Promise<boolean> {
  return (await git.text(['config', '--type=bool', 'commit.gpgsign'], { answers: [1] })) === 'true';
}

/** A real commit is made, in a folder of its own, so that the repository does not change. */
async function checkCommitting(git: Git): Promise<void> {
  for (const who of ['AUTHOR', 'COMMITTER'])
    await orRefuse(
      git.text(['var', `GIT_${who}_IDENT`]),
      () =>
        'Git does not know who you are, so the work could not be committed. Set user.name and user.email with "git config".',
    );
  if (!(await signsCommits(git))) return;
  const objects = await mkdtemp(join(tmpdir(), 'jobwire-'));
  try {
    const aside = git.with({ GIT_OBJECT_DIRECTORY: objects });
    const signing = aside.text(['commit-tree', '-S', await aside.text(['mktree'])], {
      input: 'A test',
    });
    await orRefuse(
      signing,
      (said) =>
        `This repository signs its commits, and signing fails (${said}). Unlock the key, or turn commit.gpgsign off.`,
    );
  } finally {
    await rm(objects, { recursive: true, force: true });
  }
}

async function checkContents(git: Git, base: string): Promise<void> {
  if (await git.text(['ls-tree', '--full-tree', base, '.gitmodules']))
    throw badUsage(
      'This repository has submodules, whose work jobwire could not save. Leave out --worktree and --land, or submit from inside one.',
    );
  if (
    await git.holds([
      'grep',
      '--quiet',
      '--fixed-strings',
      'filter=lfs',
      base,
      '--',
      ':(top,glob)**/.gitattributes',
    ])
  ) {
    const advice =
      'This repository uses Git LFS, which is not set up here. Install git-lfs, and run "git lfs install".';
    await orRefuse(
      Promise.all([
        git.text(['lfs', 'version']),
        git.text(['config', '--get', 'filter.lfs.clean', 'lfs']),
      ]),
      () => advice,
    );
  }
}

/** The branch or commit that is checked out. */
export async function headOf(git: Git): Promise<string | undefined> {
  return (
    (await git.text(['symbolic-ref', '--quiet', 'HEAD'], { answers: [1] })) || git.commitAt('HEAD')
  );
}

/** W1. `head` is what was checked out when the job was submitted. */
async function baseOf(git: Git, { worktree, land }: Wanted, head: string | null): Promise<string> {
  const named = worktree?.base;
  const commit = named
    ? ((await git.tipOf(named)) ?? (await git.commitAt(named)))
    : (land && (await git.tipOf(land))) ||
      (head && (await git.commitAt(head))) ||
      (await git.commitAt('HEAD'));
  if (commit) return commit;
  throw badUsage(
    named
      ? `--base ${named} is no branch or commit of this repository. Correct it.`
      : 'This repository has no commit to start from. Make a first one.',
  );
}

/** Refuses what would spoil a job with a worktree, each with the next step. Gives the commit that it would start from. */
export async function checkFitness(
  git: Git,
  jobId: string,
  options: Wanted,
  head: string | null,
): Promise<string> {
  await checkVersion(git);
  await findCheckout(git);
  const base = await baseOf(git, options, head);
  if (options.land?.startsWith(branchOf('')))
    throw badUsage(
      `The branches under ${branchOf('')} belong to single jobs. Give --land another.`,
    );
  await Promise.all([
    checkBranch(git, branchOf(jobId), '--id'),
    options.land && checkBranch(git, options.land, '--land'),
    checkCommitting(git),
    checkContents(git, base),
  ]);
  return base;
}
