import { existsSync, lstatSync, readlinkSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, parse, posix, relative, resolve, sep, win32 } from 'node:path';
import type { Scope } from '../../protocol/scopes.ts';
import { gitFolderOf } from '../git/git-folder.ts';

const MAX_LINKS = 40;

/** Where a scope's paths start: `top` is a checkout or the root of a file system. */
interface Base {
  readonly repo: string;
  readonly top: string;
  readonly fold: boolean;
}

/** The one spelling of an absolute path under `base.top`. Pure, so any platform's can be tested. */
export function spellScope(absolute: string, base: Base, platform: NodeJS.Platform): Scope {
  if (platform !== 'win32') {
    const path = posix.relative(base.top.normalize('NFC'), absolute.normalize('NFC'));
    return { repo: base.repo.normalize('NFC'), path: path || '.', fold: base.fold };
  }
  const plain = (path: string): string =>
    win32
      .normalize(path.normalize('NFC'))
      .replace(/^\\\\\?\\UNC\\/i, '\\\\')
      .replace(/^\\\\\?\\/, '');
  const path = win32.relative(plain(base.top), plain(absolute)).replaceAll('\\', '/');
  const repo = plain(base.repo).replaceAll('\\', '/').toLowerCase();
  return { repo, path: path || '.', fold: true };
}

/** Like realpath, for a path whose end, or whose link's target, need not exist. */
export function physicalPath(path: string, from: string, links = { left: MAX_LINKS }): string {
  const { root } = parse(path);
  let at = root ? resolve(from, root) : from;
  const names = path.slice(root.length).split(sep === '/' ? '/' : /[\\/]/);
  for (const name of names) {
    if (name === '..' && /[*?]/.test(basename(at)) && !existsSync(at)) {
      throw new Error('".." follows a wildcard');
    }
    at = join(at, name);
    if (existsSync(at)) at = realpathSync.native(at);
    else if (isLink(at)) {
      if (links.left-- === 0) throw new Error('its symbolic links form a loop');
      at = physicalPath(readlinkSync(at), dirname(at), links);
    }
  }
  return at;
}

export function isLink(path: string): boolean {
  // Windows refuses to look up a name with a wildcard in it.
  if (sep !== '/' && /[*?]/.test(basename(path))) return false;
  if (!existsSync(dirname(path)) || !statSync(dirname(path)).isDirectory()) return false;
  return lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() === true;
}

/** The nearest checkout at or above a path. */
export function checkoutOf(path: string): (Base & { linked: boolean }) | undefined {
  for (let top = path; ; top = dirname(top)) {
    const git = gitFolderOf(top);
    if (git) {
      return { repo: git.common, top, fold: existsSync(join(top, '.GIT')), linked: git.linked };
    }
    if (dirname(top) === top) return undefined;
  }
}

/**
 * The scope of a physical path. A submodule or nested clone counts as a folder of the repository
 * around it, so that reserving that folder covers it. A worktree counts as its main checkout.
 */
export function scopeAt(physical: string): Scope {
  const { root } = parse(physical);
  let base: Base = { repo: root, top: root, fold: process.platform === 'darwin' };
  let path = physical;
  const seen = new Set<string>();
  let checkout = checkoutOf(path);
  while (checkout && !seen.has(checkout.top)) {
    seen.add(checkout.top);
    base = checkout;
    if (checkout.linked) {
      // A bare repository has no main checkout.
      if (basename(checkout.repo) !== '.git') break;
      base = { ...checkout, top: dirname(checkout.repo) };
      path = join(base.top, relative(checkout.top, path));
    }
    checkout = checkoutOf(dirname(base.top));
  }
  return spellScope(path, base, process.platform);
}
