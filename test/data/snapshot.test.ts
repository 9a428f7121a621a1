import { expect } from 'vitest';
import { contentsOf, snapshotOf } from '../../cli/backup/contents.ts';
import { Loading } from '../../cli/backup/loading.ts';
import { openWhole } from '../../cli/backup/stores.ts';
import { until } from '../support/processes.ts';
import { STORES, test, type World } from '../support/world.ts';
import { Stage } from './sample-night.ts';
import { redisOf } from './stores.ts';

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
  await stage.report('final', 'error', { result: 'The first answer' });
  await stage.applied();
  const quiet = await itemsOf(store, await snapshotOf(bulk));
  expect(quiet.filter(({ type }) => type === 'blob')).toHaveLength(5);

  const snapshot = await snapshotOf(bulk);
  expect(snapshot.running).toBe(true);
  await stage.report('open', 'completed', { result: 'So it ends' });
  await stage.command('retry', { job_id: 'final' });
  await stage.report('final', 'completed', { attempt: 2, result: 'The second answer' });
  await stage.submit('later', { group: 'g' });
  await stage.command('hold', { pane: 'p', target: 'tmux:a', held: true });
  await stage.applied();
  await registry.stop();
  await stage.report('later', 'started');
  const items = await itemsOf(store, snapshot);
  expect(items).toHaveLength(quiet.length);
  expect(items).toEqual(expect.arrayContaining(quiet));
  expect((await redis?.keys('*:export:*')) ?? []).toEqual([]);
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
    const items = await itemsOf(store, await snapshotOf(bulk), async () => {
      stage.wallMs += 2000;
      stage.tickMs = 400;
      await until(async () => !(await store.get('job', ['old']))[0]);
    });
    const loading = new Loading(target.store, await target.store.acquire());
    for (const item of items) await loading.add(item, 1);
    await loading.finish();
    const loaded = JSON.stringify(await itemsOf(target.store, await snapshotOf(target.bulk)));
    expect(JSON.stringify(items)).toContain('"job_id":"old"');
    expect(loaded).not.toContain('"old"');
    expect(loaded).toContain('The prompt of open');
  },
);

test('Redis: an export that could be wrong, or would crowd the mesh out, fails', async ({
  world,
}) => {
  const { open, redis } = await opener(world, 'redis');
  const [mesh, { store, bulk }] = [await open(), await open()];
  const ofStoppedMesh = await snapshotOf(bulk);
  const stage = new Stage(mesh.store);
  const registry = await stage.start();
  world.defer(() => registry.stop());
  await stage.submit('large', { prompt: 'x'.repeat(250_000) });
  await stage.applied();
  await expect(itemsOf(store, ofStoppedMesh)).rejects.toThrow('A mesh was started');

  const expiring = await snapshotOf(bulk);
  const copies = await redis.keys('*:export:*');
  for (const key of copies) expect(await redis.pttl(key)).toBeGreaterThan(0);
  await redis.del(copies[0]);
  await expect(itemsOf(store, expiring)).rejects.toThrow('snapshot was gone');

  await redis.config('SET', 'maxmemory', '300000');
  await expect(snapshotOf(bulk)).rejects.toThrow('stop the mesh first');
});
