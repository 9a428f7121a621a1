import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buildSync } from 'esbuild';
import { Redis } from 'ioredis';
import { describe, expect, test as plainTest, vi } from 'vitest';
import { ExportReading } from '../../store/backup/reading.ts';
import { IMPORT_MARK } from '../../store/import-mark.ts';
import { openRedisStore } from '../../store/redis.ts';
import { openSqliteStore } from '../../store/sqlite.ts';
import { SqliteFile } from '../../store/sqlite-file.ts';
import { linesOf, redisOf, SAMPLE_EXPORT } from '../data/stores.ts';
import { ROOT, STORES, test, type World } from '../support/world.ts';
import { SAMPLE_STEPS, upgraded } from './sample-steps.ts';

const NOTHING = { cursor: '', purgedJobs: [], deletions: [], records: [], history: [], blobs: [] };
const ENTRY: any = { type: 'report', jobId: 'a', report: { event: 'progress' } };
const HISTORY: any = { seq: 1, job_id: 'a', revision: 1 };
const RECORDS = [
  { kind: 'job', id: 'a', value: 'nul \0, lone \ud800', live: true, index: { rank: 1, tag: 'g' } },
  { kind: 'job', id: 'b', value: {}, live: false, index: { rank: 2, tag: null }, endedAtMs: 5 },
  { kind: 'key', id: 'a: "é"', value: null, live: true },
];
const many = (count: number, value: unknown) =>
  Array.from({ length: count }, (_, at) => ({ kind: 'bulk', id: `${at}`, value, live: true }));

const breaksOnKeys = ({ kind, value }) => (kind === 'key' ? value.missing : { value });

async function fill(store: any, records: any[]) {
  const { epoch } = await store.acquire();
  const blobs = [{ jobId: 'a', name: 'prompt', text: 'Do it' }];
  const mark = { ...IMPORT_MARK, value: true, live: false };
  await store.commit({ ...NOTHING, epoch, records: [...records, mark], history: [HISTORY], blobs });
  await store.append([ENTRY]);
  const identity = await store.identity();
  await store.close();
  return identity;
}

/** The store must hold all that `fill` put there, with each value as `convert` gives it. */
async function expectWhole(store: any, records: any[], convert = ({ value }: any) => value) {
  const values = await Promise.all(records.map(({ kind, id }) => store.get(kind, [id])));
  expect(values.flat()).toEqual(records.map(convert));
  expect(await store.live('job')).toEqual([convert(records[0])]);
  expect(await store.scan('job', 'g', 0, 9)).toEqual([convert(records[0])]);
  expect(await store.get(IMPORT_MARK.kind, [IMPORT_MARK.id])).toEqual([true]);
  expect((await store.read('', 9)).map(({ entries }) => entries)).toEqual([[ENTRY]]);
  expect([await store.history(0, 9), await store.blob('a', 'prompt')]).toEqual([
    [HISTORY],
    'Do it',
  ]);
}

let files = 0;
/** A closed connection keeps its file open until it is collected, so each opening gets a copy. */
function copyOf(path: string) {
  const copy = `${path}-${++files}`;
  const db = new SqliteFile(path);
  db.exec('PRAGMA wal_checkpoint(TRUNCATE)');
  db.close();
  copyFileSync(path, copy);
  return copy;
}

async function openerOf(world: World, kind: string) {
  const url = kind === 'redis' && (await redisOf(world)).url;
  let path = join(world.dir, 'db');
  return async (steps: any[]) => {
    if (!url) path = copyOf(path);
    const store = url
      ? await openRedisStore({ url }, 'jobwire', steps)
      : openSqliteStore(path, steps);
    world.defer(() => store.close().catch(() => {}));
    return store;
  };
}

