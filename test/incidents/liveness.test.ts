import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { recorded } from '../support/scripted-agent.ts';
import { test } from '../support/world.ts';
import { BOTH, HERDRS, herdrIn, meshWithAgent } from './panes.ts';

describe.concurrent('liveness', () => {
  test.for(HERDRS)(
    "incident 4 on %s: herdr's working keeps a silent job alive",
    async (backend, { world }) => {
      const { agent, pane, run } = await meshWithAgent(world, backend);
      agent.onMessage = () => pane.setStatus('working');
      const id = await run('--idle-timeout', '1s');
      await world.witness(3500);
      expect(pane.metadata.$job).toBe(`${id} running`);
      await world.shell(agent.command('completed'));
      expect((await world.cli('wait', id)).code).toBe(0);
      expect(await world.statuses(id)).toEqual(['pending', 'running', 'completed']);
    },
  );

  test.for(BOTH)(
    'incident 9 on %s: a spinner is life and no progress',
    async (backend, { world }) => {
      const { agent, run } = await meshWithAgent(world, backend);
      const alerts = await world.watch('jobwire/alerts');
      const id = await run('--idle-timeout', '1s', '--stall-timeout', '2s');
      let seconds = 0;
      const spinner = setInterval(() => agent.work(++seconds), 150);
      world.defer(() => clearInterval(spinner));
      await world.reaches(id, { stalled: true });
      await world.witness(3000);

      expect(await world.statuses(id)).toEqual(['pending', 'running']);
      expect(alerts.filter((alert) => alert.job_id === id).map((alert) => alert.kind)).toEqual([
        'stalled',
      ]);
      const states = await world.watch(`jobwire/jobs/${id}/state`);
      await until(() => states.length > 0);
      agent.say('• Found the cause.');
      await until(() => states.some((state) => !state.stalled));
    },
  );

  test.for(BOTH)(
    'incident 10 on %s: a usage limit blocks, holds the queue and gets one continue',
    async (backend, { world }) => {
      const { agent, run, submit } = await meshWithAgent(world, backend);
      const id = await run('--idle-timeout', '2s', '--timeout', '10s');
      agent.answer("■ You've hit your usage limit. Try again in 10 seconds.");
      const next = await submit('--ready-timeout', '5s');
      const { reset_at } = await world.reaches(id, { status: 'blocked', reason: 'usage_limit' });

      await until(() => agent.messages.length > 1);
      expect(Date.now()).toBeGreaterThan(Date.parse(reset_at ?? ''));
      await world.reaches(id, { status: 'running' });
      await world.emit(id, 'completed');
      expect(agent.messages.slice(1)).toEqual(['continue']);
      expect(await world.statuses(id)).toEqual(['pending', 'running', 'blocked', 'completed']);
      agent.answer('• Done.');
      await world.reaches(next, { status: 'running' });
    },
  );

  test.for(['tmux', ...HERDRS])(
    'incident 11 on %s: an agent that leaves its shell is lost',
    async (backend, { world }) => {
      const { agent, run, submit, crash } = await meshWithAgent(world, backend);
      const liveness = await world.watch('jobwire/agents/+/liveness');
      const id = await run();
      const next = await submit('--ready-timeout', '2s');
      await world.reaches(next, { reason: 'queued' });
      await crash();

      const waited = await world.cli('wait', id, '--json');
      expect([waited.code, waited.json.reason, waited.json.evidence.detail]).toEqual([
        6,
        'agent_exited',
        expect.stringContaining('shell'),
      ]);
      expect((await world.history(id)).at(-1)?.screen).toBeTypeOf('string');
      await world.reaches(next, { status: 'undelivered', reason: 'not_ready' });
      expect(agent.pastes).toHaveLength(1);
      // A look that runs out of time reads `unknown` until the next one.
      await until(() => liveness.at(-1).status === 'gone');
    },
  );

  test.for(BOTH)(
    'incident 12 on %s: the agents of a killed bridge read unknown, and no job fails',
    async (backend, { world }) => {
      const herdr = backend === 'tmux' ? undefined : await herdrIn(world, backend);
      for (let at = 0; at < 10; at++) {
        if (herdr)
          herdr.addPane({ name: `a${at}`, cwd: world.workdir, ...recorded('claude/120/idle') });
        else await world.session(`a${at}`, 'sed -n s/^That.is.all/Working/p');
      }
      await world.up('--no-bridge');
      const bridge = await world.start('bridge').ready();
      const id = await world.submit(
        '--agent-session',
        `${herdr ? 'herdr' : 'tmux'}:a0`,
        ...(herdr ? [] : ['--agent', 'generic']),
        '--idle-timeout',
        '3s',
      );
      await world.reaches(id, { status: 'running' });
      await bridge.kill();
      await world.witness(4000);

      const liveness = await world.watch('jobwire/agents/+/liveness');
      await until(() => liveness.length === 10);
      expect(liveness.map((agent) => agent.status)).toEqual(Array(10).fill('unknown'));
      expect((await world.state(id)).status).toBe('running');
    },
  );

  test("incident 13: the will of a bridge's old connection is ignored", async ({ world }) => {
    await world.session('work', 'cat');
    await world.up('--no-bridge');
    await world.start('bridge', '--name', 'b').ready();
    const statuses = await world.watch('jobwire/bridges/b/status');
    const liveness = await world.watch('jobwire/agents/+/liveness');
    const old = await until(() => statuses[0]);
    // A cluster can hold a will back until after its client has connected to another node.
    const { Intake } = await import('../../store/intake.ts');
    const { Topics } = await import('../../protocol/topics.ts');
    const { openSqliteStore } = await import('../../store/sqlite.ts');
    const store = openSqliteStore(`${world.home}/jobwire.db`);
    world.defer(() => store.close());
    const will = JSON.stringify({ ...old, online: false, connection_id: 'earlier' });
    expect(
      await new Intake(store, new Topics('jobwire')).admit(old.$topic, Buffer.from(will)),
    ).toBeUndefined();

    await until(() => statuses.length > 1 && liveness.at(-1).status === 'idle');
    const id = await world.submit(
      '--agent-session',
      'tmux:work',
      '--agent',
      'generic',
      '--idle-timeout',
      '1s',
    );
    await world.reaches(id, { status: 'timed_out', reason: 'idle' });
    expect(statuses.every((status) => status.online)).toBe(true);
    expect(liveness.map((agent) => agent.status)).not.toContain('unknown');
  });

  test.for(BOTH)(
    "incident 44 on %s: Gemini CLI's quiet command neither blocks nor times out",
    async (backend, { world }) => {
      const { agent, pane, submit } = await meshWithAgent(world, backend, 'gemini', {
        fixed: recorded('gemini/120/idle'),
      });
      agent.onPaste = () =>
        setTimeout(() => agent.set({ fixed: recorded('gemini/120/working-shell-silent') }), 100);
      const id = await submit('--idle-timeout', '1s');
      await world.reaches(id, { status: 'running' });
      pane?.setStatus('blocked');
      await world.witness(3500);
      expect(await world.statuses(id)).toEqual(['pending', 'running']);
    },
  );

  test('a job rides out a herdr handoff, and is lost in a restart', async ({ world }) => {
    const { herdr, run } = await meshWithAgent(world, 'herdr 0.9');
    const id = await run('--idle-timeout', '2s');
    await herdr.handoff();
    await world.witness(3000);
    expect(await world.statuses(id)).toEqual(['pending', 'running']);
    await herdr.restart();
    await world.reaches(id, { status: 'lost' });
  });
});
