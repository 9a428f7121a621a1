import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { release, test, waitFor } from './project.ts';

describe.concurrent("the user's checkout (M3)", () => {
  test.for([
    ['an edit', { 'src/a': 'mine\n' }, 'echo two > src/a', 'git checkout src/a'],
    ['an untracked file', { 'src/b': 'mine\n' }, 'echo two > src/b', 'rm src/b'],
    ['an ignored file', { '.env': 'mine\n' }, 'echo two > .env; git add -f .env', 'rm .env'],
    [
      'an ignored file in a folder that becomes a file',
      { 'build/x': 'mine\n' },
      'echo two > build',
      'rm -r build',
    ],
    ['a lock', { '.git/index.lock': 'mine\n' }, 'echo two > src/a', 'rm .git/index.lock'],
    ['a merge', { '.git/MERGE_HEAD': 'mine\n' }, 'echo two > src/a', 'rm .git/MERGE_HEAD'],
  ] as const)(
    '%s blocks a landing, which goes on by itself',
    async ([, files, script, cure], { world, project }) => {
      project.git('config', 'merge.autoStash', 'true');
      project.write(files);
      await world.up();
      await project.submit('a', script);
      const [name = ''] = Object.keys(files);
      const { detail } = await world.reaches('a', { status: 'blocked', reason: 'checkout_dirty' });
      expect([project.read(name), project.landed(), detail]).toEqual([
        'mine\n',
        [],
        expect.stringContaining(world.workdir),
      ]);
      await world.spawn(['sh', '-c', cure]).done;
      expect((await project.ends('a')).status).toBe('completed');
    },
  );

  test('keeps its edits, index, stash and settings, runs no hook, and holds up only the job that touches them', async ({
    world,
    project,
  }) => {
    project.write({ 'src/a': 'stashed\n' });
    project.git('stash');
    project.write({ 'src/staged': 'mine\n' });
    project.git('add', '.');
    project.git('tag', 'main');
    project.write({ 'tests/t': 'mine\n', untracked: 'mine\n' });
    for (const hook of [
      'post-checkout',
      'pre-commit',
      'post-merge',
      'reference-transaction',
      'post-index-change',
    ])
      await world.spawn([
        'sh',
        '-c',
        `printf '#!/bin/sh\necho ${hook} >> ~/hooks; exit 1' > .git/hooks/${hook}; chmod +x .git/hooks/${hook}`,
      ]).done;
    const look = () => [
      project.git('-c', 'core.hooksPath=none', 'status', '--porcelain'),
      project.git('stash', 'list'),
      project.read('.git/config'),
    ];
    const before = look();
    await world.up();
    await project.submit('touches', 'echo two > tests/t');
    await world.reaches('touches', { reason: 'checkout_dirty' });
    expect((await project.outcome('a', 'echo two > src/a')).status).toBe('completed');
    expect([look(), project.read('src/a'), project.noted('hooks')]).toEqual([before, 'two\n', []]);
    expect((await world.cli('cancel', 'touches')).code).toBe(0);
  });

  test('a commit of the user during the check is kept, and the merge is checked again (M2)', async ({
    world,
    project,
  }) => {
    await world.up();
    await project.submit(
      'a',
      'echo two > src/b',
      '--check',
      `git log -1 --format=%B | grep -q Jobwire-Job && { touch ~/queued; ${waitFor('go')}; }; ${project.check}`,
    );
    await until(() => existsSync(join(world.dir, 'queued')));
    project.write({ 'src/mine': 'mine\n' });
    project.commit('Mine');
    release(world, 'go');
    await project.ends('a');
    expect([project.git('log', '--format=%s'), project.noted('passed').at(-1)]).toEqual([
      'Do the work\nMine\nBegin',
      project.git('rev-parse', 'main'),
    ]);
  });
});

