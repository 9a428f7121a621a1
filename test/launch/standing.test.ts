import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { test } from './crew.ts';

describe.concurrent('standing agents (S6)', () => {
  test('take jobs, come back after a crash, and go when they are stopped', async ({
    world,
    crew,
  }) => {
    crew.inPane('mine', 'started; grep -q "cause: crash" && completed || kill -9 $AGENT');
    await world.up();
    const started = await world.cli(
      'agent',
      'start',
      'w',
      '--agent',
      'mine',
      '--count',
      '2',
      '--json',
    );
    expect(started.jsonLines.map(({ name, role, ready }) => [name, role, ready])).toEqual([
      ['w-1', 'w', true],
      ['w-2', 'w', true],
    ]);
    const ids = [
      await world.submit('--agent-session', 'tmux:w-1'),
      await world.submit('--agent-session', 'tmux:w-1'),
      await world.submit('--role', 'w'),
    ];
    for (const id of ids) await world.reaches(id, { status: 'completed', attempt: 2 });
    expect(crew.prompts()).toHaveLength(6);
    await world.cli('agent', 'stop', 'w');
    await crew.allGone();
  });

  test('read as ready at no moment after a reboot, until they are up again', async ({
    world,
    crew,
  }) => {
    crew.inPane('mine', 'completed');
    const mesh = await world.up();
    await world.cli('agent', 'start', 'w', '--agent', 'mine', '--role', 'r');
    await mesh.kill('SIGKILL');
    await world.tmux('kill-server');
    for (const { pid } of crew.processes()) crew.kill(pid);
    const again = await world.up('--no-bridge');
    const seen = await world.watch('jobwire/agents/+/liveness');
    const id = await world.submit('--role', 'r');
    await world.witness(1000);
    expect(seen.length).toBeGreaterThan(0);
    expect(seen.filter(({ ready }) => ready)).toEqual([]);
    expect((await world.history(id)).filter(({ cause }) => cause?.kind === 'given')).toEqual([]);
    await again.kill('SIGTERM');
    await world.up();
    await world.reaches(id, { status: 'completed', attempt: 1 });
  });

  test('that cannot start show their screen and are not kept', async ({ world, crew }) => {
    crew.define('mine', {
      command: ['/bin/sh', crew.script('mine', 'echo Please log in; exit 3')],
    });
    await world.up();
    const failed = await world.cli('agent', 'start', 'w', '--agent', 'mine');
    expect([failed.code, failed.stderr]).toEqual([
      64,
      expect.stringMatching(/\| Please log in\n.*status 3/),
    ]);
    await crew.allGone();
    await until(async () => (await world.cli('agent', 'list', '--json')).stdout === '');
  });

  test("leave a person's session of the same name alone", async ({ world, crew }) => {
    crew.inPane('mine', 'completed');
    await world.session('w', 'sleep', '100');
    await world.up();
    expect((await world.cli('agent', 'start', 'w', '--agent', 'mine')).stderr).toContain(
      'duplicate session',
    );
    expect(await crew.sessions()).toEqual(['w']);
  });
});
