import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { expect } from 'vitest';
import { freePort, until } from '../support/processes.ts';
import { BIN, ROOT, test } from '../support/world.ts';

const COMPOSE = [join(ROOT, '.tools/compose/bin'), ...process.env.PATH.split(delimiter)]
  .map((folder) => join(folder, 'docker-compose'))
  .find(existsSync);

test('compose.yaml is valid, and its commands and health checks work', async ({ world, skip }) => {
  if (!COMPOSE)
    console.warn('Skipped: compose.yaml, as docker-compose is not on PATH or in .tools/compose.');
  skip(!COMPOSE, 'docker-compose is not installed');
  const config = await world.spawn([COMPOSE, 'config', '--format', 'json'], { cwd: ROOT }).done;
  expect([config.code, config.stderr]).toEqual([0, '']);
  const { services } = config.json;
  expect(Object.values<any>(services).flatMap((one) => one.ports ?? [])).toMatchObject([
    { host_ip: '127.0.0.1' },
  ]);
  expect(services.redis.volumes).toMatchObject([{ type: 'volume', target: '/data' }]);

  // Only what an engine would provide is replaced: addresses, ports, mounts and the image's PATH.
  const [secrets, data, bin] = ['secrets', 'data', 'bin'].map((name) => join(world.dir, name));
  for (const folder of [data, bin]) mkdirSync(folder);
  symlinkSync(BIN, join(bin, 'jobwire'));
  execFileSync(join(ROOT, 'deploy/make-secrets.sh'), [secrets]);
  const here = {
    '//redis': '//127.0.0.1',
    '//broker': '//127.0.0.1',
    '0.0.0.0': '127.0.0.1',
    6379: await freePort(),
    1883: world.port,
    '/run/secrets': secrets,
    '/data': data,
    '/app/': ROOT,
    $$: '$',
  };
  const pattern = new RegExp(Object.keys(here).join('|').replace(/[.$]/g, '\\$&'), 'g');
  const local = JSON.parse(JSON.stringify(services).replace(pattern, (found) => here[found]));
  const run = (name: string, argv: string[]) =>
    world.spawn(argv, { env: { ...local[name].environment, PATH: `${bin}:${process.env.PATH}` } });
  const isHealthy = async (name: string) => {
    const [form, ...words] = local[name].healthcheck.test;
    return (await run(name, form === 'CMD' ? words : ['sh', '-c', ...words]).done).code === 0;
  };
  const names = ['redis', 'broker', 'registry'];
  expect(await Promise.all(names.map(isHealthy))).toEqual([false, false, false]);
  const running = [];
  for (const name of names) {
    running.push(await run(name, local[name].command).ready(/ready/i));
    await until(() => isHealthy(name));
  }

  world.env.JOBWIRE_TOKEN_FILE = join(secrets, 'operator_token');
  const id = await world.submit('--agent', 'human');
  await world.cli('emit', '--job', id, '--event', 'completed');
  expect((await world.cli('wait', id)).code).toBe(0);
  const ping = await world.spawn(['redis-cli', '-p', `${here[6379]}`, 'ping']).done;
  expect(ping.stdout).toContain('NOAUTH');
  const shown = running.map(({ stdout, stderr }) => stdout + stderr).join();
  expect(shown).not.toContain('has no AOF');
  for (const name of ['operator_token', 'redis_password']) {
    expect(shown).not.toContain(readFileSync(join(secrets, name), 'utf8'));
  }
});
