import { execFileSync } from 'node:child_process';
import { appendFileSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { openSpool } from '../../client/spool/spool.ts';
import { CREDENTIAL, newToken } from '../../protocol/credentials.ts';
import { openSqliteStore } from '../../store/sqlite.ts';
import { freePort, until } from '../support/processes.ts';
import { waitersProxy } from '../support/waiters.ts';
import { test, type World } from '../support/world.ts';
import { impostor } from './impostor.ts';

function certificate(world: World, name: string) {
  const [cert, key] = [join(world.dir, `${name}.crt`), join(world.dir, `${name}.key`)];
  const fixed =
    'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -addext subjectAltName=IP:127.0.0.1';
  execFileSync(
    'openssl',
    [...fixed.split(' '), '-subj', `/CN=${name}`, '-out', cert, '-keyout', key],
    { stdio: 'ignore' },
  );
  return { cert, key };
}

/** Stores a job's credential before the mesh starts. */
async function jobCredential(world: World, job_id: string) {
  const { token, id, digest } = newToken();
  const value = { id, digest, role: 'job', name: job_id, job_id, attempt: 1, created_at: '' };
  mkdirSync(world.home, { recursive: true });
  const store = openSqliteStore(join(world.home, 'jobwire.db'));
  const records = [{ kind: CREDENTIAL, id, value, live: true }];
  await store.commit({
    epoch: 0,
    cursor: '',
    records,
    purgedJobs: [],
    deletions: [],
    history: [],
    blobs: [],
  });
  await store.close();
  return token;
}

describe.concurrent('clients', () => {
  test('reach a broker over mqtts with a client certificate, ws and wss', async ({ world }) => {
    world.useBroker('mosquitto');
    const [server, client] = [certificate(world, 'server'), certificate(world, 'client')];
    const [tls, ws, wss] = [await freePort(), await freePort(), await freePort()];
    const secure = `certfile ${server.cert}\nkeyfile ${server.key}`;
    appendFileSync(
      world.mosquitto.config,
      [
        `listener ${tls} 127.0.0.1\n${secure}\ncafile ${client.cert}\nrequire_certificate true`,
        `listener ${ws} 127.0.0.1\nprotocol websockets\nsocket_domain ipv4`,
        `listener ${wss} 127.0.0.1\nprotocol websockets\nsocket_domain ipv4\n${secure}\n`,
      ].join('\n'),
    );
    await world.up('--no-bridge');
    const trust = { JOBWIRE_CA_FILE: server.cert };
    const known = { ...trust, JOBWIRE_CERT_FILE: client.cert, JOBWIRE_KEY_FILE: client.key };
    const run = (env: object, ...args: string[]) =>
      world.spawn([...world.bin, ...args], { env }).done;
    const mqtts = { JOBWIRE_URL: `mqtts://127.0.0.1:${tls}` };
    const untrusted = run(mqtts, 'list');

    for (const env of [
      { ...known, ...mqtts },
      { JOBWIRE_URL: `ws://127.0.0.1:${ws}/mqtt` },
      { ...trust, JOBWIRE_URL: `wss://127.0.0.1:${wss}` },
    ]) {
      const id = env.JOBWIRE_URL.split(':')[0];
      const emitted = await run(env, 'emit', '--job', id, '--event', 'completed');
      const status = await run(env, 'status', id, '--json');
      expect([emitted.code, emitted.stderr, status.json.status]).toEqual([0, '', 'completed']);
    }
    expect(await untrusted).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('JOBWIRE_CA_FILE'),
    });
    await world
      .spawn([...world.bin, 'bridge'], {
        env: { ...known, ...mqtts, ...world.mosquitto.envOf('bridge') },
      })
      .ready();
  });

  test.for(['no proof', 'a wrong proof'])(
    "the operator token does not go to one that takes over the mesh's port and shows %s",
    async (shown, { world }) => {
      const up = await world.up('--no-bridge');
      const id = await world.submit('--agent', 'human');
      const proxy = await waitersProxy(world);
      world.start('wait', id, ...proxy.via);
      await until(() => proxy.following > 0);

      await up.kill();
      const logins = await impostor(world, world.port, shown === 'a wrong proof');

      await until(() => logins.some((login) => login.clientId.startsWith('client-')));
      expect(logins.filter((login) => login.password)).toEqual([]);
    },
  );

  test("emit shows a job's credential to our broker only, and spools when it is refused", async ({
    world,
  }) => {
    const token = await jobCredential(world, 'j');
    await world.up('--no-bridge', '--require-auth');
    for (const job of ['j', 'other']) openSpool(world.workdir, job);
    for (const name of ['j+1.token', 'other+1.token'])
      writeFileSync(join(world.workdir, '.jobwire/jobs', name), `${token}\n`);
    const emit = async (job: string, ...more: string[]) =>
      (
        await world.cli(
          'emit',
          '--job',
          job,
          '--event',
          'started',
          '--workdir',
          '.',
          '--json',
          ...more,
        )
      ).json;
    const port = await freePort();
    const logins = await impostor(world, port, false);

    const emitted = await Promise.all([
      emit('j'),
      emit('j', '--attempt', '2'),
      emit('other'),
      emit('j', '--url', `mqtt://127.0.0.1:${port}`),
    ]);

    expect(emitted.map(({ via }) => via)).toEqual(['mesh', 'spool', 'spool', 'mesh']);
    expect(readdirSync(join(world.workdir, '.jobwire/spool'))).toHaveLength(2);
    expect(logins.map((login) => login.password)).toEqual([undefined, undefined]);
    expect((await world.state('j')).status).toBe('running');
  });

  test.for(['no token', "a job's token"])(
    'a client with %s can wait, and is refused the rest at once',
    async (held, { world }) => {
      const token = await jobCredential(world, 'j');
      await world.up('--no-bridge');
      await world.emit('j', 'error');
      await world.reaches('j', { status: 'error' });
      const env = {
        JOBWIRE_HOME: join(world.dir, 'none'),
        JOBWIRE_TOKEN: held === 'no token' ? undefined : token,
      };
      const run = (...args: string[]) =>
        world.spawn([...world.bin, ...args, '--json'], { env }).done;

      const done = await Promise.all([
        run('wait', 'j'),
        run('status', 'j'),
        run('cancel', 'j'),
        run('list'),
      ]);

      expect(done.map(({ json }) => json.status ?? json.error.code)).toEqual([
        'error',
        'error',
        'FORBIDDEN',
        'FORBIDDEN',
      ]);
    },
  );
});
