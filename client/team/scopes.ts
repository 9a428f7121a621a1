import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve, sep } from 'node:path';
import { expand } from 'brace-expansion';
import { badUsage, JobwireError, messageOf } from '../../protocol/errors.ts';
import { MAX_PATH_CHARS, overlapOf, type Scope, scopeSchema } from '../../protocol/scopes.ts';
import { gitFolderOf } from '../git/git-folder.ts';
import { checkoutOf, isLink, physicalPath, scopeAt } from './scope-places.ts';

const MAX_ALTERNATIVES = 64;
const MAX_FOLDERS_SEARCHED = 2000;
const MAX_STAGED_BYTES = 64 * 1024 * 1024;

/** The text itself is among them, since a file may have braces in its name. */
function readingsOf(path: string): string[] {
  if (path.trim() === '' || path.includes('\0')) throw new Error('it is empty or holds a NUL');
  if (path.length > MAX_PATH_CHARS) throw new Error(`it has over ${MAX_PATH_CHARS} characters`);
  const text = path.replaceAll(sep, '/');
  const expanded = expand(text, { max: MAX_ALTERNATIVES + 1 });
  if (expanded.length > MAX_ALTERNATIVES) {
    throw new Error(`its braces give over ${MAX_ALTERNATIVES} paths`);
  }
  return [...new Set([...expanded, text])];
}

/** Scopes of different repositories never overlap, so such a path would guard nothing in them. */
function refuseRepositoriesIn(physical: string, scope: Scope): void {
  let start = physical;
  while (/[*?[]/.test(start) && !existsSync(start)) start = dirname(start);
  const folders = existsSync(start) && statSync(start).isDirectory() ? [start] : [];
  for (const folder of folders) {
    if (gitFolderOf(folder)) {
      throw new Error(`it reaches into the repository ${folder}, which must be named by itself`);
    }
    for (const entry of readdirSync(folder, { withFileTypes: true })) {
      if (!entry.isDirectory()) continue;
      const inner = join(folder, entry.name);
      const path = inner.slice(scope.repo.length).replaceAll(sep, '/');
      if (overlapOf(scope, { ...scope, path })) folders.push(inner);
    }
    if (folders.length > MAX_FOLDERS_SEARCHED) {
      throw new Error(`it covers over ${MAX_FOLDERS_SEARCHED} folders outside any repository`);
    }
  }
}

function scopesOfReading(path: string, cwd: string): Scope[] {
  const places = [physicalPath(path, cwd)];
  // Git stages a link under its own name, so that name is reserved along with the target.
  const named = join(physicalPath(dirname(path), cwd), basename(path));
  if (isLink(named) && checkoutOf(dirname(named)) && !gitFolderOf(named)) places.push(named);
  return places.map((place) => {
    const parsed = scopeSchema.safeParse(scopeAt(place));
    if (!parsed.success) throw new Error(parsed.error.issues[0]?.message);
    if (!checkoutOf(place)) refuseRepositoriesIn(place, parsed.data);
    return parsed.data;
  });
}

/** The current folder may have been removed, so only a relative path asks for it. */
function physicalFolder(folder: string): string {
  return physicalPath(resolve(isAbsolute(folder) ? sep : process.cwd(), folder), sep);
}

/** The canonical scopes of files, folders and globs, without repeats. One path may give several. */
export function scopesOf(paths: readonly string[], cwd: string): Scope[] {
  const scopes = paths.flatMap((path) => {
    try {
      const from = physicalFolder(cwd);
      return readingsOf(path).flatMap((reading) => scopesOfReading(reading, from));
    } catch (cause) {
      throw badUsage(
        `Cannot use the path ${JSON.stringify(path.slice(0, 200))}: ${messageOf(cause)}. Name a file, folder or glob in a repository, such as "src/*.ts".`,
        { cause },
      );
    }
  });
  return [...new Map(scopes.map((scope) => [JSON.stringify(scope), scope])).values()];
}

/** The files that the next commit changes, with both sides of a rename. */
export function stagedScopes(cwd: string): Scope[] {
  const top = checkoutOf(physicalFolder(cwd))?.top;
  if (top === undefined) {
    throw badUsage(`${cwd} is not in a git repository. Run this inside one.`);
  }
  // The environment is kept: under `git commit -a`, only GIT_INDEX_FILE names the right index.
  const git = spawnSync(
    'git',
    ['diff', '--cached', '--name-only', '--no-renames', '--ignore-submodules=none', '-z'],
    { cwd: top, encoding: 'utf8', maxBuffer: MAX_STAGED_BYTES },
  );
  if (git.status !== 0) {
    const cause = git.error ? messageOf(git.error) : git.stderr.trim().split('\n')[0];
    const message = `Cannot list the staged files: ${cause}. Check that "git status" works in ${top}.`;
    throw new JobwireError('CANNOT_RUN', message);
  }
  const checkout = scopeAt(top);
  return git.stdout
    .split('\0')
    .filter((name) => name !== '')
    .map((name) => {
      const path = checkout.path === '.' ? name : `${checkout.path}/${name}`;
      return { ...checkout, path: path.normalize('NFC'), file: true };
    });
}
