import {
  chmodSync,
  existsSync,
  mkdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { join as quote } from 'shlex';
import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { test, WAYS } from './crew.ts';

const WAIT = 'until [ -e go ]; do sleep 0.1; done';
const go = (world) => writeFileSync(join(world.workdir, 'go'), '');

describe.concurrent.each(WAYS)('an agent %s', (way) => {
  test('is started, does the job and is stopped with all that it began (S1, S5)', async ({
    world,
    crew,
  }) => {
    crew.add(way, 'mine', `env > seen; setsid sleep 500 >/dev/null 2>&1 & completed 'it is done'`);
    Object.assign(world.env, {
      MY_KEY: "a 'b'\n$c",
      JOBWIRE_REDIS_PASSWORD: 'secret',
      MQTT_PASSWORD: 'secret',
    });
    await world.up();
    const done = await world.cli('submit', '--start', 'mine', '--id', 'a', '--prompt', 'Fix $(it)');
    expect([done.code, done.stdout]).toEqual([0, 'a completed it is done\n']);
    expect(crew.prompts('a')).toEqual([
      expect.stringMatching(way === 'headless' ? /^Fix \$\(it\)$/ : /^Fix \$\(it\)\n\n\[jobwire]/),
    ]);
    const seen = readFileSync(join(world.workdir, 'seen'), 'utf8');
    for (const line of ['JOBWIRE_JOB=a\n', 'JOBWIRE_ATTEMPT=1\n', "MY_KEY=a 'b'\n$c\n"])
      expect(seen).toContain(line);
    expect(seen).not.toContain('secret');
    await crew.allGone();
  });

  test('that is killed gets the next attempt and is told why, up to --restarts (S3, J16)', async ({
    world,
    crew,
  }) => {
    crew.add(way, 'mine', 'started; kill -9 $AGENT; sleep 100');
    await world.up();
    const results = await world.watch('jobwire/jobs/+/result');
    const done = await world.cli(
      'submit',
      '--start',
      'mine',
      '--id',
      'a',
      '--restarts',
      '1',
      '--prompt',
      'Fix it',
      '--json',
    );
    expect(done.json).toMatchObject({
      status: 'lost',
      reason: 'agent_exited',
      attempt: 2,
      cause: 'crash',
    });
    const [first, second] = crew.prompts('a');
    expect(first).not.toContain('cause');
    expect(second).toMatch(/^Fix it\n\n.*cause: crash.*\nWork from an earlier attempt/);
    expect([...new Set(results.map(({ attempt }) => attempt))]).toEqual([2]);
    expect((await world.cli('explain', 'a')).stdout).toContain('Attempt 2 began.');

    crew.script(
      'mine',
      way === 'headless' ? 'cat > "$JOBWIRE_ATTEMPT"' : 'cat > "$JOBWIRE_ATTEMPT"; completed',
    );
    await world.cli('retry', 'a', '--message', 'Mind the cache');
    await world.reaches('a', { status: 'completed', attempt: 3, cause: 'retry' });
    expect(readFileSync(join(world.workdir, '3'), 'utf8')).toContain('Mind the cache');
    await crew.allGone();
  });

  test('outlives the mesh, which takes it up again (S1)', async ({ world, crew }) => {
    crew.add(way, 'mine', `started; touch begun; ${WAIT}; touch ended; completed late`);
    const mesh = await world.up();
    const id = await world.submit('--start', 'mine');
    await until(() => existsSync(join(world.workdir, 'begun')));
    await mesh.kill('SIGTERM');
    go(world);
    await until(() => existsSync(join(world.workdir, 'ended')));
    await world.up();
    await world.reaches(id, { status: 'completed', attempt: 1, detail: 'late' });
    expect(crew.events('start')).toHaveLength(1);
    await crew.allGone();
  });

  test('is stopped by a cancel and by the deadline, and further jobs wait for its place (S5)', async ({
    world,
    crew,
  }) => {
    crew.add(way, 'mine', 'started; sleep 100');
    await world.up('--max-agents', '1');
    const first = await world.submit('--start', 'mine');
    const second = await world.submit('--start', 'mine', '--timeout', '4s');
    await world.reaches(first, { status: 'running' });
    expect(
      (await world.reaches(second, { status: 'pending', reason: 'max_agents' })).detail,
    ).toContain('--max-agents');
    await world.cli('cancel', first);
    await world.reaches(second, { status: 'timed_out', reason: 'deadline' });
    await crew.allGone();
  });

  test('whose program is missing says so, and leaves nothing (S2)', async ({ world, crew }) => {
    crew.define('mine', {
      command: ['no-such-agent'],
      ...(way === 'headless' && { format: 'text' }),
    });
    await world.up();
    const done = await world.cli('submit', '--start', 'mine', '--prompt', 'Fix it');
    expect([done.code, done.stdout]).toEqual([
      1,
      expect.stringMatching(/error\/cannot_run .*"no-such-agent".*PATH/),
    ]);
    await crew.allGone();
  });
});

describe.concurrent('a started agent', () => {
  test('that stops at a login shows its screen (S2)', async ({ world, crew }) => {
    crew.define('mine', {
      command: ['/bin/sh', crew.script('mine', 'echo Welcome back; printf "Password: "; read x')],
    });
    await world.up();
    const done = await world.cli('submit', '--start', 'mine', '--prompt', 'Fix it');
    expect([done.code, done.stdout]).toEqual([
      1,
      expect.stringMatching(/error\/cannot_run .*login/),
    ]);
    expect(done.stderr).toContain('  | Welcome back\n  | Password:');
    await crew.allGone();
  });

  test('is left alive on a guess, and its late result counts (S5)', async ({ world, crew }) => {
    crew.inPane('mine', `started; ${WAIT}; completed`);
    await world.up();
    const id = await world.submit('--start', 'mine', '--idle-timeout', '1s');
    await until(async () =>
      (await world.history(id)).some(({ report }) => report?.event === 'started'),
    );
    await world.reaches(id, { status: 'timed_out', reason: 'idle' });
    const { command } = (await world.cli('attach', id, '--json')).json;
    await world.tmuxAt(
      join(world.dir, 'outer'),
      'new-session',
      '-d',
      quote([...world.bin, 'attach', id]),
    );
    await until(async () =>
      (await world.tmuxAt(join(world.dir, 'outer'), 'capture-pane', '-p')).includes('Working.'),
    );
    expect(command.slice(0, 3)).toEqual(['tmux', '-S', world.tmuxSocket]);
    // Attaching redraws the pane, which reopens the job until it has been silent again.
    await world.witness(2000);
    await world.reaches(id, { status: 'timed_out' });
    go(world);
    await world.reaches(id, { status: 'completed', late: true, attempt: 1 });
    await crew.allGone();
    expect((await world.cli('attach', id)).stderr).toContain('has no pane');
  });

  test('that outlives its tmux server is ended before the next begins, which finds the open request (S3, J16)', async ({
    world,
    crew,
  }) => {
    crew.inPane('mine', `started; ${quote(world.bin)} ask --key k --detail 'May I?' && completed`);
    await world.up();
    const id = await world.submit('--start', 'mine');
    const [request] = (await world.reaches(id, { reason: 'approval' })).approvals;
    await world.tmux('kill-server');
    const [old] = await until(() => crew.events('prompt').length === 2 && crew.events('start'));
    expect(crew.processes().map(({ pid }) => pid)).not.toContain(old.pid);
    expect(crew.events('overlap')).toEqual([]);
    await world.cli('approve', request.request_id);
    expect((await world.reaches(id, { status: 'completed', attempt: 2 })).approvals).toHaveLength(
      1,
    );
    await crew.allGone();
  });

  test('is not started by a bridge while a frozen one of its name could start it too (S3)', async ({
    world,
    crew,
  }) => {
    crew.add('headless', 'mine', 'completed');
    await world.up('--no-bridge');
    const frozen = await world.start('bridge').ready();
    frozen.signal('SIGSTOP');
    const second = await world.start('bridge').ready();
    const waiting = world.cli('submit', '--start', 'mine', '--id', 'a', '--prompt', 'Fix it');
    await until(() => second.stderr.includes('an earlier bridge of this name still runs'));
    expect(crew.prompts('a')).toEqual([]);
    await frozen.kill();
    expect([(await waiting).code, crew.prompts('a').length]).toEqual([0, 1]);
  });

  test('is not called silent by a bridge that has yet to take it over from a frozen one (J6)', async ({
    world,
    crew,
  }) => {
    const go = join(world.dir, 'go');
    crew.add('headless', 'mine', `until [ -e '${go}' ]; do echo Working; sleep 0.1; done`);
    await world.up('--no-bridge', '--idle-timeout', '5s');
    const frozen = await world.start('bridge').ready();
    const id = await world.submit('--start', 'mine', '--prompt', 'Fix it');
    await until(() => crew.prompts(id).length > 0);
    await world.reaches(id, { status: 'running' });
    frozen.signal('SIGSTOP');
    await world.start('bridge').ready();
    const silent = await world.submit('--prompt', 'Say nothing');
    await world.reaches(silent, { status: 'timed_out' });
    writeFileSync(go, '');
    await frozen.kill();
    await world.reaches(id, { status: 'completed' });
    expect(await world.statuses(id)).not.toContain('timed_out');
  });

  test('needs tmux, or --headless', async ({ world, crew }) => {
    crew.define('mine', { command: ['/bin/cat'] });
    const bin = join(world.dir, 'bin');
    mkdirSync(bin);
    for (const name of ['rm', 'ps']) symlinkSync(`/bin/${name}`, join(bin, name));
    await world.spawn([...world.bin, 'up'], { env: { PATH: bin } }).ready();
    const submit = ['submit', '--start', 'mine', '--prompt', 'Fix it'];
    expect((await world.cli(...submit)).stdout).toMatch(
      /cannot_run tmux is not installed.*--headless/,
    );
    expect((await world.cli(...submit, '--headless')).stdout).toMatch(/completed Fix it/);
  });

  test('at a usage limit hands over to its fallback, and is not started for the next job (S4)', async ({
    world,
    crew,
  }) => {
    const limit = {
      type: 'result',
      is_error: true,
      result: "You've hit your session limit · resets in 3 hours",
    };
    crew.headless('first', quote(['echo', JSON.stringify(limit)]), 'claude');
    crew.headless('second', 'completed');
    await world.up();
    const submit = async () =>
      (await world.cli('submit', '--start', 'first,second', '--prompt', 'Fix it', '--json')).json;
    expect(await submit()).toMatchObject({
      status: 'completed',
      agent: 'second',
      attempt: 2,
      cause: 'usage_limit',
    });
    expect(await submit()).toMatchObject({ status: 'completed', agent: 'second', attempt: 1 });
    const { reset_at } = await world.reaches(await world.submit('--start', 'first'), {
      status: 'blocked',
      reason: 'usage_limit',
    });
    expect(Date.parse(reset_at ?? '') - Date.now()).toBeGreaterThan(2.9 * 3_600_000);
    expect(crew.events('start')).toHaveLength(3);
  });

  test('resumes its conversation, and starts afresh once if that is refused', async ({
    world,
    crew,
  }) => {
    const claude = crew.script(
      'claude',
      `#!/bin/sh
      echo "$JOBWIRE_ATTEMPT $* $(head -c 8)" >> calls
      [ "$JOBWIRE_ATTEMPT" = 2 ] && { echo 'No conversation found' >&2; exit 1; }
      echo '{"type":"system","subtype":"init","session_id":"talk-1"}'
      [ "$JOBWIRE_ATTEMPT" = 1 ] && kill -9 $$
      echo '{"type":"result","subtype":"success","result":"Fixed"}'`,
    );
    chmodSync(claude, 0o755);
    crew.define('claude', { command: [claude] });
    await world.up();
    const done = await world.cli(
      'submit',
      '--start',
      'claude',
      '--headless',
      '--prompt',
      'Fix that',
      '--json',
    );
    expect(done.json).toMatchObject({ status: 'completed', attempt: 3, detail: 'Fixed' });
    expect(
      readFileSync(join(world.workdir, 'calls'), 'utf8').replaceAll(
        ' --output-format stream-json --verbose',
        '',
      ),
    ).toBe('1 -p Fix that\n2 --resume talk-1 -p Carry on\n3 -p Fix that\n');
  });

  test('is refused by a bridge that was given its login, until --allow-start (S7)', async ({
    world,
    crew,
  }) => {
    crew.headless('mine', 'completed');
    await world.up('--no-bridge');
    const token = (
      await world.cli('token', 'create', '--role', 'bridge', '--name', 'far', '--json')
    ).json.token;
    const bridge = (...more) =>
      world
        .spawn([...world.bin, 'bridge', '--name', 'far', ...more], {
          env: { JOBWIRE_TOKEN: token },
        })
        .ready();
    const submit = () =>
      world.cli('submit', '--start', 'mine', '--bridge', 'far', '--prompt', 'Fix it');
    const first = await bridge();
    expect(await submit()).toMatchObject({
      code: 8,
      stderr: expect.stringContaining('--allow-start'),
    });
    await first.kill('SIGTERM');
    await bridge('--allow-start');
    expect((await submit()).code).toBe(0);
  });
});

describe.concurrent('run', () => {
  test('can be queued with --detach, --after and --reserve, in the background or not', async ({
    world,
    crew,
  }) => {
    await world.up();
    const detach = async (input, ...words) =>
      (
        await world.spawn([...world.bin, 'run', '--detach', ...words], { input }).done
      ).stdout.trim();
    const first = await detach('piped\n', '--reserve', 'src', 'sh', '-c', `${WAIT}; cat >> order`);
    const second = await detach(
      '',
      '--reserve',
      'src',
      'sh',
      '-c',
      'echo second >> order; [ $JOBWIRE_ATTEMPT = 2 ]',
    );
    await world.reaches(second, { reason: 'reserving' });
    const third = world.start('run', '--id', 'c', '--after', first, 'cat', 'order');
    const fourth = world.start('run', '--id', 'd', '--after', first, 'touch', 'never');
    await until(
      () => fourth.stderr.includes('waits (after)') && third.stderr.includes('waits (after)'),
    );
    await fourth.kill('SIGINT');
    go(world);
    expect(await third.done).toMatchObject({ code: 0, stdout: expect.stringMatching(/^piped\n/) });
    await world.reaches(second, { status: 'error' });
    await world.cli('retry', second);
    await world.reaches(second, { status: 'completed' });
    expect([(await world.state('d')).status, existsSync(join(world.workdir, 'never'))]).toEqual([
      'cancelled',
      false,
    ]);
    await crew.allGone();
  });
});
