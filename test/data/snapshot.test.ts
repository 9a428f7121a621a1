import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { openWhole } from '../../cli/commands/backup/stores.ts';
import { contentsOf } from '../../store/backup/contents.ts';
import { Loading } from '../../store/backup/loading.ts';
import { until } from '../support/processes.ts';
import { STORES, test, type World } from '../support/world.ts';
import { Stage } from './sample-night.ts';
import { importInto, linesOf, redisOf, SAMPLE_EXPORT } from './stores.ts';

async function opener(world: World, kind: string) {
  process.env.JOBWIRE_HOME = world.dir;
  const server = kind === 'redis' ? await redisOf(world) : undefined;
  const open = async (namespace = 'jobwire') => {
    const path = `${world.dir}/${namespace}.db`;
    const opened = await openWhole(server ? { url: server.url, namespace } : { path });
    world.defer(opened.close);
    return opened;
  };
  return { open, redis: server?.redis };
}

async function itemsOf(store: any, snapshot: any, midway = async () => {}) {
  const items = [];
  try {
    for await (const page of contentsOf(store, snapshot)) {
      if (items.push(...page) === page.length) await midway();
    }
  } finally {
    await snapshot.close();
  }
  return items;
}

test.for(STORES)('%s: what happens after the snapshot is not in it', async (kind, { world }) => {
  const { open, redis } = await opener(world, kind);
  const [mesh, { store, bulk }] = [await open(), await open()];
  const stage = new Stage(mesh.store);
  const registry = await stage.start();
  world.defer(() => registry.stop());
  await stage.submit('open', { run: { argv: ['agent'], format: 'text' }, group: 'g' });
  await stage.send('jobwire/jobs/open/stream', { attempt: 1, seq: 1, progress: true, text: 'So' });
  await stage.submit('final');
  await stage.report('bare', 'started');
  await stage.report('to-be-archived', 'completed');
  await stage.command('hold', { pane: 'mine: "é"', target: 'tmux:a', held: true });
  await stage.report('final', 'error', { result: 'The first answer' });
  await stage.applied();
  const quiet = await itemsOf(store, await bulk.snapshot());
  expect(quiet.filter(({ type }) => type === 'blob')).toHaveLength(5);

  const snapshot = await bulk.snapshot();
  expect(snapshot.running).toBe(true);
  await stage.report('open', 'completed', { result: 'So it ends' });
  await stage.command('retry', { job_id: 'final' });
  await stage.report('final', 'completed', { attempt: 2, result: 'The second answer' });
  await stage.submit('later', { group: 'g' });
  await stage.report('bare', 'completed', { result: 'Its first text' });
  await stage.command('hold', { pane: 'mine: "é"', target: 'tmux:a', held: false });
  await stage.command('register', { name: 'first-of-its-kind' });
  await stage.applied();
  stage.wallMs += 2 * 3_600_000;
  await stage.report('later', 'progress');
  await stage.applied();
  await registry.stop();
  await stage.report('later', 'started');
  const items = await itemsOf(store, snapshot);
  expect(items).toHaveLength(quiet.length);
  expect(items).toEqual(expect.arrayContaining(quiet));
  expect((await redis?.keys('*:export*')) ?? []).toEqual([]);
});

test.for(STORES)(
  '%s: a job that --keep deletes meanwhile is left out whole',
  async (kind, { world }) => {
    const { open } = await opener(world, kind);
    const [mesh, { store, bulk }, target] = [await open(), await open(), await open('target')];
    const stage = new Stage(mesh.store);
    const registry = await stage.start({ keepMs: 1000 });
    world.defer(() => registry.stop());
    for (const id of ['old', 'open']) await stage.submit(id);
    await stage.report('old', 'completed', { result: 'An answer' });
    await stage.applied();
    const items = await itemsOf(store, await bulk.snapshot(), async () => {
      stage.wallMs += 2000;
      stage.tickMs = 400;
      await until(async () => !(await store.get('job', ['old']))[0]);
    });
    const loading = new Loading(target, await target.store.acquire());
    for (const item of items) await loading.add(item, 1);
    await loading.finish();
    const loaded = JSON.stringify(await itemsOf(target.store, await target.bulk.snapshot()));
    expect(JSON.stringify(items)).toContain('"job_id":"old"');
    expect(loaded).not.toContain('"old"');
    expect(loaded).toContain('The prompt of open');
  },
);

