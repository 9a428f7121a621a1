import { existsSync, mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { test } from './project.ts';

const NO_IDENTITY = 'rm ~/.gitconfig; git config user.useConfigOnly true';
const OLD_GIT =
  'mkdir ~/bin; printf "#!/bin/sh\\necho git version 2.34.1" > ~/bin/git; chmod +x ~/bin/git';

test('what would spoil a worktree is refused at submit, by name and with the next step', async ({
  world,
  crew,
  project,
}) => {
  crew.headless('mine', 'completed');
  await world.up('--no-bridge');
  world.env.PATH = `${world.dir}/bin:${world.env.PATH}`;
  // Each change stays, so they come in the reverse of the order in which they are looked for.
  const cases = [
    ['true', ['--land', 'a..b'], '"a..b" cannot be the name of a branch'],
    ['true', ['--land', 'x'.repeat(100_000)], 'is no name of a branch'],
    ['true', ['--id', 'a.lock'], 'Choose another --id'],
    ['true', ['--base', 'nowhere'], '--base nowhere is no branch'],
    ['git branch night/old', ['--land', 'night'], 'night/old is in the way'],
    ['git branch jobwire', [], 'jobwire is in the way'],
    [
      'git branch -D jobwire; echo "*.bin filter=lfs" > src/.gitattributes; git add .; git commit -qm lfs',
      [],
      'Git LFS',
    ],
    [
      'git rm -q src/.gitattributes; touch .gitmodules; git add .; git commit -qm sub',
      [],
      'submodules',
    ],
    [
      'git rm -q .gitmodules; git commit -qm plain; git config commit.gpgsign true; git config gpg.program false',
      [],
      'signing fails',
    ],
    [NO_IDENTITY, [], 'user.name and user.email'],
    ['rm -rf .git; git init -q', [], 'no commit'],
    ['rm -rf .git', [], 'in no git repository'],
    [OLD_GIT, [], 'git 2.38 or later'],
  ] as const;
  for (const [change, flags, words] of cases) {
    await world.spawn(['sh', '-c', change]).done;
    const refused = await world.cli(
      'submit',
      '--start',
      'mine',
      '--land',
      'main',
      '--prompt',
      'x',
      '--detach',
      ...flags,
    );
    expect([refused.code, refused.stderr]).toEqual([64, expect.stringContaining(words)]);
  }
  expect([(await world.cli('list', '--json')).stdout, project.noted('agents.jsonl')]).toEqual([
    '',
    [],
  ]);
});

describe.concurrent('a repository', () => {
  test('that signs its commits and uses LFS gets both', async ({ world, project }) => {
    const setUp = `ssh-keygen -q -t ed25519 -N '' -f ~/key; git config gpg.format ssh; git config user.signingKey ~/key; git config commit.gpgsign true
      git lfs install; git lfs track '*.bin'; echo old > a.bin; git add .; git commit -qm lfs`;
    expect((await world.spawn(['sh', '-ec', setUp]).done).code).toBe(0);
    await world.up();
    expect(
      (await project.outcome('a', 'cat a.bin a.bin > b.bin', '--check', 'grep old b.bin')).status,
    ).toBe('completed');
    expect([project.read('b.bin'), project.git('show', 'main:b.bin')]).toEqual([
      'old\nold\n',
      expect.stringContaining('oid sha256:'),
    ]);
    expect(project.git('cat-file', 'commit', 'main')).toContain('BEGIN SSH SIGNATURE');
  });

  test("keeps a branch that is not the job's, and our worktrees outlast a prune", async ({
    world,
    project,
  }) => {
    project.git('branch', 'jobwire/taken');
    await world.up();
    expect((await project.outcome('taken', 'touch x')).detail).toContain(
      'jobwire/taken exists already',
    );
    const { work } = await project.outcome(
      'a',
      'echo bad > src/b; mkdir build; head -c 11000000 /dev/zero > build/big',
      '--fixes',
      '0',
    );
    project.git('worktree', 'prune', '--expire=now');
    const kept = await world.cli('clean', 'a');
    expect([kept.code, kept.stdout, existsSync(join(work.worktree, 'build/big'))]).toEqual([
      8,
      expect.stringContaining('ignored files'),
      true,
    ]);
    expect([
      (await world.cli('clean', 'a', '--force')).code,
      project.git('show', 'jobwire/a:src/b'),
    ]).toEqual([0, 'bad']);
  });

  test('that cannot be written blocks the job, which loses nothing and goes on by itself', async ({
    world,
    project,
  }) => {
    await world.up();
    const objects = join(world.workdir, '.git/objects');
    // Git finds no room for a new object where each of its folders is a file.
    const fill = `echo work > src/b; cd "${objects}"; for n in $(seq 0 255); do d=$(printf %02x $n); [ -e $d ] || { touch $d; echo $d >> ~/filled; }; done`;
    await project.submit('a', fill);
    expect(
      (await world.reaches('a', { status: 'blocked', reason: 'git_failed' })).detail,
    ).toContain('git ');
    for (const name of project.noted('filled')) rmSync(join(objects, name));
    expect([(await project.ends('a')).attempt, project.read('src/b')]).toEqual([1, 'work\n']);
  });

  test('that is being rebased is left alone', async ({ world, project }) => {
    project.git('switch', '--quiet', '--detach');
    mkdirSync(join(world.workdir, '.git/rebase-merge'));
    project.write({ '.git/rebase-merge/head-name': 'refs/heads/main\n' });
    await world.up();
    await project.submit('a', 'touch x');
    expect((await world.reaches('a', { reason: 'checkout_dirty' })).detail).toContain('rebase');
  });
});
