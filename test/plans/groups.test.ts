import { chmodSync, existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { join as quote } from 'shlex';
import { describe, expect } from 'vitest';
import { MAX_ATTEMPTS } from '../../protocol/limits.ts';
import { until } from '../support/processes.ts';
import { release, test, waitFor } from '../worktrees/project.ts';
import { WORK, writePlan, writeTasks } from './plan.ts';

const costing = (usd: number) =>
  quote([
    'echo',
    JSON.stringify({
      type: 'result',
      subtype: 'success',
      result: 'Done, @all, fixes #1 | <b>',
      total_cost_usd: usd,
      usage: { input_tokens: 1, output_tokens: 1 },
    }),
  ]);

describe.concurrent('a plan that is run', () => {
  test('starts a mesh, goes on after Ctrl+C, and adds only what is new the next time (N3)', async ({
    world,
    crew,
    project,
  }) => {
    const file = writePlan(project, ['A', 'B\nafter: a']);
    crew.headless('mine', `${waitFor('go')}; ${WORK}`);
    world.defer(() => world.cli('down'));
    const first = world.start('plan', file);
    await until(() => first.stderr.includes('g.a running'));
    await first.kill('SIGINT');
    expect([first.code, first.stderr]).toEqual([
      130,
      expect.stringMatching(/Started a mesh[\s\S]*wait --group g.*cancel --group g/),
    ]);
    release(world, 'go');
    await project.ends('g.b');
    const again = await world.cli('plan', writeTasks(project, ['A', 'B\nafter: a', 'C\nafter: b']));
    expect([again.code, again.stderr, again.stdout]).toEqual([
      0,
      expect.stringContaining('1 task submitted'),
      expect.stringContaining('Landed (3)'),
    ]);
    expect([project.landed('night'), crew.events('start').length]).toEqual([
      ['g.a', 'g.b', 'g.c'],
      3,
    ]);
  });

  test('submits nothing if its agent, its setup or its check would spoil the night', async ({
    world,
    crew,
    project,
  }) => {
    const file = writePlan(project, ['A']);
    crew.headless('mine', WORK);
    crew.define('absent', { command: ['no-such-agent'], format: 'text' });
    await world.up();
    for (const [flags, message] of [
      [['--start', 'absent'], /no-such-agent/],
      [['--setup', 'echo no registry; exit 2'], /no registry[\s\S]*setup/],
      [['--check', 'echo 3 failed; false'], /3 failed[\s\S]*check.*--no-preflight/],
    ] as const) {
      const { code, stderr } = await world.cli('plan', file, ...flags);
      expect([code, stderr]).toEqual([64, expect.stringMatching(message)]);
    }
    expect((await world.cli('list', '--json')).stdout).toBe('');
    expect([project.git('worktree', 'list').split('\n').length, project.git('branch')]).toEqual([
      1,
      '* main',
    ]);
  });

  test('halts past its budget, also over a restart, and is resumed; the report has each cost (N4)', async ({
    world,
    crew,
    project,
  }) => {
    const file = writePlan(project, ['A', 'B', 'C', 'D'], 'parallel = 1');
    crew.headless('mine', `${WORK}; ${costing(1.5)}`, 'claude');
    const mesh = await world.up();
    const halted = await world.cli('plan', file, '--budget', '2');
    expect([halted.code, halted.stdout]).toEqual([
      7,
      expect.stringMatching(
        /Landed \(2\)[\s\S]*\$1\.50[\s\S]*Waiting on you[\s\S]*\$3\.00[\s\S]*jobwire resume --group g/,
      ),
    ]);
    await mesh.kill();
    await world.up();
    expect((await world.cli('report', '--group', 'g', '--exit-code')).code).toBe(7);
    expect((await world.cli('resume', '--group', 'g', '--budget', '3')).code).toBe(8);
    expect(crew.events('start').length).toBe(2);
    await world.cli('resume', '--group', 'g');
    expect((await world.cli('wait', '--group', 'g')).code).toBe(0);
    const { code, stdout } = await world.cli(
      'report',
      '--group',
      'g',
      '--exit-code',
      '--format',
      'markdown',
    );
    expect([code, stdout]).toEqual([
      0,
      expect.stringContaining(
        `| D | \`g.d\` | night ${project.git('rev-parse', 'night').slice(0, 10)} |`,
      ),
    ]);
    expect(stdout).not.toMatch(/@all|#1|[^\\]<b/);
  });

  test('starts nothing past its time, or after three jobs that could not begin (N4)', async ({
    world,
    crew,
    project,
  }) => {
    const file = writePlan(
      project,
      ['A', 'B', 'C', 'D', 'E'],
      'parallel = 1\nsetup = "test -e ~/mended"',
    );
    crew.headless('mine', WORK);
    await world.up();
    const halted = await world.cli('plan', file, '--no-preflight');
    expect([halted.stdout, crew.events('start')]).toEqual([
      expect.stringMatching(/2 waiting on you, 3 failed/),
      [],
    ]);
    release(world, 'mended');
    await world.cli('resume', '--group', 'g');
    expect((await world.cli('wait', '--group', 'g')).code).toBe(0);
    expect(project.landed('night').sort()).toEqual(['g.a', 'g.b', 'g.c', 'g.d', 'g.e']);

    const mesh = await world.client();
    const start = [{ name: 'x', command: ['true'], format: 'text' }];
    await mesh.groups.submit('late', world.workdir, [{ id: 'late.a', prompt: 'A', start }], {
      stopAt: new Date(Date.now() - 1),
    });
    expect(await mesh.groups.wait('late')).toMatchObject([{ reason: 'halted', started_at: null }]);
  });

  test('can be cancelled and retried whole, and --any gives each job once', async ({
    world,
    crew,
    project,
  }) => {
    const file = writePlan(project, ['A', 'B\nafter: a', 'C', 'D'], 'parallel = 2');
    crew.headless('mine', `${waitFor('go')}; ${WORK}`);
    await world.up();
    expect((await world.cli('plan', file, '--detach')).stdout).toBe('g\n');
    await until(() => crew.events('start').length === 2);
    await world.cli('cancel', '--group', 'g');
    expect([
      (await world.cli('report', '--group', 'g', '--exit-code')).code,
      crew.events('start').length,
    ]).toEqual([5, 2]);
    await crew.allGone();
    release(world, 'go');
    await world.cli('retry', '--group', 'g');
    const given: string[] = [];
    for (;;) {
      const { code, json } = await world.cli('wait', '--group', 'g', '--any', '--json');
      if (code !== 0) break;
      given.push(json.job_id);
    }
    expect([given.sort(), project.landed('night').sort()]).toEqual(
      [0, 1].map(() => ['g.a', 'g.b', 'g.c', 'g.d']),
    );
  });
});

test('a retry of a group says why it left a job, and retries the rest', async ({ world }) => {
  await world.up('--no-bridge');
  const loop = await world.submit('--group', 'g', '--type', 'loop', '--reviewer', 'human');
  const plain = await world.submit('--group', 'g');
  await world.cli('cancel', '--group', 'g');
  const { code, stdout, stderr } = await world.cli('retry', '--group', 'g');
  expect([code, stdout, stderr]).toEqual([
    8,
    expect.stringContaining(`${plain} pending`),
    expect.stringContaining(`Job ${loop} is a loop`),
  ]);
  expect((await world.cli('retry', '--group', 'g')).stderr).not.toContain('no job to retry');
});

// It is long because the job must use up its attempts before a retry is refused.
test('a resume of a group says why it left a job, and retries the rest', {
  timeout: 180_000,
  skip: !process.env.LONG,
}, async ({ world }) => {
  await world.up();
  const mesh = await world.client();
  const start = [{ name: 'absent', command: ['./absent'], format: 'text' }];
  await mesh.groups.submit('g', world.workdir, [{ id: 'spent', prompt: 'A', start }]);
  for (let attempt = 1; attempt < MAX_ATTEMPTS; attempt++) {
    await mesh.wait('spent');
    await mesh.groups.resume('g');
  }
  await mesh.groups.submit('g', world.workdir, [{ id: 'fresh', prompt: 'B', start }]);
  await mesh.groups.wait('g');
  const { code, stderr } = await world.cli('resume', '--group', 'g');
  expect([code, stderr, (await mesh.status('fresh')).attempt]).toEqual([
    8,
    expect.stringContaining(`Job spent has had ${MAX_ATTEMPTS} attempts`),
    2,
  ]);
});

test.for(['retry', 'resume'])(
  "%s --group leaves the verdict of a command that ran in somebody's shell",
  async (command, { world }) => {
    await world.up('--no-bridge');
    const mesh = await world.client();
    await mesh.groups.submit('g', world.workdir, []);
    await world.cli('run', '--group', 'g', '--id', 'mine', '--', './missing');
    expect((await world.cli(command, '--group', 'g')).code).toBe(0);
    expect(await mesh.status('mine')).toMatchObject({ reason: 'cannot_run', attempt: 1 });
  },
);

test('init writes settings that plan takes, from what it finds, and overwrites nothing', async ({
  world,
  project,
}) => {
  project.write({
    'package.json': '\ufeff{"scripts":{"test":"node --test"}}',
    'package-lock.json': '{}',
    '../bin/codex': '',
    'tasks.md': '- [ ] A\n',
  });
  chmodSync(join(world.dir, 'bin/codex'), 0o755);
  mkdirSync(join(world.workdir, 'deep'));
  const init = (cwd: string) =>
    world.spawn([...world.bin, 'init'], { cwd, env: { PATH: join(world.dir, 'bin') } }).done;
  expect([(await init(world.dir)).code, existsSync(join(world.dir, 'jobwire.toml'))]).toEqual([
    64,
    false,
  ]);
  expect((await init(join(world.workdir, 'deep'))).stdout).toContain('jobwire plan tasks.md');
  expect((await world.cli('plan', 'tasks.md', '--dry-run', '--json')).json).toMatchObject({
    start: ['codex'],
    setup: 'npm ci',
    check: 'npm test',
    land: 'night',
  });
  project.write({ 'jobwire.toml': '# mine' });
  expect([(await init(world.workdir)).code, project.read('jobwire.toml')]).toEqual([8, '# mine']);
});