test('Redis: an export that could be wrong fails', async ({ world }) => {
  const { open, redis } = await opener(world, 'redis');
  const [mesh, { store, bulk }] = [await open(), await open()];
  const ofStoppedMesh = await bulk.snapshot();
  const stage = new Stage(mesh.store);
  const registry = await stage.start();
  world.defer(() => registry.stop());
  await stage.submit('one');
  await stage.applied();
  await expect(itemsOf(store, ofStoppedMesh)).rejects.toThrow('A mesh was started');

  const expiring = await bulk.snapshot();
  const copies = await redis.keys('*:export:*');
  for (const key of copies) expect(await redis.pttl(key)).toBeGreaterThan(0);
  await redis.del(copies);
  await stage.submit('two');
  await stage.applied();
  expect(await redis.keys('*:export*')).toEqual([]);
  await expect(itemsOf(store, expiring)).rejects.toThrow('snapshot was gone');
});

test.for(STORES)('%s: an export under load is of one moment', async (kind, { world }) => {
  if (kind === 'redis') world.env.JOBWIRE_REDIS = (await redisOf(world)).url;
  await world.up('--no-bridge');
  const mesh = await world.client();
  const acknowledged = [];
  let exporting = true;
  const work = async () => {
    while (exporting) {
      const { job_id: jobId } = await mesh.submit({ prompt: 'Work', workdir: null });
      await mesh.emit({ jobId, event: 'started' });
      await mesh.emit({ jobId, event: 'completed', result: 'Done' });
      acknowledged.push(jobId);
      // Paced, or a busy machine would make this test longer and costlier at once.
      await sleep(20);
    }
  };
  const workers = Promise.all([work(), work()]);
  await until(() => acknowledged.length > 20);
  const before = [...acknowledged];
  const exported = await world.cli('export');
  exporting = false;
  await workers;
  expect(acknowledged.length).toBeGreaterThan(before.length);

  const lines = linesOf(exported.stdout);
  const values = (of: string) => lines.filter((line) => line.kind === of).map(({ value }) => value);
  const entries = (of: string) => lines.filter(({ type }) => type === of).map(({ entry }) => entry);
  const [{ historySeq, rank }] = values('counters');
  const [jobs, history] = [values('job'), entries('history')];
  expect(history.map(({ seq }) => seq)).toEqual(
    Array.from({ length: historySeq }, (_, at) => at + 1),
  );
  expect([jobs.length, values('key').length]).toEqual([rank, rank]);
  const last = new Map(history.map((entry) => [entry.job_id, entry.revision]));
  expect(new Map(jobs.map(({ id, revision }) => [id, revision]))).toEqual(last);
  const completed = jobs.filter(({ phase }) => phase === 'final').map(({ id }) => id);
  const answered = lines.filter(({ name }) => name === 'output/1').map(({ jobId }) => jobId);
  expect(answered.sort()).toEqual(completed.sort());
  const journalled = entries('journal').filter(({ report }) => report?.event === 'completed');
  const results = [...completed, ...journalled.map(({ jobId }) => jobId)];
  expect(results).toEqual(expect.arrayContaining(before));
  expect(new Set(results).size).toBe(results.length);

  await expect(importInto(world, SAMPLE_EXPORT)).rejects.toThrow('is running on');
  const file = join(world.dir, 'running.jsonl');
  writeFileSync(file, exported.stdout);
  Object.assign(world.env, { JOBWIRE_HOME: join(world.dir, 'new'), JOBWIRE_REDIS: undefined });
  await expect(importInto(world, file, { move: true })).rejects.toThrow('of a running mesh');
});
