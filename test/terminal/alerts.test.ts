import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { expect } from 'vitest';
import { until } from '../support/processes.ts';
import { test, type World } from '../support/world.ts';

async function webhook(world: World, statusOf: (jobId: string) => number | null) {
  const got: any[] = [];
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    got.push({ ...JSON.parse(body), login: request.headers.authorization });
    const status = statusOf(got.at(-1).job_id);
    if (status) response.writeHead(status).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  world.defer(() => server.close().closeAllConnections());
  return { got, url: `http://me:SECRET@127.0.0.1:${(server.address() as any).port}/SECRET` };
}

async function raise(world: World, jobId: string, detail = 'It failed.') {
  const client = await world.mqtt();
  const report = { event: 'progress', hook: 'turn_failed', detail };
  await client.publishAsync(`jobwire/jobs/${jobId}/events`, JSON.stringify(report), { qos: 1 });
}

test.concurrent('alerts come once each and in order across a restart', async ({ world }) => {
  const up = await world.up('--no-bridge');
  await raise(world, 'before');
  const { got, url } = await webhook(world, () => 200);
  const argv = [...world.bin, 'alerts', '--json', '--exec', 'cat >>seen; env >env'];
  const alerts = world.spawn(argv, { env: { JOBWIRE_WEBHOOK: url } });
  await until(() => alerts.stderr.includes('Following'));
  await raise(world, 'a', '$(touch made); `touch made`');
  await until(() => got.length === 1);
  alerts.signal('SIGSTOP');
  await up.kill();
  await world.up('--no-bridge');
  await raise(world, 'b');
  alerts.signal('SIGCONT');
  await raise(world, 'c');

  const read = (name: string) => readFileSync(join(world.workdir, name), 'utf8');
  const jobsOf = (all: any[]) => all.flatMap((alert) => alert.job_id ?? []).join('');
  const seen = () =>
    read('seen')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  await until(() => [got, seen(), alerts.jsonLines].every((all) => jobsOf(all).endsWith('c')));
  expect([got, seen(), alerts.jsonLines].map(jobsOf)).toEqual(['abc', 'abc', 'abc']);
  expect(got[0].login).toBe(`Basic ${btoa('me:SECRET')}`);
  expect(existsSync(join(world.workdir, 'made'))).toBe(false);
  expect(read('env')).not.toContain('SECRET');
  await alerts.kill('SIGTERM');
  expect(alerts.child.exitCode).toBe(0);

  const sent = got.length;
  const look = await world.spawn([...world.bin, 'alerts', '--since', '1h', '--json'], {
    env: { JOBWIRE_WEBHOOK: url },
  }).done;
  expect([jobsOf(look.jsonLines), got.length]).toEqual(['beforeabc', sent]);
});

test.concurrent('a failing outlet is tried three times, and the rest still go', async ({
  world,
}) => {
  await world.up('--no-bridge');
  for (const id of ['first', 'second', 'third']) await raise(world, id);
  const failing = await webhook(world, (id) => ({ first: 503, second: 404 })[id] ?? 200);
  const hanging = await webhook(world, (id) => (id === 'first' ? null : 200));
  const exec =
    'read -r alert; case $alert in *first*) sleep 60 | cat ;; *) echo "$alert" >>seen ;; esac';
  const flags = ['alerts', '--since', '1h', '--no-follow'];
  const [failed, hung, bad] = await Promise.all([
    world.cli(...flags, '--webhook', failing.url),
    world.cli(...flags, '--webhook', hanging.url, '--exec', exec, '--timeout', '600ms'),
    world.cli('alerts', '--webhook', 'hooks/SECRET'),
  ]);
  expect([failed.code, hung.code, bad.code]).toEqual([1, 1, 64]);
  expect(failing.got.map((alert) => alert.job_id).join()).toBe('first,first,first,second,third');
  expect(failed.stderr).toMatch(/HTTP 404\)\. Given up/);
  expect(hung.stderr.match(/(command|webhook) failed on alert first.*no end within/g)).toHaveLength(
    6,
  );
  expect(hanging.got.at(-1).job_id).toBe('third');
  expect(readFileSync(join(world.workdir, 'seen'), 'utf8')).toContain('"job_id":"third"');
  for (const { stdout, stderr } of [failed, hung, bad])
    expect(stdout + stderr).not.toContain('SECRET');
});
