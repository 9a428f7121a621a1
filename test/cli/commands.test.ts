import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { connect, emit, submit, wait } from '../../index.ts';
import { freePort, until } from '../support/processes.ts';
import { STORES, test } from '../support/world.ts';

describe.concurrent('the command line', () => {
  test('wait on several jobs exits with the first argument that did not complete', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const [done, failed, cancelled, open] = await Promise.all(
      [1, 2, 3, 4].map((n) => world.submit('--group', n < 4 ? 'g' : 'other')),
    );
    await world.emit(done, 'completed');
    await world.emit(failed, 'error');
    expect((await world.cli('cancel', cancelled, '--detail', 'no need')).stdout).toBe(
      `${cancelled} cancelled no need\n`,
    );
    await world.emit(open, 'permission_required');

    const runs = await Promise.all([
      world.cli('wait', done, cancelled, failed),
      world.cli('wait', failed, cancelled),
      world.cli('wait', open, done, '--any'),
      world.cli('wait', open, '--until', 'blocked'),
      world.cli('wait', open, '--max-wait', '300ms'),
      world.cli('wait', 'nobody'),
      world.cli('resolve', done, '--error'),
      world.cli('output', open),
    ]);
    expect(runs.map((run) => run.code)).toEqual([5, 1, 0, 7, 124, 8, 8, 8]);
    expect(runs[0].lines).toHaveLength(3);
    expect((await world.cli('wait', '--group', 'g', '--json')).jsonLines).toHaveLength(3);
    expect((await world.cli('list', '--status', 'blocked', '--json')).json.job_id).toBe(open);
    expect((await world.cli('resolve', open, '--completed', '--json')).json.status).toBe(
      'completed',
    );
  });

  test('Ctrl-C leaves the job alone, and says how to go on', async ({ world }) => {
    await world.up('--no-bridge');
    const submitted = world.start('submit', '--agent', 'human', '--prompt', 'p');
    const [, id] = await until(() => /job (\w+)/.exec(submitted.stderr));
    submitted.signal('SIGINT');
    expect((await submitted.done).code).toBe(130);
    expect(submitted.stderr).toMatch(new RegExp(`jobwire wait ${id}.*jobwire cancel ${id}`));
    expect((await world.state(id)).status).toBe('pending');
  });

  test('a terminal gets a live status line, which agents cannot put escape sequences in', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const id = await world.submit();
    await world.session(
      'user',
      'bash',
      '-c',
      `'${world.bin.join("' '")}' wait ${id}; echo "exit $?"; sleep 60`,
    );
    const screen = () => world.tmux('capture-pane', '-p', '-t', 'user');
    await world.emit(id, 'progress', { detail: '\x1b]2;owned\x07step one' });
    await until(async () => /^\S \d+s \w+ running step one\n/.test(await screen()));
    await world.emit(id, 'completed', { detail: '\x1b]2;owned\x07done' });
    await until(async () => (await screen()).includes('exit'));
    expect((await screen()).trim()).toBe(`${id} completed done\nexit 0`);
    expect(await world.tmux('display', '-p', '#{pane_title}')).not.toContain('owned');
  });

  test('output gives the result file as it was, and logs follows to the end', async ({ world }) => {
    await world.up('--no-bridge');
    const id = await world.submit();
    const follower = world.start('logs', id, '--follow', '--json');
    await until(() => follower.stdout);
    const answer = '- één\n\n'.repeat(30_000);
    await world.spawn(
      [
        ...world.bin,
        'emit',
        '--job',
        id,
        '--event',
        'completed',
        '--detail',
        '- short',
        '--data',
        '{"n":1}',
        '--result-file',
        '-',
      ],
      { input: answer },
    ).done;

    expect((await world.cli('output', id)).stdout).toBe(answer);
    expect((await world.cli('status', id, '--json')).json).toMatchObject({
      detail: '- short',
      data: { n: 1 },
    });
    expect((await follower.done).jsonLines.map((entry) => entry.status)).toEqual([
      'pending',
      'completed',
    ]);
    expect((await world.cli('logs', id, '--after', '1')).lines).toEqual([
      expect.stringContaining('- short'),
    ]);
  });

  test('bad usage exits 64 with one line, or with JSON', async ({ world }) => {
    writeFileSync(join(world.workdir, 'latin1.txt'), Buffer.from('caf\xe9', 'latin1'));
    const cases = [
      [['submit', '--prompt', 'p', '--timeout', '5 bananas'], /duration/],
      [['submit', '--prompt-file', 'missing.txt'], /missing.txt.*ENOENT/],
      [['submit', '--prompt-file', 'latin1.txt'], /Save it as UTF-8/],
      [['submit', '--prompt-file', '/dev/zero'], /over the limit of 256 KiB/],
      [['emit', '--job', '../x', '--event', 'started'], /job id/],
      [['emit', '--job', 'x', '--event', 'done'], /completed/],
      [['wait'], /--group/],
      [['stats'], /Did you mean status/],
    ] as const;
    for (const [args, why] of cases) {
      const { code, stderr } = await world.cli(...args);
      expect([code, stderr]).toEqual([64, expect.stringMatching(why)]);
      expect(stderr).toMatch(/^jobwire: .*\n$/);
    }
    const unreachable = await world.cli('status', 'x', '--json');
    expect([unreachable.code, unreachable.json.error.code]).toEqual([3, 'MESH_UNREACHABLE']);
  });

  test.for(STORES)(
    'a mesh that cannot start on %s says why in one line',
    async (store, { world }) => {
      await world.useStore(store);
      await world.up('--no-bridge');
      const elsewhere = { env: { JOBWIRE_HOME: join(world.dir, 'other'), JOBWIRE_REDIS: '' } };
      const runs = await Promise.all([
        world.cli('up', '--port', '0'),
        world.spawn([...world.bin, 'up'], elsewhere).done,
        world.cli('up', '--redis', `redis://:hunter2@127.0.0.1:${await freePort()}`),
      ]);
      expect(runs.map((run) => [run.code, run.stderr])).toEqual([
        [
          8,
          expect.stringMatching(/^jobwire: Another jobwire is already running.*JOBWIRE_HOME.*\n$/),
        ],
        [8, expect.stringMatching(/^jobwire: Port \d+ .* is in use.*--port.*\n$/)],
        [
          3,
          expect.stringMatching(/^jobwire: Cannot reach Redis at 127(?!.*hunter2).*--redis.*\n$/),
        ],
      ]);
      expect((await world.cli('submit', '--prompt', 'p', '--detach')).code).toBe(0);
      expect(statSync(join(world.home, 'operator-token')).mode & 0o777).toBe(0o600);
    },
  );

  test.for(STORES)(
    'on %s a final job leaves the topics and stays readable, until --keep',
    async (store, { world }) => {
      await world.useStore(store);
      const up = await world.up('--no-bridge', '--retention', '300ms');
      const seen = await world.watch('jobwire/jobs/+/result');
      const [id, open] = [await world.submit('--key', 'k'), await world.submit()];
      await world.emit(id, 'error', { result: 'why' });
      await until(() => seen.at(-1).$text === '');
      await world.emit(id, 'completed');
      await up.kill();
      const again = await world.up('--no-bridge');

      const retained = await world.watch('jobwire/jobs/#');
      expect((await world.cli('wait', id)).code).toBe(1);
      expect((await world.cli('output', id)).stdout).toBe('why');
      expect((await world.history(id)).map((entry) => entry.outcome)).toEqual([
        undefined,
        'applied',
        'refused',
      ]);
      expect(retained.map((message) => message.$topic)).toEqual([`jobwire/jobs/${open}/state`]);
      await again.kill('SIGTERM');

      await world.up('--no-bridge', '--keep', '1s');
      await until(() =>
        world.state(id).then(
          () => false,
          (error) => error.code === 'UNKNOWN_JOB',
        ),
      );
      expect((await world.cli('status', id)).code).toBe(8);
      expect((await world.cli('list', '--json')).json.job_id).toBe(open);
      expect(await world.submit('--key', 'k')).not.toBe(id);
    },
  );

  test('the library submits, emits and waits, and a signal ends only the wait', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const at = { url: world.url, home: world.home };
    const { job_id: jobId } = await submit({ ...at, prompt: 'p', workdir: world.workdir });
    await expect(wait(jobId, { ...at, signal: AbortSignal.timeout(200) })).rejects.toMatchObject({
      name: 'TimeoutError',
    });
    await expect(submit({ ...at, prompt: ' \n' })).rejects.toMatchObject({ code: 'BAD_USAGE' });

    const mesh = await connect(at);
    const waiting = Promise.all([mesh.wait(jobId), mesh.wait(jobId)]);
    expect(await emit({ ...at, jobId, event: 'completed', data: [1] })).toMatchObject({
      via: 'mesh',
    });
    expect(await waiting).toMatchObject([{ data: [1] }, { data: [1] }]);
    await mesh.close();
  });
});
