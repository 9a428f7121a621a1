import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connectAsync } from 'mqtt';
import { expect } from 'vitest';
import { endpointsOf } from '../../cli/parts/broker.ts';
import { freePort, until } from '../support/processes.ts';
import { ROOT, test } from '../support/world.ts';
import { DONE, VERSIONS } from './rig.ts';

async function certificate(world) {
  const [tlsCert, tlsKey] = [join(world.dir, 'cert.pem'), join(world.dir, 'key.pem')];
  const words =
    'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=jobwire -addext subjectAltName=IP:127.0.0.1';
  await world.spawn([...words.split(' '), '-out', tlsCert, '-keyout', tlsKey]).done;
  return { tlsCert, tlsKey, flags: ['--tls-cert', tlsCert, '--tls-key', tlsKey] };
}

async function runningJob(world) {
  const { job_id } = await (await world.client()).submit({ prompt: 'Work', workdir: null });
  await world.emit(job_id, 'started');
  await world.reaches(job_id, { status: 'running' });
  return job_id;
}

async function completeWithMqttJs(world, url, options) {
  const job = await runningJob(world);
  const client = await connectAsync(url, { reconnectPeriod: 0, ...options });
  const seen = [];
  client.on('message', (_topic, payload) => seen.push(JSON.parse(payload.toString()).status));
  await client.subscribeAsync(`jobwire/jobs/${job}/state`, { qos: 1 });
  await until(() => seen.length > 0);
  await client.publishAsync(`jobwire/jobs/${job}/events`, DONE, { qos: 1 });
  await until(() => seen.includes('completed'));
  await client.endAsync();
  expect(seen[0]).toBe('running');
}

test('mosquitto and paho watch and complete a job in both versions', async ({ world }) => {
  await world.up('--no-bridge');
  for (const version of ['5', '311']) {
    const job = await runningJob(world);
    const run = (tool, topic, ...more) =>
      world.spawn([
        tool,
        '-h',
        '127.0.0.1',
        '-p',
        `${world.port}`,
        '-V',
        version,
        '-q',
        '1',
        '-t',
        `jobwire/jobs/${job}/${topic}`,
        ...more,
      ]);
    const watcher = await run('mosquitto_sub', 'state', '-C', '2').ready(/running/);
    expect((await run('mosquitto_pub', 'events', '-m', DONE).done).code).toBe(0);
    expect((await watcher.done).jsonLines[1].status).toBe('completed');

    const script = join(ROOT, 'test/broker/paho-client.py');
    const argv = [
      '/usr/bin/python3',
      script,
      `${world.port}`,
      version,
      await runningJob(world),
      'tcp',
    ];
    const paho = await world.spawn(argv).done;
    expect([paho.code, paho.lines], paho.stderr).toEqual([0, ['running', 'completed']]);
  }
});

test('mqtt.js does so over TCP and WebSocket, where pages need a listed origin', async ({
  world,
}) => {
  const wsPort = await freePort();
  const ws = `ws://127.0.0.1:${wsPort}`;
  await world.up('--no-bridge', '--ws-port', `${wsPort}`, '--ws-origin', 'https://Ops.example/');
  for (const protocolVersion of VERSIONS) {
    for (const url of [world.url, ws]) await completeWithMqttJs(world, url, { protocolVersion });
  }
  await completeWithMqttJs(world, ws, { wsOptions: { origin: 'https://ops.example' } });
  for (const origin of ['https://other.example', `http://127.0.0.1:${wsPort}`, 'null']) {
    const page = connectAsync(
      ws,
      { reconnectPeriod: 0, wsOptions: { origin, headers: { 'user-agent': 'Mozilla/5.0' } } },
      false,
    );
    await expect(page).rejects.toThrow();
  }
  const foreign = { reconnectPeriod: 0, wsOptions: { origin: 'https://other.example' } };
  await expect(connectAsync(ws, foreign, false)).rejects.toThrow();
  const script = join(ROOT, 'test/broker/paho-client.py');
  const argv = [
    '/usr/bin/python3',
    script,
    `${wsPort}`,
    '5',
    await runningJob(world),
    'websockets',
  ];
  expect((await world.spawn(argv).done).lines).toEqual(['running', 'completed']);
});

test('mqtt.js does so over TLS and wss, with a token', async ({ world }) => {
  const { tlsCert, flags } = await certificate(world);
  const ports = ['--tls-port', '0', '--ws-port', '0'];
  const up = await world.up('--no-bridge', '--require-auth', ...flags, ...ports);
  const urls = up.stdout.match(/(mqtts|wss):[^\s;]+/g);
  expect(urls).toHaveLength(2);
  const ca = readFileSync(tlsCert);
  for (const url of urls) {
    for (const protocolVersion of VERSIONS) {
      const login = { username: 'anyone', password: world.token };
      await completeWithMqttJs(world, url, { ca, protocolVersion, ...login });
    }
    await expect(connectAsync(url, { ca, reconnectPeriod: 0 })).rejects.toThrow('Not authorized');
  }
});

test('only TLS faces outward, unless that is waived', async ({ world }) => {
  const tls = await certificate(world);
  const plan = (flags) =>
    endpointsOf({ bind: '0.0.0.0', port: 1883, wsPort: 80, ...flags }).map(
      ({ host, port, tls }) => `${host}:${port}${tls ? ' tls' : ''}`,
    );
  expect(plan(tls)).toEqual(['127.0.0.1:1883', '0.0.0.0:8883 tls', '0.0.0.0:80 tls']);
  expect(plan({ allowPlaintext: true })).toEqual(['0.0.0.0:1883', '0.0.0.0:80']);
  expect(() => plan({ tlsCert: tls.tlsCert })).toThrow('--tls-key');
  expect(() => plan({ ...tls, tlsKey: tls.tlsCert })).toThrow('Cannot use');
  expect(() => plan({ ...tls, tlsKey: join(world.dir, 'none') })).toThrow('ENOENT');
  const refused = await world.cli('up', '--bind', '0.0.0.0');
  expect(refused.code).toBe(64);
  expect(refused.stderr).toMatch(/^[^\n]*--allow-plaintext[^\n]*\n$/);
});

test('the operator token can come from a file', async ({ world }) => {
  const path = join(world.dir, 'secret');
  const start = (text) => {
    writeFileSync(path, text);
    return world.spawn([...world.bin, 'broker'], { env: { JOBWIRE_TOKEN_FILE: path } });
  };
  for (const unfit of ['\n', `jw_${'0'.repeat(12)}_of-a-watcher`]) {
    expect((await start(unfit).done).code).toBe(64);
  }
  await start('\ufeffa-secret-of-some-length\r\n').ready();
  const client = await world.mqtt({ username: 'anyone', password: 'a-secret-of-some-length' });
  expect(await client.subscribeAsync('jobwire/commands/#', { qos: 1 })).toMatchObject([{ qos: 1 }]);
  expect(existsSync(join(world.home, 'operator-token'))).toBe(false);
});
