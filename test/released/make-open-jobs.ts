// Has the released build write test/fixtures/stores/1/open-jobs. Run by scripts/store-fixtures.mjs.
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { digestOfToken } from '../../protocol/credentials.ts';
import { saveRedis, saveShown, saveSqlite } from '../data/dumps.ts';
import { UP } from '../data/showing.ts';
import { redisOf } from '../data/stores.ts';
import { until } from '../support/processes.ts';
import { test } from '../support/released.ts';
import type { World } from '../support/world.ts';
import { JOB_CREDENTIAL, KEYED, LEFT_AT, OPEN_JOBS, SUBMISSIONS, shownBy } from './open-jobs.ts';
import { BRIDGE_TOKEN, Bridge, HOST, Operator } from './players.ts';

/** The body that the released library sends for `KEYED`. Its origin would name this machine. */
async function keyedBody(world: World, library: string) {
  const mesh = await (await import(library)).connect({ url: world.url, home: world.home });
  const sent = await world.watch('jobwire/commands/submit/+', {
    username: 'operator',
    password: world.token,
  });
  await mesh.submit(KEYED);
  await mesh.close();
  return (await until(() => sent[0])).body;
}

async function leaveOpenJobs(world: World, keyed: object) {
  const operator = await Operator.of(world);
  const grant = { id: '0123456789ab', digest: digestOfToken(BRIDGE_TOKEN) };
  await operator.command('grant', { ...grant, role: 'bridge', name: HOST });
  const bridge = await Bridge.of(world);
  const leftAt = { ...LEFT_AT };
  bridge.stopsAt = (id) => leftAt[id] ?? 'started';
  await bridge.start(world);
  await bridge.showAgent('builder', false);
  await operator.command('register', { name: 'builder', role: 'builder', target: 'tmux:builder' });
  for (const [job_id, body] of Object.entries(SUBMISSIONS)) {
    const credential = job_id === 'sealed' ? JOB_CREDENTIAL : undefined;
    await operator.command('submit', body, { key: `key of ${job_id}`, job_id, credential });
  }
  await operator.command('submit', keyed, { key: KEYED.key, job_id: 'keyed' });
  for (const id of ['started', 'dialog', 'limited', 'lost', 'retried-pane', 'loop.w1', 'review.w1'])
    await world.reaches(id, { status: 'running' });

  for (const id of ['done', 'review.w1'])
    await operator.report(id, 'completed', { result: `The answer of ${id}` });
  await operator.report('started', 'progress', { id: 'once', seq: 5, data: { files: 3 } });
  await operator.report('adopted', 'progress', { detail: 'Half way' });
  await operator.report('asking', 'permission_required', { detail: 'Deploy?', ask: { key: 'a' } });
  await operator.report('permission', 'permission_required', { hook: 'permission' });
  leftAt['retried-pane'] = 'waiting';
  for (const job_id of ['retried', 'retried-pane']) {
    await operator.report(job_id, 'error', { result: 'The first answer' });
    await operator.command('retry', { job_id }, { key: `retry of ${job_id}` });
  }
  await operator.command('hold', { pane: 'pane of tmux:held', target: 'tmux:held', held: true });
  await operator.command('start', { job_id: 'headless', attempt: 1 });
  await operator.send('jobs/headless/stream', { attempt: 1, seq: 1, progress: true, text: 'Half' });
  await bridge.look('dialog', 'dialog');
  await bridge.look('limited', 'usage_limit');
  await bridge.look('lost', 'gone');

  await world.reaches('unconfirmed', { status: 'undelivered' });
  await world.reaches('overdue', { status: 'timed_out' });
  await until(() => bridge.orders.get('claimed').typing && bridge.orders.get('typed').unconfirmed);
  for (const id of ['waiting', 'review.r1', 'retried-pane'])
    await world.reaches(id, { detail: 'It is busy.' });
  // Nothing is written for a while then, so what is shown next is what the store ends with.
  await new Promise((resolve) => setTimeout(resolve, 1500));
  return operator;
}

test.skipIf(existsSync(OPEN_JOBS)).for(['jobwire.db', 'redis.resp'])(
  '%s with open jobs',
  async (name, { world, released }) => {
    world.bin = released.bin;
    const scratch = await world.start('up', ...UP, '--redis', (await redisOf(world)).url).ready();
    const keyed = await keyedBody(world, released.library);
    await scratch.kill();

    const server = name === 'redis.resp' ? await redisOf(world) : undefined;
    world.env.JOBWIRE_REDIS = server?.url;
    const broker = await world.start('broker').ready();
    const registry = await world.start('registry').ready();
    const operator = await leaveOpenJobs(world, keyed);
    const shown = await shownBy(world);
    expect(shown['job queued'].state.reason).toBe('queued');
    await registry.kill();
    await operator.report('journalled', 'progress', { detail: 'Only in the journal' });
    await broker.kill();

    mkdirSync(OPEN_JOBS, { recursive: true });
    saveShown(shown, join(OPEN_JOBS, `${name}.shown.json`));
    if (server) await saveRedis(server.redis, join(OPEN_JOBS, name));
    else saveSqlite(world, join(OPEN_JOBS, name));
  },
);
