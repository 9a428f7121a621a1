import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { WAYS } from '../launch/crew.ts';
import { until } from '../support/processes.ts';
import { release, test, waitFor } from './project.ts';

describe.concurrent.each(WAYS)('an agent %s', (way) => {
  test('that mends its work on the second go is told why, and lands one checked commit', async ({
    world,
    crew,
    project,
  }) => {
    crew.add(
      way,
      'mine',
      `if [ $JOBWIRE_ATTEMPT = 1 ]; then echo bad > src/b; git add .; git commit -qm wip; else cat .jobwire/jobs/*input-1.txt > ~/told; echo good > src/b; fi; completed Fixed`,
    );
    await world.up();
    const results = await world.watch('jobwire/jobs/+/result');
    const done = await world.cli(
      'submit',
      '--start',
      'mine',
      '--id',
      'a',
      '--check',
      project.check,
      '--land',
      'main',
      '--prompt',
      'Fix the parser\nwith care',
      '--json',
    );
    const tip = project.git('rev-parse', 'main');
    expect([done.code, done.json]).toMatchObject([
      0,
      {
        attempt: 2,
        cause: 'check_failed',
        detail: 'Fixed',
        sealed: true,
        work: { branch: 'jobwire/a', files: ['src/b'] },
        check: { status: 'passed', commit: tip },
        landed: { branch: 'main', commit: tip },
      },
    ]);
    expect(crew.prompts('a')[1]).toMatch(
      /cause: check_failed\). The check exited with status 1.*grep -r bad src.*output of the check is in the file/s,
    );
    expect(project.noted('told')).toEqual(['src/b:bad']);
    expect([
      project.git('log', '--format=%s'),
      project.landed(),
      project.noted('passed').at(-1),
    ]).toEqual(['Fix the parser\nBegin', ['a'], tip]);
    expect([project.read('src/b'), project.git('status', '--porcelain')]).toEqual(['good\n', '']);
    expect(results.map(({ status }) => status)).not.toContain('error');
    expect((await world.cli('explain', 'a')).stdout).toMatch(
      /said that it was done.*Attempt 2 began. The check exited.*The check passed.*It landed on main/s,
    );
    await project.noWorktrees();
    await project.ends('a');
    expect([
      project.git('for-each-ref', '--format=%(refname)'),
      (await world.cli('diff', 'a')).stdout,
    ]).toEqual(['refs/heads/main', expect.stringContaining('+good')]);
    await crew.allGone();
  });
});

