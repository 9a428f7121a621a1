import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import { freePort, until } from '../support/processes.ts';
import { waitersProxy } from '../support/waiters.ts';
import { STORES, test } from '../support/world.ts';

describe.concurrent('verdicts', () => {
  test.for(STORES)(
    'incident 1 on %s: a late completion replaces a timeout',
    async (store, { world }) => {
      await world.useStore(store);
      const agent = await world.tmuxAgent('review');
      agent.onMessage = () => agent.say('Reading.');
      await world.up();
      const alerts = await world.watch('jobwire/alerts');
      const results = await world.watch('jobwire/jobs/+/result');

      const submit = await world.cli(
        'submit',
        '--agent-session',
        'tmux:review',
        '--prompt',
        'Review',
        '--idle-timeout',
        '1s',
        '--json',
      );
      expect([submit.code, submit.json]).toMatchObject([
        2,
        { status: 'timed_out', reason: 'idle', final: false },
      ]);
      const waiter = world.start('wait', submit.json.job_id, '--final', '--json');
      expect((await world.shell(agent.command('completed', 'Looks good'))).code).toBe(0);

      await waiter.done;
      expect(waiter.code).toBe(0);
      expect(waiter.json).toMatchObject({
        status: 'completed',
        late: true,
        revised_from: 'timed_out',
        detail: 'Looks good',
      });
      await until(() => alerts.length === 2 && results.length === 2);
      expect(alerts.map((alert) => alert.kind)).toEqual(['timed_out', 'late']);
      expect(results.map((result) => result.status)).toEqual(['timed_out', 'completed']);
    },
  );

  test('incident 2: reports alone keep a job with a still screen running', async ({ world }) => {
    const agent = await world.tmuxAgent('tests');
    agent.onMessage = () => agent.say('Started the tests in the background.');
    await world.up();
    const id = await world.submit('--agent-session', 'tmux:tests', '--idle-timeout', '3s');
    await world.reaches(id, { status: 'running' });

    const reporting = setInterval(() => void world.emit(id, 'progress'), 500);
    await world.witness(7000);
    clearInterval(reporting);
    await world.shell(agent.command('completed'));

    expect(await world.statuses(id)).toEqual(['pending', 'running', 'completed']);
  });

  test.for(['a bridge', 'a waiter'])(
    'incident 3: %s collects reports that reach only the disk',
    async (collector, { world }) => {
      const byBridge = collector === 'a bridge';
      const agent = await world.tmuxAgent('sandboxed');
      agent.onMessage = () => agent.say('Working.');
      await world.up(...(byBridge ? [] : ['--no-bridge']));
      const nowhere = `mqtt://127.0.0.1:${await freePort()}`;
      const id = await world.submit(
        '--idle-timeout',
        '6s',
        ...(byBridge ? ['--agent-session', 'tmux:sandboxed'] : ['--agent', 'human']),
      );
      const waiter = byBridge ? undefined : world.start('wait', id);
      if (byBridge) await world.reaches(id, { status: 'running' });
      const emit = (event: string) =>
        world.cli('emit', '--job', id, '--event', event, '--url', nowhere);

      let witnessed = false;
      void world.witness(9000).then(() => (witnessed = true));
      while (!witnessed) {
        expect(await emit('progress')).toMatchObject({
          code: 0,
          stderr: expect.stringContaining('was saved'),
        });
        await sleep(500);
      }
      await emit('completed');

      await world.reaches(id, { status: 'completed', late: false });
      expect(await world.statuses(id)).toEqual(['pending', 'running', 'completed']);
      expect((await waiter?.done)?.code).toBe(byBridge ? undefined : 0);
      await until(() => readdirSync(join(world.workdir, '.jobwire/spool')).length === 0);
    },
  );

  test('incident 5: no evidence extends the deadline, or reopens the job after it', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const id = await world.submit('--agent', 'human', '--timeout', '2s');
    const reporting = setInterval(() => void world.emit(id, 'progress'), 100);
    const waited = await world.cli('wait', id, '--json');
    await until(async () => (await world.history(id)).at(-1)?.outcome === 'refused');
    clearInterval(reporting);

    expect([waited.code, waited.json]).toMatchObject([
      2,
      { status: 'timed_out', reason: 'deadline' },
    ]);
    expect(
      Date.parse(waited.json.ended_at) - Date.parse(waited.json.created_at),
    ).toBeGreaterThanOrEqual(1900);
    expect((await world.state(id)).revision).toBe(waited.json.revision);
  });

  test.for(STORES)(
    'incident 6 on %s: the sweep and a completion at once end completed',
    async (store, { world }) => {
      await world.useStore(store);
      await world.up('--no-bridge');
      const mesh = await world.client();
      const timed = Array.from({ length: 40 }, async (_, at) => {
        const { job_id } = await mesh.submit({
          prompt: 'race',
          workdir: null,
          idleTimeoutMs: at === 0 ? 60_000 : 1000,
        });
        // The first surely comes before the sweep and the last after it; the rest straddle it.
        if (at === 39) await mesh.wait(job_id);
        else if (at > 0) await sleep(850 + at * 8);
        await mesh.emit({ jobId: job_id, event: 'completed' });
        return job_id;
      });
      const ids = await Promise.all(timed);

      expect((await world.cli('wait', '--final', ...ids)).code).toBe(0);
      const stories = new Set<string>();
      for (const id of ids) {
        const history = await world.history(id);
        expect(history.map((entry) => entry.revision)).toEqual(history.map((_, at) => at + 1));
        stories.add(
          `${history.map((entry) => entry.status).join()} late=${(await world.state(id)).late}`,
        );
      }
      expect([...stories].sort()).toEqual([
        'pending,completed late=false',
        'pending,timed_out,completed late=true',
      ]);
    },
  );

  test('incident 7: a wait gives one answer before, during, after and across a disconnection', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const [steady, proxy] = [await waitersProxy(world), await waitersProxy(world)];
    const id = await world.submit('--agent', 'human');

    const before = world.start('wait', id, ...steady.via);
    const cutOff = world.start('wait', id, ...proxy.via);
    await until(() => steady.following > 0 && proxy.following > 0);
    proxy.cut();

    const during = [0, 1, 2].map(() => world.start('wait', id, ...steady.via));
    await until(() => steady.following > 1);
    await world.emit(id, 'error');
    await before.done;
    const after = world.start('wait', id);
    const tokenless = world.spawn([...world.bin, 'wait', id], {
      env: { JOBWIRE_HOME: join(world.dir, 'none') },
    });
    expect(cutOff.code).toBeUndefined();
    proxy.open = true;

    const waiters = await Promise.all(
      [before, cutOff, ...during, after, tokenless].map((waiter) => waiter.done),
    );
    expect(waiters.map((waiter) => waiter.code)).toEqual([1, 1, 1, 1, 1, 1, 1]);
  });

  test.for(['the mesh', 'only the broker'])(
    'incident 8: no job times out when %s has slept',
    async (sleeper, { world }) => {
      const frozen = await (sleeper === 'the mesh' ? world.up('--no-bridge') : world.broker());
      if (sleeper !== 'the mesh') await world.start('registry').ready();
      const mesh = await world.client();
      const limits = { idleTimeoutMs: 4000, timeoutMs: 4500 };
      const jobs = await Promise.all(
        Array.from({ length: 20 }, () => mesh.submit({ prompt: 'p', workdir: null, ...limits })),
      );

      frozen.signal('SIGSTOP');
      await sleep(11_500);
      frozen.signal('SIGCONT');
      await world.witness(100);

      for (const { job_id } of jobs) expect(await world.statuses(job_id)).toEqual(['pending']);
      const { value: gap } = await mesh.alerts().next();
      expect([gap.kind, gap.duration_ms > 10_000]).toEqual(['gap', true]);
      await world.reaches(jobs[0].job_id, { status: 'timed_out', reason: 'idle' });
    },
  );
});
