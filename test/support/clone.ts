import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './world.ts';

const INSTALLED = 'node_modules/.package-lock.json';

/** This tree as git would give it, without dist/. Its dependencies are this tree's, to save time. */
export function cloneTo(folder: string) {
  const listing = ['ls-files', '-z', '--cached', '--others', '--exclude-standard', ':!test'];
  for (const file of execFileSync('git', listing, { cwd: ROOT }).toString().split('\0')) {
    if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(folder, file));
  }
  const modules = [join(ROOT, 'node_modules'), folder];
  // Hard links do not cross file systems.
  if (spawnSync('cp', ['-al', ...modules]).status !== 0) execFileSync('cp', ['-RPf', ...modules]);
  // npm writes to this file, and its date tells scripts/ensure.mjs that nothing is missing.
  rmSync(join(folder, INSTALLED));
  cpSync(join(ROOT, INSTALLED), join(folder, INSTALLED));
  return folder;
}
