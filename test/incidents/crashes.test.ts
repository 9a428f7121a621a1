import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { startRedis, startRedisServer } from '../support/redis.ts';
import { waitersProxy } from '../support/waiters.ts';
import { STORES, test } from '../support/world.ts';

describe.concurrent('crashes', () => {
  test('incident 24: a bridge killed after the paste does not type again', async ({ world }) => {
    const agent = await world.tmuxAgent('work');
    await world.up('--no-bridge');
    const bridge = await world.start('bridge').ready();
    agent.onPaste = () => bridge.signal('SIGKILL');
    agent.onMessage = () => agent.say('On it.');
    const id = await world.submit('--agent-session', 'tmux:work');
    await bridge.done;
    expect(agent.messages).toEqual([]);

    await world.start('bridge').ready();

    await world.reaches(id, { status: 'running' });
    await world.witness(2000);
    expect(agent.pastes).toHaveLength(1);
    expect(agent.messages).toEqual(agent.pastes);
  });

  test('a bridge killed between its claim and the paste leaves the prompt to its successor', async ({
    world,
  }) => {
    const agent = await world.tmuxAgent('work');
    await world.up('--no-bridge');
    const proxy = await world.proxy();
    const bridge = await world
      .start('bridge', '--broker', `mqtt://127.0.0.1:${proxy.port}`)
      .ready();
    proxy.loses = (chunk) => chunk.includes('"kind":"prompt"') && bridge.child.kill('SIGKILL');
    const id = await world.submit('--agent-session', 'tmux:work');
    await bridge.done;

    await world.start('bridge').ready();

    await until(() => agent.messages.length > 0);
    expect(agent.pastes).toHaveLength(1);
    expect((await world.history(id)).map((entry) => entry.note)).toContain(
      'prompt: not_sent (the bridge restarted)',
    );
  });

  test('up starts a dead bridge again, and its bridge does not outlive it', async ({
    world,
    skip,
  }) => {
    skip(!world.ownBroker, 'it is about up itself');
    const up = await world.up();
    const statuses = await world.watch('jobwire/bridges/+/status');
    const childOf = async () =>
      Number((await world.spawn(['pgrep', '-P', `${up.child.pid}`]).done).stdout);
    process.kill(await childOf(), 'SIGKILL');
    await until(() => statuses.at(-1).online && statuses.at(-1).run !== statuses[0].run);
    expect(statuses.map((status) => status.online)).toContain(false);

    await up.kill();

    // The child shares our stderr pipe, so that closes only when the child has gone too.
    expect((await up.done).stderr).toContain('starting it again');
  });

  test.for(STORES)(
    'incident 33 on %s: a command whose reply is lost counts once',
    async (store, { world }) => {
      await world.useStore(store);
      await world.up('--no-bridge');
      const proxy = await world.proxy();
      let lost = 0;
      const loseOneReply = () => {
        const before = lost;
        proxy.loses = (chunk) => chunk.includes('"result"') && lost === before && ++lost > 0;
      };
      const via = ['--url', `mqtt://127.0.0.1:${proxy.port}`];

      loseOneReply();
      const id = await world.submit('--agent', 'human', ...via);
      loseOneReply();
      const cancelled = await world.cli('cancel', id, ...via);

      expect([lost, cancelled.code]).toEqual([2, 0]);
      expect((await world.cli('list', '--json')).jsonLines).toHaveLength(1);
      expect((await world.history(id)).map((entry) => entry.kind)).toEqual([
        'submitted',
        'decision',
      ]);
    },
  );

  test('a key means one job across a restart, and is refused with other content', async ({
    world,
  }) => {
    const up = await world.up('--no-bridge');
    const id = await world.submit('--key', 'nightly run: 1');
    await up.kill();
    await world.up('--no-bridge');

    expect(await world.submit('--key', 'nightly run: 1')).toBe(id);
    const other = await world.cli(
      'submit',
      '--key',
      'nightly run: 1',
      '--prompt',
      'Else',
      '--json',
    );
    expect([other.code, other.json.error.code]).toEqual([8, 'KEY_CONFLICT']);
  });

  test('incident 40: a Redis that evicts is refused, with the setting to change', async ({
    world,
  }) => {
    const redis = await startRedis(world.dir, ['--maxmemory-policy', 'allkeys-lru']);
    world.defer(redis.stop);
    const up = await world.cli('up', '--redis', redis.url);
    expect(up.code).toBe(8);
    expect(up.stderr).toMatch(/^jobwire: .*allkeys-lru.*maxmemory-policy noeviction.*\n$/);
  });

  test.for(STORES)(
    'kill -9 on %s loses no acknowledged report, and a wait rides it out',
    async (store, { world }) => {
      await world.useStore(store);
      let up = await world.up('--no-bridge');
      const id = await world.submit('--agent', 'human');
      const proxy = await waitersProxy(world);
      const waiter = world.start('wait', id, '--json', ...proxy.via);
      await until(() => proxy.following > 0);
      const acknowledged = new Set<string>();
      let sent = 0;

      for (let round = 1; round <= 3; round++) {
        const publishers = await Promise.all([0, 1, 2, 3].map(() => world.mqtt()));
        for (const publisher of publishers) {
          const next = () => {
            const report = { event: 'progress', id: `r${sent++}` };
            publisher.publish(
              `jobwire/jobs/${id}/events`,
              JSON.stringify(report),
              { qos: 1 },
              (error) => {
                if (error) return;
                acknowledged.add(report.id);
                if (acknowledged.size >= round * 1000) up.signal('SIGKILL');
                else next();
              },
            );
          };
          for (let inFlight = 0; inFlight < 50; inFlight++) next();
        }
        await up.done;
        up = await world.up('--no-bridge');
      }
      await world.cli('emit', '--job', id, '--event', 'completed');

      const kept = new Set((await world.history(id)).map((entry) => entry.report?.id));
      expect(acknowledged.size).toBeGreaterThanOrEqual(3000);
      expect([...acknowledged].filter((report) => !kept.has(report))).toEqual([]);
      expect([(await waiter.done).code, waiter.json.status]).toEqual([0, 'completed']);
    },
  );

  test('while Redis is down nothing is acknowledged and nothing times out', async ({
    world,
    skip,
  }) => {
    skip(!world.ownBroker, 'another broker acknowledges without the journal');
    const redis = await startRedisServer(world.dir, [
      '--appendonly',
      'yes',
      '--appendfsync',
      'always',
    ]);
    world.defer(redis.stop);
    const up = await world.up('--no-bridge', '--redis', redis.url);
    const { job_id: id } = await (await world.client()).submit({
      prompt: 'p',
      workdir: null,
      idleTimeoutMs: 20_000,
    });
    await redis.stop();
    await until(() => up.stderr.includes('the store failed'));

    const refused = await world.cli('emit', '--job', id, '--event', 'error');
    expect([refused.code, refused.stderr]).toEqual([3, expect.stringContaining('was not kept')]);
    world.defer((await startRedisServer(world.dir, ['--appendonly', 'yes'], redis.port)).stop);
    await until(() => up.stderr.includes('the store is back'));

    expect((await world.cli('emit', '--job', id, '--event', 'completed')).code).toBe(0);
    expect(await world.statuses(id)).toEqual(['pending', 'completed']);
  });
});
