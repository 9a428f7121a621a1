import { once } from 'node:events';
import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect } from 'vitest';
import { newPass } from '../../dashboard/passes.ts';
import { freePort, until } from '../support/processes.ts';
import { test } from '../support/world.ts';
import { bearer, readEvents, serve, statusOf } from './served.ts';

const ANY_PORT = ['--http-port', '0'];

test.concurrent('the stream resumes with no gap or repeat, across a crash', async ({ world }) => {
  const { up, base } = await serve(world, ...ANY_PORT);
  const report = (count: number) =>
    Promise.all(
      Array.from({ length: count }, (_, n) => world.emit('a', 'progress', { detail: `${n}` })),
    );
  await report(2);
  const before = await readEvents(world, base);
  await until(() => before.events.length === 1);
  await report(3);
  await until(() => before.events.length === 4);
  await up.kill();
  await before.ended;

  const again = await serve(world, ...ANY_PORT);
  await until(() => world.state('a'));
  // More than one page of the history.
  await report(220);
  const after = await readEvents(world, again.base, before.events.at(-1).id);
  await world.emit('a', 'completed');
  await until(() => after.events.at(-1)?.status === 'completed');
  const [start, ...heard] = [...before.events, ...after.events];
  expect(start.event).toBe('start');
  const missed = (await world.history('a')).filter(({ seq }) => seq > start.seq);
  expect(heard).toHaveLength(224);
  expect(heard.map(({ id }) => Number(id))).toEqual(missed.map(({ seq }) => seq));

  const resume = (id: string) =>
    statusOf(`${again.base}/events`, { ...bearer(world.token), 'last-event-id': id });
  expect([await resume('soon'), await resume('99999')]).toEqual([400, 409]);
});

test.concurrent('it refuses a foreign Host or Origin, and any token but its own', async ({
  world,
}) => {
  const { base } = await serve(world, ...ANY_PORT, '--require-auth');
  const { job_id } = await (await world.client()).submit({ prompt: 'p', workdir: null });
  const cancel = (headers: object) =>
    statusOf(`${base}/api/jobs/${job_id}/cancel`, headers, 'POST');
  const operator = bearer(world.token);
  for (const path of ['/events', '/api/live', `/api/jobs/${job_id}`, '/metrics']) {
    expect([await statusOf(base + path), await statusOf(base + path, operator)]).toEqual([
      401, 200,
    ]);
  }
  const wrong = [
    'nope',
    newPass('other', 'session'),
    newPass(world.token, 'link'),
    newPass(world.token, 'session', 0),
  ];
  for (const token of wrong) expect(await cancel(bearer(token))).toBe(401);
  for (const path of ['/run', '/sign-in'])
    expect(await statusOf(base + path, bearer('nope'), 'POST')).toBe(401);
  for (const foreign of [
    { host: 'localhost.example' },
    { origin: 'http://127.0.0.1:1' },
    { origin: 'null' },
  ]) {
    expect(await cancel({ ...operator, ...foreign })).toBe(403);
  }
  expect((await world.state(job_id)).status).toBe('pending');
  expect(await cancel({ ...operator, origin: base })).toBe(200);
  expect(await statusOf(`${base}/api/jobs/none`, operator)).toBe(404);
  expect((await fetch(base)).headers.get('content-security-policy')).toContain(
    "default-src 'none'",
  );
});

test.concurrent('only so many streams are open at once', async ({ world }) => {
  const { base } = await serve(world, ...ANY_PORT);
  const stop = new AbortController();
  const open = () => fetch(`${base}/events`, { headers: bearer(world.token), signal: stop.signal });
  const readers = await Promise.all(Array.from({ length: 65 }, open));
  expect(readers.filter(({ ok }) => !ok).map(({ status }) => status)).toEqual([503]);
  stop.abort();
  await until(async () => (await statusOf(`${base}/events`, bearer(world.token))) === 200);
});