describe.concurrent('an agent', () => {
  test('that lies fails after --fixes, and its work stays until clean, and then on its branch', async ({
    world,
    project,
  }) => {
    await world.up();
    const { work, ...state } = await project.outcome(
      'a',
      'echo bad $JOBWIRE_ATTEMPT > src/b; completed',
    );
    expect(state).toMatchObject({
      status: 'error',
      reason: 'check_failed',
      attempt: 3,
      check: { status: 'failed', base_failed: false },
      landed: { commit: null },
    });
    expect([project.landed(), (await world.cli('output', 'a', '--check')).stdout]).toEqual([
      [],
      'src/b:bad 3\n',
    ]);
    expect((await world.cli('wait', 'a')).stderr).toContain('| src/b:bad 3');
    const follower = await world.submit('--after', 'a');
    await world.reaches(follower, { reason: 'predecessor_failed' });
    await world.spawn(['sh', '-c', 'echo mine > by-hand; mkdir build; echo log > build/log'], {
      cwd: work.worktree,
    }).done;
    expect((await world.cli('clean')).stdout).toBe(
      'a is cleaned. Its work is on the branch jobwire/a.\n',
    );
    expect(existsSync(work.worktree)).toBe(false);
    expect(
      project.git(
        'show',
        'jobwire/a:src/b',
        'jobwire/a:by-hand',
        'refs/jobwire/ignored/a:build/log',
      ),
    ).toBe('bad 3\nmine\nlog');

    project.crew.script('a', 'cat by-hand > src/b');
    await world.cli('retry', 'a');
    expect((await project.ends('a')).status).toBe('completed');
    expect(project.read('src/b')).toBe('mine\n');
  });

  test('is told when the check fails on the base too', async ({ world, project }) => {
    project.write({ 'src/a': 'bad\n' });
    project.commit('Break it');
    await world.up();
    expect(await project.outcome('a', 'echo x > other', '--fixes', '0')).toMatchObject({
      attempt: 1,
      check: { base_failed: true },
      detail: expect.stringContaining('without this work too'),
    });
  });

  test('that edits the tests waits for a person, once for the same edit (V3)', async ({
    world,
    project,
  }) => {
    await world.up();
    const protect = ['--protect', 'tests'];
    const [adds, edits, deletes, settles] = await Promise.all([
      project.submit('adds', 'echo new > tests/u', ...protect),
      project.submit('edits', 'echo lax > tests/t', ...protect),
      project.submit('deletes', 'rm tests/t', ...protect),
      project.submit('settles', 'echo > jobwire.toml; git add -f jobwire.toml'),
    ]);
    const requests = await Promise.all(
      [edits, deletes, settles].map(
        async (id) =>
          (await world.reaches(id, { status: 'blocked', reason: 'approval' })).approvals[0],
      ),
    );
    expect(requests.map(({ detail }) => /files: (\S+)\./.exec(detail)?.[1])).toEqual([
      'tests/t',
      'tests/t',
      'jobwire.toml',
    ]);
    await project.ends(adds);
    expect(project.landed()).toEqual(['adds']);
    await world.cli('approve', requests[0].request_id);
    await world.cli('deny', requests[1].request_id, '--reason', 'Keep it');
    expect((await project.ends(edits)).status).toBe('completed');
    expect(await project.ends(deletes)).toMatchObject({
      status: 'error',
      reason: 'denied',
      detail: expect.stringContaining('Keep it'),
    });
    expect(project.landed()).toEqual(['adds', 'edits']);
  });

  test('that changes nothing has nothing to land, and one that commits nothing has it done for it', async ({
    world,
    project,
  }) => {
    await world.up();
    const [idle, lazy] = await Promise.all([
      project.outcome('idle', 'completed'),
      project.outcome('lazy', 'echo x > "src/ü ber"; rm src/a'),
    ]);
    expect([
      idle.reason,
      lazy.status,
      project.git('-c', 'core.quotePath=off', 'ls-files', 'src'),
    ]).toEqual(['no_changes', 'completed', 'src/ü ber']);
  });

  test('that switches branch loses nothing, and leaves the branch that it took free', async ({
    world,
    project,
  }) => {
    project.git('branch', 'spare');
    await world.up();
    const script =
      'echo 1 > src/first; git add .; git commit -qm first; git checkout -q spare; echo 2 > src/second; git update-index --assume-unchanged src/a; echo two > src/a; git add -f .jobwire; rm .git';
    expect((await project.outcome('a', script)).work.files).toEqual([
      'src/a',
      'src/first',
      'src/second',
    ]);
    expect([project.read('src/a'), project.git('ls-files', '.jobwire')]).toEqual(['two\n', '']);
    project.git('switch', '--quiet', 'spare');
  });

  test.for([
    [
      'a rebase',
      'echo x > src/a; git commit -qam x; git checkout -qb other HEAD~; echo y > src/a; git commit -qam y; git rebase jobwire/a',
      'a rebase is half done',
    ],
    [
      'conflict markers',
      'printf "<<<<<<< a\\nx\\n=======\\ny\\n>>>>>>> b\\n" > src/a',
      'src/a holds conflict markers',
    ],
    [
      'a repository of its own',
      'git init -q inner; echo x > inner/x',
      'inner/ is a git repository',
    ],
  ])('that leaves %s has not finished (W2)', async ([, script, words], { world, project }) => {
    await world.up();
    expect(await project.outcome('a', `${script}; completed`, '--fixes', '0')).toMatchObject({
      status: 'error',
      reason: 'conflict',
      detail: expect.stringContaining(words),
    });
    expect(project.landed()).toEqual([]);
    expect((await world.cli('clean', 'a')).code).toBe(words.includes('markers') ? 0 : 8);
  });

  test('whose work conflicts with another gets the new tip, and resolves it without git (M4)', async ({
    world,
    crew,
    project,
  }) => {
    await world.up();
    const script = (word) =>
      `if [ $JOBWIRE_ATTEMPT = 1 ]; then ${waitFor(word)}; echo ${word} > src/a; else cp src/a ~/seen; echo both > src/a; fi`;
    const ids = [
      await project.submit('x', script('x')),
      await project.submit('y', script('y')),
      await project.submit(
        'z',
        `${waitFor('z')}; [ $JOBWIRE_ATTEMPT = 2 ] || echo z > src/a`,
        '--fixes',
        '1',
      ),
    ];
    await until(() => crew.events('start').length === 3);
    const states = [];
    for (const id of ids) {
      release(world, id);
      states.push(await project.ends(id));
    }
    expect(states.map(({ status, reason, attempt }) => [status, reason, attempt])).toEqual([
      ['completed', null, 1],
      ['completed', null, 2],
      ['error', 'conflict', 2],
    ]);
    expect(crew.prompts('y')[1]).toMatch(
      /cause: conflict\). The work conflicts with main in src\/a/,
    );
    expect(project.noted('seen').join()).toMatch(/^<<<<<<< .*,y,=======,x,>>>>>>> /);
    expect([project.landed(), project.read('src/a')]).toEqual([['x', 'y'], 'both\n']);
  });

  test('that finishes late is checked on the guess, and lands only on its word (V4)', async ({
    world,
    crew,
    project,
  }) => {
    crew.inPane(
      'mine',
      `started; echo 1 > src/$JOBWIRE_JOB; ${waitFor('$JOBWIRE_JOB')}; git status --porcelain > ~/status; echo 2 >> src/$JOBWIRE_JOB; completed`,
    );
    await world.up();
    for (const id of ['late', 'resolved'])
      await world.submit(
        '--id',
        id,
        '--start',
        'mine',
        '--check',
        project.check,
        '--land',
        'main',
        '--idle-timeout',
        '2s',
      );
    for (const id of ['late', 'resolved'])
      await until(async () => (await world.state(id)).check?.status === 'passed');
    expect([await world.state('late'), project.landed()]).toMatchObject([
      { status: 'timed_out', work: { files: ['src/late'] } },
      [],
    ]);
    release(world, 'late');
    expect(await project.ends('late')).toMatchObject({
      status: 'completed',
      late: true,
      revised_from: 'timed_out',
    });
    expect(project.noted('status')).toEqual(['?? src/late']);
    expect((await world.cli('resolve', 'resolved', '--completed')).stdout).toContain(
      'running/checking',
    );
    expect(await project.ends('resolved')).toMatchObject({
      status: 'completed',
      reason: 'resolved',
    });
    expect([project.read('src/late'), project.read('src/resolved')]).toEqual(['1\n2\n', '1\n']);
  });

  test('that a person started is checked in its own folder, and is typed the failure', async ({
    world,
  }) => {
    const agent = await world.tmuxAgent('w');
    agent.onMessage = async (text) => {
      agent.say('Working');
      if (text.includes('check_failed')) await world.spawn(['touch', 'mended']).done;
      await world.shell(agent.command('completed'));
    };
    await world.up();
    const done = await world.cli(
      'submit',
      '--agent-session',
      'tmux:w',
      '--check',
      'ls mended',
      '--prompt',
      'Mend it',
      '--json',
    );
    expect(done.json).toMatchObject({
      status: 'completed',
      attempt: 2,
      work: null,
      landed: null,
      check: { status: 'passed', commit: null },
    });
  });
});

describe.concurrent('run', () => {
  test.for([[], ['--detach']])(
    '%s works in the worktree, and goes again with the failure in a file',
    async ([...more], { world, project }) => {
      await world.up();
      const script =
        'if [ "$JOBWIRE_FEEDBACK" ]; then cp "$JOBWIRE_FEEDBACK" ~/told; cat > src/b; else echo bad > src/b; fi';
      const ran = await world.spawn(
        [
          ...world.bin,
          'run',
          ...more,
          '--id',
          'a',
          '--check',
          project.check,
          '--land',
          'night',
          'sh',
          '-c',
          script,
        ],
        { input: 'piped\n' },
      ).done;
      expect([ran.code, (await project.ends('a')).attempt]).toEqual([0, 2]);
      expect([
        project.git('show', 'night:src/b'),
        project.landed(),
        existsSync(join(world.workdir, 'src/b')),
      ]).toEqual(['piped', [], false]);
      expect(readFileSync(join(world.dir, 'told'), 'utf8')).toContain(
        'The check exited with status 1',
      );
    },
  );
});
