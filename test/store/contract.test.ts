import { statSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { describe, expect } from 'vitest';
import { openRedisStore } from '../../store/redis.ts';
import { openSqliteStore } from '../../store/sqlite.ts';
import { SqliteFile } from '../../store/sqlite-file.ts';
import { FORMAT_VERSION } from '../../store/upgrades/steps.ts';
import { Database as Simulated } from '../simulation/fakes/database.ts';
import { until } from '../support/processes.ts';
import { startRedis } from '../support/redis.ts';
import { STORES, test as worldTest } from '../support/world.ts';

const AWKWARD = 'nul \0, lone \ud800, 한글, "quotes"\r\n';
const NOTHING = { cursor: '', purgedJobs: [], deletions: [], records: [], history: [], blobs: [] };
const report = (jobId: string): any => ({
  type: 'report',
  jobId,
  report: { event: 'progress', detail: AWKWARD },
});
const record = (id: string, more = {}) => ({ kind: 'job', id, value: { id }, live: true, ...more });
const entry = (seq: number, job_id: string, revision: number): any => ({ seq, job_id, revision });

describe.for([...STORES, 'simulated'])('the %s store', (kind) => {
  const test = worldTest.extend<{ open: () => Promise<any> }>({
    open: async ({ world }, use) => {
      if (kind === 'simulated') {
        const database = new Simulated({ leaseMs: Infinity, nowMs: Date.now });
        const call = async (_name, work) => work();
        return use(async () => database.connect({ call, notify: (work) => work() }));
      }
      await world.useStore(kind);
      await use(async () => {
        const url = world.env.JOBWIRE_REDIS;
        const store = url
          ? await openRedisStore({ url }, 'jobwire')
          : openSqliteStore(join(world.dir, 'db'));
        world.defer(() => store.close().catch(() => {}));
        return store;
      });
    },
  });

  test('reads the journal in order, and drops only what a commit has consumed', async ({
    open,
  }) => {
    const [store, other] = [await open(), await open()];
    const { epoch, cursor } = await store.acquire();
    for (const id of ['a', 'b', 'c']) await other.append([report(id), report(id)]);

    const batches = await store.read(cursor, 2);
    expect(batches.map((batch) => batch.entries)).toEqual([
      [report('a'), report('a')],
      [report('b'), report('b')],
    ]);
    await store.commit({ ...NOTHING, epoch, cursor: batches[1].cursor });
    expect((await store.read('', 10)).map((batch) => batch.entries[0].jobId)).toEqual(['c']);

    const [last] = await store.read(batches[1].cursor, 10);
    await store.commit({ ...NOTHING, epoch, cursor: last.cursor });
    await store.append([report('d')]);
    const resumed = await store.acquire();
    expect((await store.read(resumed.cursor, 10)).map((batch) => batch.entries[0].jobId)).toEqual([
      'd',
    ]);
  });

  test('has one writer, and refuses every write of an older epoch', async ({ open }) => {
    const [first, second] = [await open(), await open()];
    const old = await first.acquire();
    expect(await second.acquire()).toBeUndefined();
    await first.close();
    const { epoch } = await until(() => second.acquire());

    await expect(
      second.commit({ ...NOTHING, epoch: old.epoch, records: [record('a')] }),
    ).rejects.toMatchObject({ code: 'STORE_BUSY' });
    await expect(second.renew(old.epoch)).rejects.toMatchObject({ code: 'STORE_BUSY' });
    await second.renew(epoch);
    expect(await second.live('job')).toEqual([]);
  });

  test('finds records by id, liveness, rank, tag and end', async ({ open }) => {
    const store = await open();
    const { epoch } = await store.acquire();
    const a = record('a', { index: { rank: 1, tag: AWKWARD } });
    const b = record('b', { index: { rank: 2, tag: null }, endedAtMs: 50 });
    const c = record('c', { index: { rank: 3, tag: AWKWARD } });
    await store.commit({
      ...NOTHING,
      epoch,
      records: [c, b, a, record('a', { kind: 'key', value: AWKWARD })],
    });
    await store.commit({
      ...NOTHING,
      epoch,
      records: [
        { ...a, live: false, endedAtMs: 100 },
        { ...b, endedAtMs: undefined },
      ],
    });
    const ids = (values) => values.map((value) => value.id).join('');

    expect(await store.get('job', ['a', 'x'])).toEqual([{ id: 'a' }, undefined]);
    expect(await store.get('key', ['a'])).toEqual([AWKWARD]);
    expect([...ids(await store.live('job'))].sort()).toEqual(['b', 'c']);
    expect(ids(await store.scan('job', null, 1, 1))).toBe('b');
    expect(ids(await store.scan('job', AWKWARD, 0, 9))).toBe('ac');
    expect([
      await store.endedBefore('job', 100, 9),
      await store.endedBefore('job', 101, 9),
    ]).toEqual([[], ['a']]);

    await store.commit({ ...NOTHING, epoch, deletions: [{ kind: 'job', id: 'a', tag: AWKWARD }] });
    expect([
      ids(await store.scan('job', AWKWARD, 0, 1)),
      await store.endedBefore('job', 101, 9),
    ]).toEqual(['c', []]);
  });

  test('moves a record between its indexes', async ({ open }) => {
    const store = await open();
    const { epoch } = await store.acquire();
    const begun = record('a', { index: { rank: 1, tag: 'g' } });
    const ended = { ...begun, value: { id: 'a', final: true }, endedAtMs: 5 };
    const archived = { ...ended, live: false };
    const again = { ...begun };
    const seen = [];
    for (const next of [begun, ended, archived, again]) {
      await store.commit({ ...NOTHING, epoch, records: [next] });
      expect(await store.scan('job', 'g', 0, 9)).toEqual([next.value]);
      seen.push([(await store.live('job')).length, ...(await store.endedBefore('job', 9, 9))]);
    }
    expect(seen).toEqual([[1], [1, 'a'], [0, 'a'], [1]]);
  });

  test('pages through history, however its entries share rows', async ({ open }) => {
    const store = await open();
    const { epoch } = await store.acquire();
    const jobOf = (seq) => (seq <= 150 || seq % 7 > 2 ? 'a' : 'b');
    const history = Array.from({ length: 300 }, (_, at) => entry(at + 1, jobOf(at + 1), at + 1));
    await store.commit({ ...NOTHING, epoch, history });
    for (const [after, limit] of [
      [0, 1],
      [3, 70],
      [140, 100],
      [290, 50],
      [300, 5],
    ]) {
      const later = history.slice(after);
      expect(await store.history(after, limit)).toEqual(later.slice(0, limit));
      expect(await store.jobHistory('a', after, limit)).toEqual(
        later.filter(({ job_id }) => job_id === 'a').slice(0, limit),
      );
    }
  });

  test('keeps history and blobs across a reopening, until their job is purged', async ({
    open,
  }) => {
    const first = await open();
    const history = [entry(1, 'a', 1), entry(2, 'b', 1), entry(3, 'a', 3)];
    const blobs = ['a', 'b'].map((jobId) => ({ jobId, name: 'prompt', text: AWKWARD }));
    await first.commit({ ...NOTHING, epoch: (await first.acquire()).epoch, history, blobs });
    await first.close();
    const store = await open();
    const { epoch } = await store.acquire();

    expect(await store.history(1, 9)).toEqual(history.slice(1));
    expect(await store.jobHistory('a', 1, 9)).toEqual([history[2]]);
    expect(await store.blob('a', 'prompt')).toBe(AWKWARD);
    await store.commit({
      ...NOTHING,
      epoch,
      purgedJobs: ['a'],
      blobs: [{ jobId: 'b', name: 'prompt', text: null }],
    });
    expect([
      await store.history(0, 9),
      await store.blob('a', 'prompt'),
      await store.blob('b', 'prompt'),
    ]).toEqual([[history[1]], undefined, undefined]);
  });

  test('takes a commit of 10,000 records', async ({ open }) => {
    const store = await open();
    const records = Array.from({ length: 10_000 }, (_, rank) =>
      record(`j${rank}`, { index: { rank, tag: 'g' } }),
    );
    await store.commit({ ...NOTHING, epoch: (await store.acquire()).epoch, records });
    expect(await store.live('job')).toHaveLength(10_000);
  });

  if (kind === 'simulated') return;
  test('records its format version, and refuses a newer one', async ({ open, world }) => {
    await (await open()).close();
    if (kind === 'redis') {
      const redis = new Redis(`${world.env.JOBWIRE_REDIS}`);
      expect(await redis.hincrby('jobwire:meta', 'format', 1)).toBe(FORMAT_VERSION + 1);
      redis.disconnect();
    } else {
      const db = new SqliteFile(join(world.dir, 'db'));
      expect(db.format).toBe(FORMAT_VERSION);
      db.exec(`PRAGMA user_version = ${FORMAT_VERSION + 1}`);
      db.close();
    }
    await expect(open()).rejects.toMatchObject({ code: 'STORE_TOO_NEW' });
  });
});

worldTest('a Redis without AOF gets a warning that says what can be lost', async ({ world }) => {
  const redis = await startRedis(world.dir, []);
  world.defer(redis.stop);
  const up = await world.up('--no-bridge', '--redis', redis.url);
  await until(() => up.stderr);
  expect(up.stderr).toMatch(/no AOF.*acknowledged report.*is lost.*appendonly yes/);
});

worldTest('SQLite is 3.51.3 or later, in which a checkpoint cannot lose a commit', () => {
  const db = new SqliteFile(':memory:');
  const [{ version }] = db.rows<any>('SELECT sqlite_version() AS version');
  db.close();
  expect(version.localeCompare('3.51.3', 'en', { numeric: true }), version).not.toBe(-1);
});

worldTest('SQLite: the log is checkpointed while no registry runs', async ({ world }) => {
  const path = join(world.dir, 'db');
  const store = openSqliteStore(path);
  world.defer(() => store.close());
  await store.append([report('x'.repeat(5_000_000))]);
  expect(statSync(path).size).toBeGreaterThan(5_000_000);
});