test.concurrent('metrics and logs follow a job, and hold none of its text', async ({ world }) => {
  const { up, base } = await serve(world, ...ANY_PORT, '--log-level', 'debug');
  const scrape = async () => (await fetch(`${base}/metrics`)).text();
  expect(await scrape()).toContain('jobwire_jobs{status="completed"} 0');
  const mesh = await world.client();
  const { job_id } = await mesh.submit({
    prompt: 'secret plan',
    workdir: null,
    idleTimeoutMs: 200,
  });
  await mesh.wait(job_id);
  await world.emit(job_id, 'completed', { detail: 'secret answer' });
  const text = await until(async () => /.*jobs_late 1.*/s.exec(await scrape())?.[0]);
  expect(text.split('\n')).toEqual(
    expect.arrayContaining([
      'jobwire_jobs{status="completed"} 1',
      'jobwire_jobs{status="timed_out"} 0',
      'jobwire_status_changes_total{status="timed_out"} 1',
      'jobwire_alerts_total{kind="timed_out"} 1',
    ]),
  );
  // What `promtool check metrics` asks of names and types.
  for (const [, name, type] of text.matchAll(/^# TYPE (\w+) (counter|gauge)$/gm))
    expect([name, name.endsWith('_total')]).toEqual([name, type === 'counter']);
  expect(text).toMatch(/^nodejs_active_handles_total \d+$/m);
  await up.kill('SIGTERM');
  await up.done;
  const logged = up.stderr.split('\n').filter((line) => line.includes('job status'));
  expect(logged.map((line) => JSON.parse(line))).toMatchObject(
    ['pending', 'timed_out', 'completed'].map((status) => ({ job_id, status, level: 30 })),
  );
  for (const secret of ['secret', world.token])
    expect(up.stdout + up.stderr + text).not.toContain(secret);
});

test.concurrent('ready means that the registry answers', async ({ world }) => {
  await world.useStore('redis');
  const store = new URL(world.env.JOBWIRE_REDIS ?? '');
  const way = await world.proxy(Number(store.port));
  world.env.JOBWIRE_REDIS = Object.assign(store, { port: `${way.port}` }).href;
  const { base } = await serve(world, ...ANY_PORT);
  const health = async () => [await statusOf(`${base}/healthz`), await statusOf(`${base}/readyz`)];
  await until(async () => `${await health()}` === '200,200');
  way.cut();
  expect(await health()).toEqual([200, 503]);
  way.open = true;
  await until(async () => `${await health()}` === '200,200');
});

test.concurrent('a busy port fails if it was asked for, and is passed over if not', async ({
  world,
}) => {
  const [busy, kept] = [await freePort(), await freePort()];
  const holder = createServer().listen(busy, '127.0.0.1');
  await once(holder, 'listening');
  world.defer(() => holder.close());
  const refused = await world.cli('up', '--no-bridge', '--http-port', `${busy}`);
  expect(refused.code).toBe(8);
  expect(refused.stderr).toMatch(/^jobwire: .*--http-port.*\n$/);

  world.env.JOBWIRE_HTTP_PORT = undefined;
  const portFile = join(world.home, 'dashboard-port');
  writeFileSync(portFile, `${busy}`);
  const moved = await serve(world);
  expect(moved.up.stdout).toMatch(/^jobwire ready at mqtt:.*\n$/);
  expect(readFileSync(portFile, 'utf8').trim()).toBe(new URL(moved.base).port);
  await moved.up.kill();
  writeFileSync(portFile, `${kept}`);
  expect((await serve(world)).base).toBe(`http://127.0.0.1:${kept}`);
});

test.concurrent('a log that nobody reads does not keep the mesh from ending', async ({ world }) => {
  const { up } = await serve(world, ...ANY_PORT);
  up.child.stderr?.pause();
  const raw = await world.mqtt();
  const report = (_: unknown, n: number) =>
    raw.publishAsync(`jobwire/jobs/j${n}/events`, '{"event":"completed"}', { qos: 1 });
  await Promise.all(Array.from({ length: 2000 }, report));
  await world.state('j1999');
  await world.cli('down');
  await until(() => up.child.exitCode !== null);
  expect(up.child.exitCode).toBe(0);
});

test.concurrent('open hands the browser a link without the token', async ({ world }) => {
  const { base } = await serve(world, ...ANY_PORT);
  const browser = join(world.dir, 'browser');
  writeFileSync(browser, '#!/bin/sh\necho "$@" > "$0.args"\n', { mode: 0o755 });
  const opened = await world.spawn([...world.bin, 'open', 'a'], { env: { BROWSER: browser } }).done;
  expect(opened.stdout).toBe(`Opened ${base}\n`);
  const link = await until(() => readFileSync(`${browser}.args`, 'utf8').trim());
  expect(link).not.toContain(world.token);
  const place = new URLSearchParams(new URL(link).hash.slice(1));
  expect(place.get('job')).toBe('a');
  expect(await statusOf(`${base}/sign-in`, bearer(place.get('link') ?? ''), 'POST')).toBe(200);
});

test.concurrent('down stops its own mesh, and nothing else', async ({ world }) => {
  const up = await world.up(...ANY_PORT);
  const path = join(world.home, 'running.json');
  const record = JSON.parse(readFileSync(path, 'utf8'));
  expect(statSync(path).mode & 0o777).toBe(0o600);
  const { ended } = await readEvents(world, record.dashboard_url);

  // The record of a mesh that was killed, whose pid and port have gone to another.
  writeFileSync(join(world.dir, 'running.json'), JSON.stringify({ ...record, secret: 'old' }));
  const stale = await world.spawn([...world.bin, 'down'], { env: { JOBWIRE_HOME: world.dir } })
    .done;
  expect([stale.code, stale.stdout]).toEqual([0, expect.stringContaining('No mesh')]);
  expect(await statusOf(`${record.dashboard_url}/readyz`)).toBe(200);

  expect((await world.cli('down')).stdout).toContain('Stopped');
  expect([up.child.exitCode, existsSync(path)]).toEqual([0, false]);
  await ended;
  expect((await world.cli('open')).code).toBe(3);
});
