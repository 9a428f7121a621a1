import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { STORES, test } from '../support/world.ts';
import { captured, isRunning, play, SSE } from './jobs.ts';

const STALL = ['--stall-timeout', '1s', '--first-output-timeout', '20s'];

describe.concurrent('headless runs', () => {
  test('a plain command passes its input and output through, and its exit status is the report', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const run = (script: string, ...flags: string[]) =>
      world.spawn([...world.bin, 'run', ...flags, '--', 'sh', '-c', script], { input: 'in\n' })
        .done;
    const [ok, failed, missing] = await Promise.all([
      run('cat; echo note >&2', '--key', 'k'),
      run('echo so far; exit 9', '--json'),
      world.cli('run', 'no-such-command', '--json'),
    ]);
    expect([ok.code, ok.stdout, ok.stderr]).toEqual([0, 'in\n', expect.stringContaining('note\n')]);
    expect([failed.code, failed.json.data]).toEqual([1, { exit_code: 9 }]);
    expect((await world.cli('output', failed.json.job_id)).stdout).toBe('so far\n');
    expect([missing.code, missing.stderr]).toEqual([
      1,
      expect.stringContaining('Command not found'),
    ]);

    const again = await run('cat; echo note >&2', '--key', 'k');
    expect([again.code, again.stdout, again.stderr]).toEqual([
      0,
      '',
      expect.stringContaining('not run again'),
    ]);
  });

  test('incidents 25, 26 and 29: pings stall, slow thinking does not, and silence has its own name', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const alerts = await world.watch('jobwire/alerts');
    const thinking = Array(5).fill([SSE.thinking, 1200]).flat();
    const [pinging, slow, silent] = await Promise.all([
      play(world, [[SSE.start(), SSE.text('One'), SSE.pings]], ...STALL),
      play(
        world,
        [[SSE.start(), ...thinking, SSE.text('Done'), SSE.end]],
        '--stall-timeout',
        '3s',
        '--first-output-timeout',
        '20s',
      ),
      play(world, [[SSE.pings]], '--first-output-timeout', '2s'),
    ]);
    const ends = await Promise.all([pinging, slow, silent].map(({ runner }) => runner.done));

    expect(ends.map(({ code, json }) => [code, json.status, json.reason])).toEqual([
      [2, 'timed_out', 'stalled'],
      [0, 'completed', null],
      [2, 'timed_out', 'first_output'],
    ]);
    expect(
      alerts.filter((alert) => alert.job_id === pinging.id).map((alert) => alert.kind),
    ).toEqual(['stalled']);
    expect(await isRunning(world, pinging.pids()[0])).toBe(false);
  });

  test('incidents 27 and 28: a stall is retried or accepted only if no tool was called', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const begun = [SSE.start(), SSE.text('Half')];
    const [retried, tool, accepted] = await Promise.all([
      play(
        world,
        [
          [...begun, SSE.pings],
          [SSE.start(), SSE.text('Whole'), SSE.end],
        ],
        ...STALL,
        '--retries',
        '2',
      ),
      play(
        world,
        [[...begun, SSE.tool, SSE.pings]],
        ...STALL,
        '--retries',
        '2',
        '--accept-partial',
      ),
      play(world, [[...begun, SSE.pings]], ...STALL, '--accept-partial'),
    ]);
    await Promise.all([retried, tool, accepted].map(({ runner }) => runner.done));

    expect(retried.runner.json).toMatchObject({ status: 'completed', attempt: 2, detail: 'Whole' });
    expect([tool.runner.json.reason, tool.pids().length]).toEqual(['stalled', 1]);
    expect((await world.cli('output', tool.id, '--json')).json).toMatchObject({
      text: null,
      partial: 'Half',
      interrupted: true,
    });
    expect(accepted.runner.json).toMatchObject({
      status: 'completed',
      reason: 'partial',
      data: { partial: true },
    });
    expect((await world.cli('output', accepted.id)).stdout).toBe('Half');
  });

  test.for(STORES)(
    'incident 30 on %s: a killed runner leaves its prompt and checkpoints, and can be retried',
    async (store, { world }) => {
      await world.useStore(store);
      const up = await world.up('--no-bridge');
      const first = [SSE.start(), SSE.text('One, '), 300, SSE.text('two'), SSE.pings];
      const { runner, id, pids } = await play(
        world,
        [first, [SSE.start(), SSE.text('All'), SSE.end]],
        '--heartbeat-timeout',
        '3s',
      );
      await until(async () => (await (await world.client()).output(id)).partial === 'One, two');
      await runner.kill();
      await up.kill();
      await world.up('--no-bridge');

      expect((await world.cli('wait', id)).code).toBe(6);
      expect(await isRunning(world, pids()[0])).toBe(false);
      expect((await world.cli('output', id)).stdout).toBe(
        '[jobwire: interrupted output of attempt 1, not an answer]\nOne, two',
      );
      expect((await world.cli('output', id, '--prompt')).stdout).toContain('stream.mjs');

      const retried = await world.cli('retry', id, '--json');
      expect([retried.code, retried.json]).toMatchObject([
        0,
        { attempt: 2, usage: { input_tokens: 20, output_tokens: 6 } },
      ]);
      expect((await world.cli('output', id, '--attempt', '1', '--json')).json.partial).toBe(
        'One, two',
      );
    },
  );

  test('incident 31: a stored reply appears once after a kill, without its checkpoints', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const { runner, id } = await play(
      world,
      [[SSE.start(), SSE.text('The '), 1200, SSE.text('reply'), SSE.end, 60_000]],
      '--heartbeat-timeout',
      '3s',
    );
    await world.reaches(id, { status: 'completed' });
    await runner.kill();

    expect((await world.cli('output', id, '--json')).json).toMatchObject({
      text: 'The reply',
      partial: null,
      next: 0,
    });
    expect((await world.cli('output', id, '--follow')).stdout).toBe('The reply');
    expect((await world.history(id)).filter((entry) => entry.report)).toHaveLength(1);
  });

  test('incidents 32 and 47: exit 0 completes nothing, and refusals show in the result', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const noResult = captured('claude/api-failure-500')
      .split('\n')
      .filter((line) => !line.includes('"type":"result"'))
      .join('\n');
    const ends = await Promise.all(
      [noResult, captured('claude/api-failure-400'), captured('claude/needs-approval')].map(
        async (stream) => (await play(world, [[stream]], '--format', 'claude')).runner.done,
      ),
    );
    expect(ends.map(({ code, json }) => [code, json.reason])).toEqual([
      [1, 'no_result'],
      [1, null],
      [0, null],
    ]);
    expect(ends[2].json).toMatchObject({
      detail: expect.stringMatching(/^Refused: Bash/),
      data: { refusals: [{ tool: 'Bash' }] },
    });
  });

  test('incident 37: followers get a retraction, no result comes between, and tokens carry on', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const results = await world.watch('jobwire/jobs/+/result');
    const go = join(world.dir, 'go');
    const scripts = [
      [SSE.start(100), SSE.text('Wrong'), { until: go }, SSE.overloaded],
      [SSE.start(200), SSE.text('Right'), SSE.end],
    ];
    const { runner, id } = await play(world, scripts, '--retries', '1');
    const follower = await world.start('output', id, '--follow').ready(/Wrong/);
    writeFileSync(go, '');

    expect((await follower.done).stdout).toMatch(
      /^Wrong\n\[jobwire: retracted: attempt 1.*\]\nRight$/,
    );
    expect((await runner.done).json).toMatchObject({
      usage: { input_tokens: 300, output_tokens: 6 },
      attempt_usage: [{ input_tokens: 100 }, { input_tokens: 200 }],
    });
    expect(results.map((result) => result.status)).toEqual(['completed']);
  });

  test('a budget counts every attempt, and ends the job with its reason', async ({ world }) => {
    await world.up('--no-bridge');
    const [tokens, cost] = await Promise.all([
      play(
        world,
        [
          [SSE.start(100), SSE.overloaded],
          [SSE.start(100), SSE.pings],
        ],
        '--retries',
        '3',
        '--max-tokens',
        '150',
      ),
      play(world, [[captured('claude/success')]], '--format', 'claude', '--max-cost', '0.0000001'),
    ]);
    expect((await tokens.runner.done).json).toMatchObject({
      status: 'error',
      reason: 'max_tokens',
      attempt: 2,
    });
    expect((await cost.runner.done).json).toMatchObject({ status: 'error', reason: 'max_cost' });
    expect((await world.cli('output', cost.id)).stdout).not.toBe('');
  });

  test.for(['cancel', 'SIGTERM', 'deadline'])(
    'incident 46: a run ended by %s leaves no process',
    async (how, { world }) => {
      await world.up('--no-bridge');
      const script = `trap 'touch signalled; exit 0' TERM; (trap '' TERM; setsid sleep 300 & echo $!) > worker; echo up; sleep 300 & wait`;
      const runner = world.start(
        'run',
        '--timeout',
        how === 'deadline' ? '7s' : '1h',
        '--',
        'sh',
        '-c',
        script,
      );
      await runner.ready(/up/);
      if (how === 'cancel') await world.cli('cancel', /job (\w+)/.exec(runner.stderr)?.[1] ?? '');
      if (how === 'SIGTERM') runner.signal('SIGTERM');

      expect((await runner.done).code).toBe(how === 'deadline' ? 2 : 5);
      expect(existsSync(join(world.workdir, 'signalled'))).toBe(true);
      expect(
        await isRunning(world, Number(readFileSync(join(world.workdir, 'worker'), 'utf8'))),
      ).toBe(false);
    },
  );

  test('a piped prompt is stored, and each attempt gets it', async ({ world }) => {
    await world.up('--no-bridge');
    const emit = `'${world.bin.join("' '")}' emit --job "$JOBWIRE_JOB" --event progress`;
    const script = `cat; test "$JOBWIRE_ATTEMPT" != 1 || exit 75; ${emit}`;
    const ran = await world.spawn(
      [...world.bin, 'run', '--retries', '1', '--', 'sh', '-c', script],
      { input: 'the task\n' },
    ).done;
    expect([ran.code, ran.stdout]).toEqual([0, 'the task\nthe task\n']);
    const id = /job (\w+)/.exec(ran.stderr)?.[1] ?? '';
    expect((await world.history(id)).map(({ outcome }) => outcome)).not.toContain('superseded');
    expect((await world.cli('retry', id)).stdout).toBe('the task\n');
  });

  test('a run outlasts the mesh, and its result comes by the spool', async ({ world }) => {
    const up = await world.up('--no-bridge');
    const go = join(world.dir, 'go');
    const { runner, id } = await play(world, [
      [SSE.start(), SSE.text('A'), { until: go }, SSE.text('B'), SSE.end],
    ]);
    await world.reaches(id, { status: 'running' });
    await up.kill();
    writeFileSync(go, '');
    await until(() => runner.stderr.includes('the result waits in'));
    await world.up('--no-bridge');
    expect([(await runner.done).code, runner.json.detail]).toEqual([0, 'AB']);
  });

  test.runIf(process.platform === 'linux')(
    '200 MB of output keeps the runner under 150 MB, and 768 KiB is stored',
    async ({ world }) => {
      await world.up('--no-bridge');
      const script =
        'yes "a line of ordinary output" | head -c 200000000; grep VmHWM /proc/$PPID/status >&2';
      const ran = await world.spawn([
        'sh',
        '-c',
        '"$@" | wc -c',
        'sh',
        ...world.bin,
        'run',
        '--',
        'sh',
        '-c',
        script,
      ]).done;
      const id = /job (\w+)/.exec(ran.stderr)?.[1] ?? '';

      expect(Number(ran.stdout)).toBe(200_000_000);
      const peakBytes = 1024 * Number(/VmHWM:\s*(\d+)/.exec(ran.stderr)?.[1]);
      console.log(`the runner's peak: ${Math.round(peakBytes / 1e6)} MB`);
      expect(peakBytes).toBeLessThan(150e6);
      expect((await world.state(id)).data).toMatchObject({ truncated: true });
      expect((await world.cli('output', id)).stdout).toHaveLength(768 * 1024);
    },
  );
});
