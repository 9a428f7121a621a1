import { describe, expect } from 'vitest';
import { freePort, until } from '../support/processes.ts';
import { BROKERS, NO_LOGIN, test } from '../support/world.ts';
import { impostor } from './impostor.ts';

describe.concurrent('users of multi-agent-mux', () => {
  test.for(BROKERS)(
    'on %s their reports make and end jobs, late too, and pass unchanged',
    async (broker, { world }) => {
      world.useBroker(broker);
      await world.up('--no-bridge', '--idle-timeout', '1s');
      const topic = 'python/mqtt/jobs/abc12345/events';
      const subscriber = await world.watch(topic);
      const worker = await world.mqtt();
      const sent: string[] = [];
      const report = (event: string, detail: string) => {
        sent.push(
          `{"schema_version": 1, "seq": ${sent.length + 1}, "job_id": "abc12345", "event": "${event}", "timestamp": "2026-06-19T09:32:00Z", "detail": "${detail}", "data": {"hmac_sig": "0f", "n": 1.0}}`,
        );
        return worker.publishAsync(topic, sent.at(-1), { qos: 1, retain: event === 'completed' });
      };

      await report('started', 'Started');
      await report('permission_required', 'May I?');
      await world.reaches('abc12345', { status: 'blocked' });
      await report('progress', 'Halfway');
      await world.reaches('abc12345', { status: 'timed_out' });
      await report('completed', '\\uc644\\ub8cc');

      const state = await world.reaches('abc12345', { status: 'completed' });
      expect(state).toMatchObject({ late: true, detail: '완료', data: { hmac_sig: '0f' } });
      const latecomer = await world.watch(topic);
      await until(() => subscriber.length === 4 && latecomer.length === 1);
      expect(subscriber.map((message) => message.$text)).toEqual(sent);
      expect(latecomer).toMatchObject([{ $text: sent[3], $retain: true }]);
    },
  );

  test('66: a person does the job, at their own pace', async ({ world }) => {
    await world.up('--idle-timeout', '300ms');
    const submit = world.start(
      'submit',
      '--agent',
      'human',
      '--idle-timeout',
      '2d',
      '--prompt',
      'Sign the form',
    );
    const [, command, id] = await until(() =>
      /"jobwire (emit --job (\w+) .*)"/.exec(submit.stderr),
    );
    await world.witness(900);
    expect((await world.state(id)).status).toBe('pending');
    expect((await world.cli('output', id, '--prompt')).stdout).toContain('Sign the form');

    await world.cli(...command.split(' '), '--detail', 'Signed');

    expect(await submit.done).toMatchObject({ code: 0, stdout: `${id} completed Signed\n` });
    const inPane = ['--agent', 'human', '--agent-session', 'tmux:a', '--prompt', 'p'];
    expect((await world.cli('submit', ...inPane)).code).toBe(64);
  });

  test('a person is held to the idle limit otherwise, and may still end the job', async ({
    world,
  }) => {
    await world.up('--no-bridge', '--idle-timeout', '300ms');
    const id = await world.submit('--agent', 'human');
    await world.reaches(id, { status: 'timed_out' });
    await world.cli('emit', '--job', id, '--event', 'error');
    await world.reaches(id, { status: 'error', late: true });
  });

  test.for(BROKERS)('their variables lead to %s', async (broker, { world }) => {
    world.useBroker(broker);
    await world.up('--no-bridge');
    const login = world.mosquitto && { MQTT_USERNAME: 'operator', MQTT_PASSWORD: world.token };
    Object.assign(world.env, NO_LOGIN, login, {
      JOBWIRE_URL: undefined,
      MQTT_PORT: `${world.port}`,
      MQTT_TLS: '0',
    });
    world.env[world.ownBroker ? 'MQTT_BROKER' : 'MQTT_HOST'] = '127.0.0.1';

    const id = await world.submit('--agent', 'claude-code');
    await world.cli('emit', '--job', id, '--event', 'completed');

    expect((await world.cli('wait', id)).code).toBe(0);
  });

  test('their variables never draw the operator token to another broker, nor their password', async ({
    world,
  }) => {
    await world.up('--no-bridge');
    const [theirs, other] = [await freePort(), await freePort()];
    const [atTheirs, atOther] = [
      await impostor(world, theirs, false),
      await impostor(world, other, false),
    ];
    const env = { JOBWIRE_URL: undefined, MQTT_BROKER: '127.0.0.1', MQTT_PORT: `${theirs}` };
    const login = { ...env, MQTT_USERNAME: 'worker', MQTT_PASSWORD: 'theirs' };

    world.spawn([...world.bin, 'list'], { env });
    world.spawn([...world.bin, 'list'], { env: login });
    world.spawn([...world.bin, 'list', '--url', `mqtt://127.0.0.1:${other}`], { env: login });

    await until(() => atTheirs.length === 4 && atOther.length === 2);
    expect(atTheirs.flatMap(({ password }) => password ?? [])).toEqual(['theirs']);
    expect(atOther.flatMap(({ password }) => password ?? [])).toEqual([]);
  });
});