describe.concurrent('the queue', () => {
  test('checks ready jobs together, and sends back only the one at fault (M2, M4)', async ({
    world,
    crew,
    project,
  }) => {
    await world.up();
    const ids = ['a', 'b', 'c', 'd', 'e', 'f'];
    const check = `${waitFor('go')}; git log -1 --format=%B | grep -q Jobwire-Job && echo >> ~/runs run; ! ls src/a-job src/e-job && ${project.check}`;
    for (const id of ids)
      await project.submit(
        id,
        `rm -f src/e-job; [ $JOBWIRE_ATTEMPT = 1 ] && touch src/${id}-job; touch src/${id}-$JOBWIRE_ATTEMPT`,
        '--check',
        check,
      );
    for (const id of ids) await world.reaches(id, { chore: 'check' });
    release(world, 'go');
    const states = await Promise.all(ids.map((id) => project.ends(id)));
    expect(states.map(({ status, attempt }) => `${status} ${attempt}`)).toEqual(
      ids.map((id) => `completed ${id === 'e' ? 2 : 1}`),
    );
    expect(crew.prompts('e')[1]).toContain('once the work was merged with main');
    expect(project.landed().toSorted()).toEqual(ids);
    const tips = project.git('reflog', '--format=%H', 'main').split('\n').slice(0, -1);
    expect([
      tips.length < ids.length,
      tips.filter((tip) => !project.noted('passed').includes(tip)),
    ]).toEqual([true, []]);
  });

  test('lands nothing after a cancel, and ends the check with all that it started (M5)', async ({
    world,
    project,
  }) => {
    await world.up();
    await project.submit(
      'a',
      'echo two > src/b',
      '--check',
      'git log -1 --format=%B | grep -q Jobwire-Job || exit 0; sleep 100 & echo $! > ~/child; wait',
    );
    const [child] = await until(() => project.noted('child').length > 0 && project.noted('child'));
    expect((await world.cli('cancel', 'a')).code).toBe(0);
    await project.ends('a');
    await until(
      () =>
        !existsSync(`/proc/${child}/environ`) ||
        readFileSync(`/proc/${child}/stat`, 'utf8').includes(' Z '),
    );
    expect([project.landed(), project.git('show', 'jobwire/a:src/b')]).toEqual([[], 'two']);
  });

  test('a job holds the code of those that it follows, landed or not, and waits for their check', async ({
    world,
    crew,
    project,
  }) => {
    crew.headless('mine', 'ls src > ~/$JOBWIRE_JOB; touch src/$JOBWIRE_JOB');
    await world.up();
    const submit = (id, ...flags) => world.submit('--id', id, '--start', 'mine', ...flags);
    await submit('x', '--land', 'main', '--check', 'sleep 1');
    await submit('y', '--worktree');
    await submit('z', '--land', 'main', '--after', 'x', '--after', 'y');
    await project.ends('z');
    expect([
      project.noted('z'),
      project.landed(),
      project.git('branch', '--format=%(refname:short)'),
    ]).toEqual([['a', 'x', 'y'], ['x', 'z'], 'jobwire/y\nmain']);
  });
});

describe.concurrent('a check', () => {
  test('runs on the commit alone, with the included files and the setup, in the folder of the job (V1, W1)', async ({
    world,
    crew,
    project,
  }) => {
    project.write({ '.worktreeinclude': '.env\nnotes\n' });
    project.commit('Include');
    project.write({ '.env': 'KEY\n', notes: 'mine\n' });
    crew.headless('mine', 'cat ../.env build/set-up > made; touch build/stale');
    await world.up();
    const flags = [
      '--workdir',
      'src',
      '--setup',
      'mkdir build; echo ready > build/set-up',
      '--check',
      'cat made ../.env; ls build ../notes; true',
    ];
    await project.ends(await world.submit('--id', 'a', '--start', 'mine', '--worktree', ...flags));
    expect((await world.cli('output', 'a', '--check')).stdout).toMatch(
      /^KEY\nready\nKEY\n.*notes.*No such file.*\nbuild:\nset-up\n$/,
    );
    const failed = await world.cli(
      'submit',
      '--start',
      'mine',
      '--worktree',
      '--setup',
      'echo no network; exit 3',
      '--prompt',
      'x',
    );
    expect([failed.stdout, failed.stderr, crew.events('start').length]).toEqual([
      expect.stringContaining('setup command exited with status 3'),
      expect.stringContaining('| no network'),
      1,
    ]);
  });

  test('is bounded in time and output, runs alone, and costs nothing when it is killed (V2)', async ({
    world,
    project,
  }) => {
    await world.up();
    const alone = 'mkdir ~/alone || touch ~/overlap; sleep 0.3; rmdir ~/alone';
    const [slow, loud, killed] = await Promise.all([
      project.outcome(
        'slow',
        'touch src/b',
        '--fixes',
        '0',
        '--check',
        `${alone}; [ ! -e src/b ] || sleep 100`,
        '--check-timeout',
        '2s',
      ),
      project.outcome(
        'loud',
        'touch src/c',
        '--fixes',
        '0',
        '--check',
        `${alone}; seq 2000000; false`,
      ),
      project.outcome(
        'killed',
        'touch src/d',
        '--fixes',
        '0',
        '--check',
        `${alone}; mkdir ~/once && kill -9 $$; true`,
      ),
    ]);
    expect([slow.detail, loud.reason, killed.status]).toEqual([
      'The check ran over its limit of 2s.',
      'check_failed',
      'completed',
    ]);
    const { stdout } = await world.cli('output', 'loud', '--check');
    expect([stdout.length < 66_000, stdout]).toEqual([
      true,
      expect.stringMatching(/^1\n2\n.*bytes are left out.*\n2000000\n$/s),
    ]);
    expect(existsSync(join(world.dir, 'overlap'))).toBe(false);
  });
});
