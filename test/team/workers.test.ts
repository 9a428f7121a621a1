import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { collect } from '../../client/team/team.ts';
import { until } from '../support/processes.ts';
import { BROKERS, ROOT, test, type World } from '../support/world.ts';

async function tokenOf(world: World, name: string) {
  if (world.mosquitto) return world.mosquitto.password('worker');
  return (await (await world.client()).tokens.create({ role: 'worker', name })).token;
}

const listed = async (world: World, name: string) =>
  (await (await world.client()).agents()).find((agent) => agent.name === name);

/** A worker that does only what the test tells it to. */
async function worker(world: World, name: string, run = 'first', more = {}) {
  const topic = `jobwire/workers/${name}/status`;
  const status = (online) => JSON.stringify({ online, run, role: 'mq' });
  const login = {
    clientId: `jobwire-worker-${name}`,
    username: 'worker',
    password: await tokenOf(world, name),
  };
  const client = await world.mqtt({
    ...login,
    will: { topic, payload: status(false), qos: 1 },
    ...more,
  });
  const jobs: any[] = [];
  client.on('message', (_topic, payload) => jobs.push(JSON.parse(payload.toString())));
  await client.subscribeAsync(`jobwire/workers/${name}/job`, { qos: 1 });
  const join = () => client.publishAsync(topic, status(true), { qos: 1 });
  await join();
  const report = ({ job_id, attempt }, event, more = {}) =>
    client.publishAsync(
      `jobwire/jobs/${job_id}/events`,
      JSON.stringify({ event, attempt, ...more }),
      { qos: 1 },
    );
  return {
    jobs,
    join,
    report,
    cut: () => client.stream.destroy(),
    async begins(at = 0) {
      const job = await until(() => jobs[at]);
      await report(job, 'started');
      return job;
    },
  };
}

async function submit(world: World, more = {}) {
  return (await (await world.client()).submit({ prompt: 'Work', role: 'mq', ...more })).job_id;
}

describe.concurrent('a worker', () => {
  test.for(BROKERS)(
    'from the docs does jobs on %s, and its death is seen',
    async (broker, { world }) => {
      world.useBroker(broker);
      await world.up('--no-bridge');
      const page = readFileSync(join(ROOT, 'docs/guides/workers.md'), 'utf8');
      const [, code] = /```python\n(.*?)```/s.exec(page);
      expect(code.trim().split('\n').length).toBeLessThanOrEqual(30);
      const [script, secret] = [join(world.dir, 'worker.py'), join(world.dir, 'bot.token')];
      writeFileSync(script, code);
      writeFileSync(secret, await tokenOf(world, 'bot'));
      await world.cli('agent', 'register', 'bot', '--role', 'mq');
      const first = await submit(world, { prompt: 'echo 완료' });
      await world.reaches(first, { reason: 'no_agent' });
      expect((await world.cli('explain', first)).stdout).toMatch(/as\s+a\s+worker:\s+bot/);
      const bot = world.spawn(['/usr/bin/python3', script, 'bot', 'sh'], {
        env: { JOBWIRE_TOKEN_FILE: secret },
      });
      await world.reaches(first, { status: 'completed', agent: 'bot' });
      expect((await world.cli('output', first)).stdout).toBe('완료\n');
      expect((await world.cli('submit', '--role', 'mq', '--prompt', 'exit 3')).code).toBe(1);
      const last = await submit(world, { prompt: 'while kill -0 $PPID; do sleep 0.2; done' });
      await world.reaches(last, { status: 'running' });
      await bot.kill();
      await world.reaches(last, { status: 'lost', reason: 'worker_gone', final: false });
      expect(await listed(world, 'bot')).toMatchObject({ status: 'gone', ready: false });
    },
  );

  test('has one job at a time, also after a cancel, and is handed what the job follows', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const bot = await worker(world, 'bot');
    const first = await submit(world, { idleTimeoutMs: 200 });
    const job = await bot.begins();
    const [second, third] = [await submit(world), await submit(world, { after: [first] })];
    await world.witness(1000);
    expect(await world.state(first)).toMatchObject({ status: 'running' });
    await bot.report(job, 'completed', { result: 'é'.repeat(500_000) });
    const cancelled = await bot.begins(1);
    await world.cli('cancel', second);
    await world.witness(500);
    expect(bot.jobs).toHaveLength(2);
    await bot.report(cancelled, 'error');
    const { job_id, inputs } = await bot.begins(2);
    expect([job_id, inputs[0].text.length, inputs[0].shortened]).toEqual([third, 500_000, false]);
  });

  test('reports only on what it was sent', async ({ world }) => {
    await world.up('--no-bridge');
    const bot = await worker(world, 'bot');
    await submit(world);
    const job = await bot.begins();
    const other = await worker(world, 'other');
    const rejected = await world.watch('jobwire/rejected');
    await other.report(job, 'completed');
    await other.report({ job_id: 'new', attempt: 1 }, 'completed');
    await bot.report({ ...job, attempt: 2 }, 'completed');
    await until(() => rejected.length === 3);
    expect(await collect((await world.client()).list())).toMatchObject([{ status: 'running' }]);
  });

  test('that is cut off keeps its job if it is back, and with --restarts loses it to another', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const bot = await worker(world, 'bot');
    const kept = await submit(world);
    const job = await bot.begins();
    bot.cut();
    await world.reaches(kept, { status: 'lost' });
    const back = await worker(world, 'bot');
    await world.reaches(kept, { status: 'running' });
    await back.report(job, 'completed');

    const moved = await submit(world, { restarts: 2 });
    await back.begins();
    const other = await worker(world, 'other');
    back.cut();
    expect(await other.begins()).toMatchObject({
      job_id: moved,
      attempt: 2,
      prompt: expect.stringContaining('cause: crash'),
    });
    expect(await (await worker(world, 'other', 'second')).begins()).toMatchObject({
      job_id: moved,
      attempt: 3,
    });
    expect([bot.jobs.length, back.jobs.length, other.jobs.length]).toEqual([1, 1, 1]);
  });

  test('that does not answer is sent nothing twice, and no more until it speaks', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const bot = await worker(world, 'bot');
    const [first, second] = [await submit(world, { deliveryGraceMs: 300 }), await submit(world)];
    await world.reaches(first, { status: 'undelivered', reason: 'unconfirmed' });
    await world.reaches(second, { reason: 'no_agent' });
    await bot.join();
    await bot.begins(1);
    expect(bot.jobs.map(({ job_id }) => job_id)).toEqual([first, second]);
  });

  test.for(['SIGKILL', 'SIGTERM'] as const)(
    'outlives a mesh that ends by %s, which sends nothing to one that has not',
    async (signal, { world }) => {
      const mesh = await world.up('--no-bridge');
      const bot = await worker(world, 'bot');
      const first = await submit(world);
      const job = await bot.begins();
      await worker(world, 'dead');
      await until(async () => (await listed(world, 'dead'))?.ready);
      await mesh.kill(signal);
      await world.up('--no-bridge');
      const second = await submit(world);
      await world.witness(3500);
      expect([await world.state(first), await world.state(second)]).toMatchObject([
        { status: 'running' },
        { reason: 'no_agent' },
      ]);
      const back = await worker(world, 'bot');
      await back.report(job, 'completed');
      expect(await back.begins()).toMatchObject({ job_id: second });
      expect(await world.statuses(first)).toEqual(['pending', 'running', 'completed']);
    },
  );
});
