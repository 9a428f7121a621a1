import { signsCommits } from '../client/git/fitness.ts';
import { type Git, GitError } from '../client/git/git.ts';

const SUBJECT_LENGTH = 72;

export interface Merged {
  /** Where there are conflicts, its files hold their markers. */
  readonly tree: string;
  readonly conflicts: readonly string[];
  /** Git's own account of them. */
  readonly messages: string;
}

/** Merges without touching any checkout. */
export async function merge(git: Git, ours: string, theirs: string): Promise<Merged> {
  const args = [
    'merge-tree',
    '--write-tree',
    '--name-only',
    '--allow-unrelated-histories',
    '-z',
    ours,
    theirs,
  ];
  const { stdout, status } = await git.run(args, { answers: [1] });
  const [tree = '', ...rest] = stdout.toString().split('\0');
  // Status 1 is also that of a bad ref, which gives no tree.
  if (tree === '') throw new GitError(`git merge-tree cannot read ${ours} or ${theirs}`, status);
  const conflicts = status === 0 ? [] : rest.slice(0, rest.indexOf(''));
  const messages = rest.filter((part) => part.endsWith('\n')).join('');
  return {
    tree,
    conflicts: status !== 0 && conflicts.length === 0 ? ['a folder that was renamed'] : conflicts,
    messages,
  };
}

export function treeOf(git: Git, commit: string): Promise<string> {
  return git.text(['rev-parse', `${commit}^{tree}`]);
}

export function subjectOf(text: string): string {
  const letters = [...text.replace(/[\s\p{Cc}]+/gu, ' ').trim()];
  return letters.length > SUBJECT_LENGTH
    ? `${letters.slice(0, SUBJECT_LENGTH - 1).join('')}…`
    : letters.join('');
}

export interface NewCommit {
  readonly tree: string;
  readonly parents: readonly string[];
  readonly message: string;
}

function write(
  git: Git,
  { tree, parents, message }: NewCommit,
  isSigned: boolean,
): Promise<string> {
  const args = [
    ...(isSigned ? ['-S'] : []),
    ...[...new Set(parents)].flatMap((parent) => ['-p', parent]),
  ];
  return git.text(['commit-tree', ...args, tree], { input: `${message}\n` });
}

/** For a branch that others use. `commit-tree` would not sign by itself. */
export async function commitToLand(git: Git, commit: NewCommit): Promise<string> {
  return write(git, commit, await signsCommits(git));
}

/** For a job's own branch. A key that has locked itself overnight must not keep work from being saved. */
export function commitToSave(git: Git, commit: NewCommit): Promise<string> {
  return commitToLand(git, commit).catch(() => write(git, commit, false));
}

export async function changesBetween(
  git: Git,
  from: string,
  to: string,
  pathspecs: readonly string[] = [],
): Promise<Change[]> {
  const fields = await git.list([
    'diff-tree',
    '-r',
    '-z',
    '--no-renames',
    from,
    to,
    '--',
    ...pathspecs,
  ]);
  return fields.flatMap((field, at) => {
    if (at % 2 === 1) return [];
    const [oldMode = '', mode = '', oldId = '', id = '', status = ''] = field.slice(1).split(' ');
    return { path: fields[at + 1] ?? '', status, oldMode, oldId, mode, id };
  });
}

export interface Change {
  readonly path: string;
  /** A, D, M or T. */
  readonly status: string;
  readonly oldMode: string;
  readonly oldId: string;
  readonly mode: string;
  readonly id: string;
}
