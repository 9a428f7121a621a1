import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { BROKERS, test, type World } from '../support/world.ts';

async function startPair(world: World, broker: (typeof BROKERS)[number], ...writerArgs: string[]) {
  world.useBroker(broker);
  await world.useStore('redis');
  await world.broker();
  const writer = await world.start('registry', ...writerArgs).ready();
  const standby = await world.start('registry').ready(/ready as a standby/);
  return { writer, standby, mesh: await world.client() };
}

/** What a new subscriber is given, by topic. */
async function retained(world: World) {
  const client = await world.mqtt({ username: 'x', password: world.token });
  const found: Record<string, any> = {};
  client.on('message', (topic, payload, { retain }) => {
    if (retain) found[topic] = JSON.parse(payload.toString());
  });
  await client.subscribeAsync(['jobwire/jobs/#', 'jobwire/bridges/+/orders/+']);
  await client.unsubscribeAsync('jobwire/jobs/#');
  await client.endAsync();
  return found;
}

describe.concurrent('failover', () => {
  test.for(BROKERS)('on %s a standby takes over after kill -9', async (broker, { world }) => {
    const { writer, standby, mesh } = await startPair(world, broker);
    const { job_id } = await mesh.submit({ prompt: 'p', workdir: null });
    const results = await world.watch('jobwire/jobs/+/result');
    const agent = await world.mqtt();
    expect(standby.stderr).not.toContain('took over');

    await writer.kill();
    await agent.publishAsync(`jobwire/jobs/${job_id}/events`, '{"event":"completed"}', {
      qos: 1,
    });
    await until(() => results.length > 0);

    expect(await world.statuses(job_id)).toEqual(['pending', 'completed']);
    expect(writer.stderr).not.toContain('no broker');
  });

  test.for(BROKERS)(
    'incident 36 on %s: a thawed writer changes nothing',
    async (broker, { world }) => {
      const { writer, standby, mesh } = await startPair(world, broker);
      const { job_id } = await mesh.submit({ prompt: 'p', workdir: null, idleTimeoutMs: 300 });
      await mesh.wait(job_id);
      const states = await world.watch(`jobwire/jobs/${job_id}/state`);
      const agent = await world.mqtt();

      writer.signal('SIGSTOP');
      // On Mosquitto this report also lies in the frozen writer's socket.
      await agent.publishAsync(`jobwire/jobs/${job_id}/events`, '{"event":"completed"}', {
        qos: 1,
      });
      await until(() => states.at(-1)?.status === 'completed');
      writer.signal('SIGCONT');
      await until(() => writer.stderr.includes('standing by'));
      await world.witness(200);

      expect(states.map((state) => state.revision)).toEqual(
        states.map((state) => state.revision).sort(),
      );
      expect((await world.history(job_id)).map((entry) => entry.status)).toEqual([
        'pending',
        'timed_out',
        'completed',
      ]);
      expect((await retained(world))[`jobwire/jobs/${job_id}/result`].status).toBe('completed');
      expect(standby.stderr).not.toContain('standing by');

      await standby.kill();
      await until(() => writer.stderr.includes('took over'));
      expect((await world.state(job_id)).late).toBe(true);
    },
  );

  test.for(BROKERS)(
    'incident 36 on %s: whatever a deposed writer left is repaired',
    async (broker, { world }) => {
      const { writer, standby, mesh } = await startPair(world, broker);
      const submit = async (more = {}) =>
        (await mesh.submit({ prompt: 'p', workdir: null, ...more })).job_id;
      const [open, done] = [await submit({ agentSession: 'far/tmux:a' }), await submit()];
      await mesh.cancel(done);
      const right = await until(async () => {
        const found = await retained(world);
        return Object.keys(found).length === 4 && found;
      });
      const deposed = await world.mqtt({
        clientId: 'jobwire-registry-deposed',
        username: 'registry',
        password: world.mosquitto?.password('registry') ?? world.token,
      });
      const spoil = async () => {
        const stale = JSON.stringify({ revision: 0, status: 'timed_out' });
        for (const [topic, payload] of [
          [`jobs/${open}/result`, stale],
          [`jobs/${open}/state`, stale],
          [`jobs/${done}/result`, ''],
          [`bridges/far/orders/${open}`, ''],
          [`bridges/near/orders/${open}`, stale],
          ['jobs/purged/state', stale],
        ])
          await deposed.publishAsync(`jobwire/${topic}`, payload, { qos: 1, retain: true });
      };
      const repaired = () =>
        until(async () => expect(await retained(world)).toEqual(right) ?? true);

      for (const registry of [writer, standby]) registry.signal('SIGSTOP');
      await spoil();
      expect(await retained(world)).not.toEqual(right);
      await writer.kill();
      standby.signal('SIGCONT');
      await repaired();
      await spoil();
      await repaired();
    },
  );

  test('a second up is refused in one line', async ({ world }) => {
    await world.useStore('redis');
    await world.up('--no-bridge');
    const second = await world.cli('up', '--no-bridge', '--port', '0');
    expect([second.code, second.stderr]).toEqual([
      8,
      expect.stringMatching(/^jobwire: Another .*\n$/),
    ]);
  });

  test('a broker that restarts alone gets its retained messages back', async ({ world }) => {
    const broker = await world.broker();
    await world.start('registry').ready();
    const id = await world.submit('--agent-session', 'far/tmux:a');
    await world.emit(id, 'completed');
    const right = await until(async () => {
      const found = await retained(world);
      return Object.keys(found).length === 3 && found;
    });

    await broker.kill();
    await world.broker();

    await until(async () => expect(await retained(world)).toEqual(right) ?? true);
  });
});
