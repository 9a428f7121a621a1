import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { buildSync } from 'esbuild';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { spellScope } from '../../client/team/scope-places.ts';
import { scopesOf, stagedScopes } from '../../client/team/scopes.ts';

const home = fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'jobwire-paths-')));
const [main, tree] = [join(home, '[x]/main'), join(home, 'tree')];
const env = { PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: '1' };
const git = (cwd, ...args) => execFileSync('git', args, { cwd, env, stdio: 'pipe' });
const pathsOf = (scopes) => scopes.map((scope) => scope.path);
const inMain = (path) => ({ repo: join(main, '.git'), path, fold: expect.any(Boolean) });

function write(path, text = path) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, text);
}

beforeAll(() => {
  write(join(home, '.gitconfig'), '[user]\nname = test\nemail = test@example.invalid\n');
  for (const name of ['src/lib/a.ts', 'src/b.ts', 'app/[id]/é.tsx']) write(join(main, name));
  fs.symlinkSync('src/lib', join(main, 'link'));
  fs.symlinkSync('src/later', join(main, 'dangling'));
  fs.symlinkSync('loop', join(main, 'loop'));
  git(main, 'init');
  git(main, 'add', '.');
  git(main, 'commit', '-m', 'first');
  git(main, 'worktree', 'add', tree);
  git(main, 'init', 'vendor/inner');
});
afterAll(() => fs.rmSync(home, { recursive: true }));

test.each([
  ['.', '.', ['.']],
  ['./src//lib/', '.', ['src/lib']],
  ['../b.ts', 'src/lib', ['src/b.ts']],
  ['link/../b.ts', '.', ['src/b.ts']],
  ['*.ts', 'link', ['src/lib/*.ts']],
  ['link', '.', ['src/lib', 'link']],
  ['dangling/x', '.', ['src/later/x']],
  ['new/gone/../x', '.', ['new/x']],
  ['page.tsx', 'app/[id]', ['app/[id]/page.tsx']],
  ['routes/{x}.ts', '.', ['routes/{x}.ts']],
  ['{a,b}.ts', 'src', ['src/a.ts', 'src/b.ts', 'src/{a,b}.ts']],
  ['vendor/inner/x', '.', ['vendor/inner/x']],
])('%s from %s is the same in both worktrees', (path, cwd, expected) => {
  for (const top of [main, tree]) {
    expect(scopesOf([path, path], join(top, cwd))).toEqual(expected.map(inMain));
  }
});

test('the path decides the repository, not the working directory', () => {
  expect(scopesOf(['tree/src'], home)).toEqual([inMain('src')]);
  expect(scopesOf(['../*.md'], tree)).toMatchObject([{ repo: '/', path: `${home.slice(1)}/*.md` }]);
});

test.each([
  ['', /empty/],
  ['*/../a', /follows a wildcard/],
  ['loop/a', /form a loop/],
  ['{1..99999999}', /over 64/],
  ['?'.repeat(33), /32 of them/],
  ['..', /reaches into the repository/],
  ['../t*/src', /reaches into the repository/],
])('%j is refused', (path, cause) => {
  expect(() => scopesOf([path], tree)).toThrow(
    expect.objectContaining({ code: 'BAD_USAGE', message: expect.stringMatching(cause) }),
  );
});

test.each([
  ['c:/repo/src\\A.ts', 'C:\\Repo', 'c:/repo/.git', 'src/A.ts'],
  ['\\\\?\\C:\\Repo\\src\\', 'c:/repo', 'c:/repo/.git', 'src'],
  ['C:\\REPO', '\\\\?\\C:\\Repo', 'c:/repo/.git', '.'],
  ['\\\\?\\UNC\\Host\\Share\\r\\*.ts', '\\\\host\\share\\R', '//host/share/r/.git', '*.ts'],
])('Windows spelling of %s', (absolute, top, repo, path) => {
  const base = { repo: `${top}\\.git`, top, fold: false };
  expect(spellScope(absolute, base, 'win32')).toEqual({ repo, path, fold: true });
});

test('staged files include both sides of a rename, from any folder', () => {
  expect(stagedScopes(main)).toEqual([]);
  git(main, 'mv', 'app/[id]/é.tsx', 'src/*.tsx');
  expect(pathsOf(stagedScopes(join(main, 'src')))).toEqual(['app/[id]/é.tsx', 'src/*.tsx']);
  expect(() => stagedScopes(home)).toThrow(/not in a git repository/);
});

test('a pre-commit hook in a worktree sees what "commit -a" is about to commit', () => {
  const [bundle, seen] = [join(home, 'hook.cjs'), join(home, 'seen.json')];
  const contents = `console.log(JSON.stringify(require('../../client/team/scopes.ts').stagedScopes('.')))`;
  const stdin = { contents, resolveDir: import.meta.dirname };
  buildSync({ stdin, bundle: true, platform: 'node', outfile: bundle });
  const hook = join(main, '.git/hooks/pre-commit');
  write(hook, `#!/bin/sh\ncd src && '${process.execPath}' '${bundle}' > '${seen}'\n`);
  fs.chmodSync(hook, 0o755);
  write(join(tree, 'src/b.ts'), 'changed');
  git(tree, 'commit', '-am', 'second');
  expect(JSON.parse(fs.readFileSync(seen, 'utf8'))).toEqual([
    { ...inMain('src/b.ts'), file: true },
  ]);
});
