import { describe, expect } from 'vitest';
import { until } from '../support/processes.ts';
import { test } from '../support/world.ts';

describe.concurrent('stock MQTT clients', () => {
  test('mosquitto_pub ends a job, and mosquitto_sub -C 1 returns it before or after', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const at = ['-h', '127.0.0.1', '-p', `${world.port}`, '-q', '1'];
    for (const id of [await world.submit(), 'never.submitted']) {
      const sub = (...more: string[]) =>
        world.spawn([
          'stdbuf',
          '-oL',
          'mosquitto_sub',
          ...at,
          '-C',
          '1',
          '-t',
          `jobwire/jobs/${id}/result`,
          ...more,
        ]);
      const before = await sub('-d').ready(/Subscribed/);
      await world.spawn([
        'mosquitto_pub',
        ...at,
        '-t',
        `jobwire/jobs/${id}/events`,
        '-m',
        '{"event":"completed"}',
      ]).done;
      await before.done;
      const after = await sub().done;
      expect(after.json).toMatchObject({
        schema_version: 1,
        job_id: id,
        status: 'completed',
        final: true,
      });
      expect(before.stdout).toContain(after.stdout);
    }
  });

  test('a reopened job has no retained result', async ({ world }) => {
    await world.up('--no-bridge');
    const results = await world.watch('jobwire/jobs/+/result');
    const id = await world.submit('--idle-timeout', '300ms');
    await until(() => results.length === 1);
    await world.emit(id, 'permission_required');
    await until(() => results.length === 2);
    expect(results.map((result) => result.status ?? result.$text)).toEqual(['timed_out', '']);
  });

  test('bad input is rejected with its cause, and harms neither the job nor the connection', async ({
    world,
  }) => {
    await world.up('--no-bridge', '--quota', '1');
    const rejected = await world.watch('jobwire/rejected');
    const id = await world.submit();
    const agent = await world.mqtt();
    const big = (bytes: number) =>
      JSON.stringify({ event: 'completed', detail: 'x'.repeat(bytes) });
    const cases = [
      [id, '{"event":', 'MALFORMED_JSON'],
      [id, Buffer.from('{"event":"completed","detail":"\xff"}', 'latin1'), 'MALFORMED_JSON'],
      [id, '{"event":"completed","schema_version":2}', 'BAD_SCHEMA_VERSION'],
      [id, '{"event":"completed","job_id":"other"}', 'JOB_ID_MISMATCH'],
      [id, '{"event":"done"}', 'INVALID_MESSAGE'],
      [id, 'null', 'INVALID_MESSAGE'],
      [id, big(1024 * 1024), 'TOO_LARGE'],
      [id, big(20 * 1024 * 1024), 'TOO_LARGE'],
      [id, `{"event":"completed","data":${'['.repeat(50_000)}${']'.repeat(50_000)}}`, 'TOO_LARGE'],
      ['.bad id', '{"event":"completed"}', 'BAD_NAME'],
      ['first', '{"event":"started"}', undefined],
      ['second', '{"event":"started"}', 'QUOTA_EXCEEDED'],
    ] as const;
    for (const [job, payload] of cases)
      await agent.publishAsync(`jobwire/jobs/${job}/events`, payload, { qos: 1 });

    const codes = cases.flatMap(([, , code]) => code ?? []);
    await until(() => rejected.length === codes.length);
    expect(rejected.map((message) => message.code)).toEqual(codes);
    expect(rejected[0]).toMatchObject({ schema_version: 1, topic: `jobwire/jobs/${id}/events` });
    expect((await world.state(id)).revision).toBe(1);
    await agent.publishAsync(`jobwire/jobs/${id}/events`, big(1000 * 1024), { qos: 1 });
    expect((await world.cli('wait', id)).code).toBe(0);
  });

  test('P4: without the token a client reports and watches, and never sees a prompt', async ({
    world,
  }) => {
    const agent = await world.tmuxAgent('work');
    await world.up();
    const everything = await world.watch('#');
    const id = await world.submit('--agent-session', 'tmux:work', '--prompt', 'the private task');
    await until(() => agent.messages.length === 1);
    const stranger = await world.mqtt();
    const body = {
      request_id: 'r',
      key: 'k',
      origin: { host: 'h', folder: null, job_id: 'x' },
      body: { job_id: id },
    };
    for (const topic of ['jobwire/commands/cancel/x', `jobwire/jobs/${id}/result`, '$SYS/x']) {
      await stranger.publishAsync(topic, JSON.stringify(body), { qos: 1, retain: true });
    }

    await until(() => everything.filter((message) => message.code === 'FORBIDDEN').length === 3);
    expect((await world.state(id)).final).toBe(false);
    expect(
      everything.filter((message) => !/\/(state|liveness|status|rejected)$/.test(message.$topic)),
    ).toEqual([]);
    expect(JSON.stringify(everything)).not.toContain('private task');
    for (const clientId of ['jobwire-registry', 'jobwire-bridge-x']) {
      await expect(world.mqtt({ clientId })).rejects.toThrow(/refused/);
    }
  });
});
