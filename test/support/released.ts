import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, test as worldTest } from './world.ts';

const COMMIT = '0277a28';
const FOLDER = join(ROOT, '.tools', `released-${COMMIT}`);

/**
 * Builds the last release with its own build script and this tree's dependencies, once. `libsql` and
 * `momoa` are among those only for this.
 */
function build() {
  if (existsSync(FOLDER)) return true;
  const source = spawnSync('git', ['archive', COMMIT, ':!test'], { cwd: ROOT, maxBuffer: 2 ** 28 });
  if (source.status !== 0) return false;
  mkdirSync(join(ROOT, '.tools'), { recursive: true });
  const draft = mkdtempSync(`${FOLDER}-`);
  try {
    execFileSync('tar', ['-x'], { cwd: draft, input: source.stdout });
    symlinkSync('../../node_modules', join(draft, 'node_modules'));
    execFileSync(process.execPath, ['scripts/build.mjs'], { cwd: draft });
    if (!existsSync(FOLDER)) renameSync(draft, FOLDER);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return true;
}

export const test = worldTest.extend<{ released: { bin: string[]; library: string } }>({
  released: async ({ skip }, use) => {
    skip(!build(), `this clone's git history lacks the released commit ${COMMIT}`);
    await use({
      bin: [process.execPath, join(FOLDER, 'dist/jobwire.cjs')],
      library: join(FOLDER, 'dist/lib/index.js'),
    });
  },
});
