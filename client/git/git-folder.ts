import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';

/**
 * The git folder of the checkout whose root is `top`, if it is the root of one.
 * Read from the files: in a hook, git answers for GIT_DIR whatever folder it is asked about.
 */
export function gitFolderOf(top: string): { common: string; linked: boolean } | undefined {
  let folder = join(top, '.git');
  if (!existsSync(folder)) return undefined;
  const lineOf = (file: string): string => readFileSync(file, 'utf8').trim();
  if (statSync(folder).isFile()) folder = resolve(top, lineOf(folder).replace(/^gitdir: /, ''));
  // Codex's sandbox makes an empty .git in each folder that it may write to.
  if (!existsSync(join(folder, 'HEAD'))) return undefined;
  const pointer = join(folder, 'commondir');
  const linked = existsSync(pointer);
  const common = linked ? resolve(folder, lineOf(pointer)) : folder;
  return { common: realpathSync.native(common), linked };
}