describe.for(STORES)('%s', (kind) => {
  test.for([[2], [1, 2]])('is upgraded once, by way of %j steps', async (counts, { world }) => {
    const open = await openerOf(world, kind);
    const records = [...RECORDS, ...many(250, 1)];
    const identity = await fill(await open([]), records);
    for (const count of counts) await (await open(SAMPLE_STEPS.slice(0, count))).close();

    const store = await open(SAMPLE_STEPS);
    await expectWhole(store, records, upgraded);
    expect(await store.endedBefore('job', 9, 9)).toEqual(['b']);
    expect(await store.identity()).toBe(identity);
    const { epoch, cursor } = await store.acquire();
    await store.append([ENTRY]);
    const batches = await store.read(cursor, 9);
    expect(batches).toHaveLength(2);
    await store.commit({ ...NOTHING, epoch, cursor: batches[1].cursor });
    expect(await store.read('', 9)).toEqual([]);
    await expect(open([])).rejects.toMatchObject({ code: 'STORE_TOO_NEW' });
  });

  test('a new store needs no step', async ({ world }) => {
    const open = await openerOf(world, kind);
    await fill(await open(SAMPLE_STEPS), RECORDS);
    await expectWhole(await open(SAMPLE_STEPS), RECORDS);
  });

  test('a step that fails names its record, and changes nothing', async ({ world }) => {
    const open = await openerOf(world, kind);
    await fill(await open([]), RECORDS);
    await expect(open([breaksOnKeys])).rejects.toThrow(/key record "a: .*not touched/);
    await expect(open([() => undefined])).rejects.toThrow('a step gave no value');
    await expectWhole(await open([]), RECORDS);
  });
});

describe('SQLite, in processes', () => {
  // More than SQLite's cache holds, so that the transaction reaches the disk before its end.
  const records = [...RECORDS, ...many(3, 'x'.repeat(1_000_000))];

  async function prepare(world: World) {
    const [path, outfile] = [join(world.dir, 'db'), join(world.dir, 'opener.cjs')];
    await fill(openSqliteStore(path, []), records);
    const entryPoints = [join(ROOT, 'test/store/sqlite-opener.ts')];
    buildSync({ entryPoints, outfile, bundle: true, platform: 'node', packages: 'external' });
    world.env.NODE_PATH = join(ROOT, 'node_modules');
    return { path, opener: [process.execPath, outfile] };
  }

  /** Gives the format, in which the file must be whole. */
  async function checkedFormat(path: string) {
    const { format } = new SqliteFile(path);
    const store = openSqliteStore(path, format === 1 ? [] : SAMPLE_STEPS);
    await expectWhole(store, records, format === 1 ? undefined : upgraded);
    await expectWhole(openSqliteStore(copyOf(path), SAMPLE_STEPS), records, upgraded);
    return format;
  }

  test('killed before any statement, it is whole in one format', async ({ world }) => {
    const { path, opener } = await prepare(world);
    const formats = [];
    for (let code = null; code === null; ) {
      const [copy, env] = [copyOf(path), { KILL_AT: `${formats.length + 1}` }];
      ({ code } = await world.spawn([...opener, copy], { env }).done);
      formats.push(await checkedFormat(copy));
    }
    expect(formats.join('')).toMatch(/^1{10,}3{2,}$/);
  });

  test('a disk that fills up leaves the old format', async ({ world }) => {
    const { path, opener } = await prepare(world);
    for (const kib of [64, 2900]) {
      const copy = copyOf(path);
      const limited = ['bash', '-c', `ulimit -f ${kib}; exec "$@"`, 'bash', ...opener, copy];
      expect((await world.spawn(limited).done).stderr).toContain('its disk is full');
      expect(await checkedFormat(copy)).toBe(1);
    }
  });

  test('several that open it at once all get it upgraded', async ({ world }) => {
    const { path, opener } = await prepare(world);
    const copy = copyOf(path);
    const all = await Promise.all([1, 2, 3, 4].map(() => world.spawn([...opener, copy]).done));
    expect(all.map(({ stderr }) => stderr).join('')).toBe('');
    for (const { json } of all) expect(json).toEqual(upgraded(RECORDS[0]));
    expect(await checkedFormat(copy)).toBe(3);
  });
});

describe('Redis', () => {
  const records = [...RECORDS, ...many(150, 'x'.repeat(100))];

  /** Opens the store while `meddle` stands in for write number `at`. Tells whether there was one. */
  async function openMeddled(url: string, namespace: string, at: number, meddle: any) {
    const real = Redis.prototype.sendCommand;
    let writes = 0;
    const spy = vi.spyOn(Redis.prototype, 'sendCommand').mockImplementation(function (...args) {
      const send = () => real.apply(this, args);
      return args[0].name === 'eval' && ++writes === at ? meddle(send, this) : send();
    });
    const outcome = await openRedisStore({ url }, namespace, SAMPLE_STEPS).then(
      (store) => store.close(),
      (error) => error,
    );
    spy.mockRestore();
    return { wasReached: writes >= at, outcome };
  }

  const refuse = () => Promise.reject(new Error('no'));
  test.for(
    Object.entries({
      killed: (send, redis) =>
        send()
          .then(() => redis.disconnect(), refuse)
          .then(refuse),
      refused: refuse,
      'left without a reply': (send) => send().then(refuse),
    }),
  )('%s at any write, it is whole, and an older mesh may run on', async ([, fault], { world }) => {
    const { url, redis } = await redisOf(world);
    const formats = [];
    for (let at = 1, wasReached = true; wasReached; at++) {
      const namespace = `n${at}`;
      await fill(await openRedisStore({ url }, namespace, []), records);
      ({ wasReached } = await openMeddled(url, namespace, at, fault));
      formats.push(await redis.hget(`${namespace}:meta`, 'format'));
      let expected = records;
      if (formats.at(-1) === '1') {
        const older = await openRedisStore({ url }, namespace, []);
        await expectWhole(older, records);
        expected = [{ ...records[0], value: 'changed since' }, records[2], ...records.slice(4)];
        const deletions = [records[1], records[3]];
        await older.commit({
          ...NOTHING,
          ...(await older.acquire()),
          records: expected,
          deletions,
        });
        await older.close();
      }
      const store = await openRedisStore({ url }, namespace, SAMPLE_STEPS);
      await expectWhole(store, expected, upgraded);
      expect(await redis.hlen(`${namespace}:records3:bulk`)).toBe(expected === records ? 150 : 149);
      await store.close();
    }
    expect(formats.join('')).toMatch(/^1{6,}3+$/);
  });

  test('an older registry that starts at any moment wins, or is kept out', async ({ world }) => {
    const { url, redis } = await redisOf(world);
    let at = 1;
    for (; ; at++) {
      const namespace = `n${at}`;
      await fill(await openRedisStore({ url }, namespace, []), records);
      const older = await openRedisStore({ url }, namespace, []);
      world.defer(() => older.close());
      const meddle = (send) => older.acquire().then(send);
      const { wasReached, outcome } = await openMeddled(url, namespace, at, meddle);
      if (!wasReached) {
        const calls = [older.acquire(), older.append([ENTRY]), older.get('job', ['a'])];
        await Promise.all(calls.map((call) => expect(call).rejects.toThrow('WRONGTYPE')));
        break;
      }
      expect(outcome).toMatchObject({ code: 'STORE_BUSY' });
      await expectWhole(older, records);
      expect(await redis.keys(`${namespace}:records3:*`)).toEqual([]);
    }
    expect(at).toBeGreaterThan(6);
  });

  test('several that open it at once all get it upgraded, after one was killed', async ({
    world,
  }) => {
    const { url } = await redisOf(world);
    await fill(await openRedisStore({ url }, 'jobwire', []), records);
    await openMeddled(url, 'jobwire', 4, (_, redis) => [redis.disconnect(), refuse()][1]);
    const stores = [1, 2, 3, 4].map(() => openRedisStore({ url }, 'jobwire', SAMPLE_STEPS));
    for (const store of await Promise.all(stores)) {
      await expectWhole(store, records, upgraded);
      await store.close();
    }
  });

  test('without room for the copies it says so, and takes them back', async ({ world }) => {
    const { url, redis } = await redisOf(world);
    const large = [...RECORDS, ...many(1000, 'x'.repeat(5000))];
    await fill(await openRedisStore({ url }, 'jobwire', []), large);
    const used = Number(/used_memory:(\d+)/.exec(await redis.info('memory'))[1]);
    await redis.config('SET', 'maxmemory', used + 3_000_000);
    await expect(openRedisStore({ url }, 'jobwire', SAMPLE_STEPS)).rejects.toThrow('Redis is full');
    expect(await redis.keys('jobwire:records3:*')).toEqual([]);
    const older = await openRedisStore({ url }, 'jobwire', []);
    await expectWhole(older, large).finally(() => older.close());
  });
});

describe('an export of an older format', () => {
  const sample = readFileSync(SAMPLE_EXPORT, 'utf8');
  async function read(text: string, steps: any[]) {
    const items = [];
    const item = async (found: object) => void items.push(found);
    await new ExportReading('f', { item }, steps).read(Readable.from([Buffer.from(text)]));
    return items;
  }

  plainTest('is read with its records upgraded', async () => {
    const wanted = linesOf(sample)
      .slice(1, -1)
      .map((line) => (line.type === 'record' ? { ...line, value: upgraded(line) } : line));
    expect(await read(sample, SAMPLE_STEPS)).toEqual(wanted);
  });

  plainTest('a step that fails is blamed only if the file is sound', async () => {
    await expect(read(sample, [breaksOnKeys])).rejects.toThrow('Cannot upgrade f from format 1');
    const damaged = sample.replace('Half way', 'Half day');
    await expect(read(damaged, [breaksOnKeys])).rejects.toThrow('checksum does not match');
  });
});
