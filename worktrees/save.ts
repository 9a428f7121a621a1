import { createHash } from 'node:crypto';
import type { Git } from '../client/git/git.ts';
import {
  type ChoreNews,
  type ChorePlan,
  MAX_LISTED_FILES,
  type NewsOf,
  PROJECT_FILE,
} from '../protocol/chores.ts';
import { type Change, changesBetween, subjectOf } from './commits.ts';
import type { JobWorktree } from './job-worktree.ts';
import { takeSnapshot } from './snapshot.ts';

const MARKER = '^(<{7}|>{7}) ';
const GITLINK_MODE = '160000';

/** As in `.gitignore`, a pattern with no slash holds at any depth, and one for a folder holds for all in it. */
function pathspecsOf(patterns: readonly string[], prefix: string): string[] {
  return patterns.flatMap((given) => {
    const pattern = given.replace(/\/+$/, '');
    const places = pattern.includes('/')
      ? ['', prefix].map((folder) => folder + pattern.replace(/^\.?\//, ''))
      : [`**/${pattern}`];
    return places.flatMap((place) => [`:(top,glob)${place}`, `:(top,glob)${place}/**`]);
  });
}

/** V3. Adding a test is no harm, so of new files only the project's own settings count. */
async function protectedChanges(
  worktree: JobWorktree,
  plan: ChorePlan,
  base: string,
  commit: string,
  all: readonly Change[],
): Promise<NewsOf<'saved'>['protected']> {
  const pathspecs = pathspecsOf(plan.protect ?? [], worktree.checkout.prefix);
  const matching =
    pathspecs.length > 0
      ? await changesBetween(worktree.repository.git, base, commit, pathspecs)
      : [];
  const changes = [
    ...all.filter(({ path }) => path === PROJECT_FILE),
    ...matching.filter(({ path, status }) => status !== 'A' && path !== PROJECT_FILE),
  ];
  if (changes.length === 0) return null;
  const digest = createHash('sha256')
    .update(JSON.stringify(changes.map(({ path, mode, id }) => [path, mode, id])))
    .digest('hex');
  return {
    files: changes.slice(0, MAX_LISTED_FILES).map(({ path }) => path),
    count: changes.length,
    digest: digest.slice(0, 12),
  };
}

/** W2. A file that had as many markers before, such as a test of them, does not count. */
async function fileWithMarkers(
  git: Git,
  base: string,
  commit: string,
): Promise<string | undefined> {
  const suspects = await git.list([
    'diff-tree',
    '-r',
    '-z',
    '--name-only',
    '--no-renames',
    '--pickaxe-regex',
    `-S${MARKER}`,
    base,
    commit,
  ]);
  for (const path of suspects) {
    const countIn = async (where: string): Promise<number> =>
      Number(
        await git.text(
          ['grep', '-h', '--count', '-E', MARKER, where, '--', `:(top,literal)${path}`],
          { answers: [1] },
        ),
      );
    if ((await countIn(commit)) > (await countIn(base))) return path;
  }
  return undefined;
}

/** An agent may have merged a newer tip by itself, and what came with that is not its work. */
async function presentBase(
  git: Git,
  base: string,
  commit: string,
  land: string | undefined,
): Promise<string> {
  const shared =
    land && (await git.text(['merge-base', commit, `refs/heads/${land}`], { answers: [1, 128] }));
  return shared && shared !== base && (await git.isAncestor(base, shared)) ? shared : base;
}

export function messageOfSave({ jobId }: JobWorktree, { subject }: ChorePlan): string {
  return `${subjectOf(subject)}\n\nWhat the agent of job ${jobId} left uncommitted.`;
}

export async function save(worktree: JobWorktree, plan: ChorePlan): Promise<ChoreNews> {
  const { git } = worktree.repository;
  const snapshot = await takeSnapshot(worktree, plan.isQuiet, messageOfSave(worktree, plan));
  const known = worktree.progress.read()?.base ?? plan.work?.base;
  if (!snapshot || !known)
    return {
      is: 'refused',
      why: `The worktree and the branch ${worktree.branch} have been deleted. Retry the job.`,
    };
  const { commit } = snapshot;
  const base = await presentBase(git, known, commit, plan.land);
  const [changes, marked] = await Promise.all([
    changesBetween(git, base, commit),
    fileWithMarkers(git, base, commit),
  ]);
  const linked = changes.find(({ mode, oldMode }) => mode === GITLINK_MODE && oldMode !== mode);
  const unfinished =
    snapshot.unfinished ??
    (marked
      ? `${marked} holds conflict markers. Resolve them.`
      : linked
        ? `${linked.path} is a submodule, whose files cannot be saved. Add them as plain files.`
        : null);
  const files = changes.slice(0, MAX_LISTED_FILES).map(({ path }) => path);
  return {
    is: 'saved',
    base,
    commit,
    files,
    file_count: changes.length,
    unfinished,
    protected: await protectedChanges(worktree, plan, base, commit, changes),
  };
}
