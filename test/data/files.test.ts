import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { expect, test as plainTest } from 'vitest';
import { ExportReading } from '../../store/backup/reading.ts';
import { STORES, test } from '../support/world.ts';
import {
  contentOf,
  exportOf,
  importInto,
  linesOf,
  redisOf,
  SAMPLE_EXPORT,
  sealed,
  withFileLimit,
} from './stores.ts';

const SAMPLE = readFileSync(SAMPLE_EXPORT, 'utf8');

test('everything goes from a file to Redis, through a pipe to SQLite, and back', async ({
  world,
}) => {
  const { url, redis } = await redisOf(world);
  const [header, ...items] = SAMPLE.trimEnd()
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
  const unknownKind = { type: 'record', kind: 'novel', id: 'a b:c', live: true, endedAtMs: 0 };
  const text = sealed([
    header,
    ...items,
    { ...unknownKind, index: { rank: 0, tag: 'x:*\0' }, value: { odd: '\0\ud800' } },
  ]);
  const argv = [...world.bin, 'import', '--move', '--redis', url, '--json'];
  const imported = await world.spawn(argv, { input: text }).done;
  expect(imported.json).toMatchObject({ mode: 'move', jobs: 19, journal: 2 });

  // A full Redis is when a way out is needed most.
  await redis.config('SET', 'maxmemory', '1');
  const pipe = `"$@" export --redis ${url} | "$@" import --move`;
  expect((await world.spawn(['sh', '-c', pipe, 'sh', ...world.bin]).done).code).toBe(0);

  const file = join(world.workdir, 'mesh.jsonl');
  writeFileSync(file, 'An older backup', { mode: 0o644 });
  expect((await world.cli('export', file, '--json')).json).toMatchObject({ running: false });
  expect(contentOf(readFileSync(file, 'utf8'))).toEqual(contentOf(text));
  expect(readFileSync(file, 'utf8')).toMatch(/^[ -~\n]+$/);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(readdirSync(world.workdir)).toEqual(['mesh.jsonl']);

  const exported = readFileSync(file, 'utf8');
  const failed = await withFileLimit(world, 40, 'export', file);
  expect(failed.stderr).toMatch(/Cannot write .*EFBIG/);
  expect([readdirSync(world.workdir), readFileSync(file, 'utf8')]).toEqual([
    ['mesh.jsonl'],
    exported,
  ]);

  const unread = world.start('export');
  unread.child.stdout.destroy();
  expect(await unread.done).toMatchObject({
    code: 64,
    stderr: expect.stringContaining('incomplete'),
  });

  await expect(importInto(world, file)).rejects.toThrow('is not empty. Move');
  await expect(importInto(world, file, { redis: url })).rejects.toThrow('is not empty. Choose');
  await expect(exportOf(world, join(world.home, 'jobwire.db'))).rejects.toThrow('the store itself');
  expect(contentOf(await exportOf(world))).toEqual(contentOf(text));
});

test('neither an export nor a refused import makes a store', async ({ world }) => {
  const { url, redis } = await redisOf(world);
  const cut = join(world.dir, 'cut.jsonl');
  writeFileSync(cut, SAMPLE.slice(0, -200));
  for (const store of [undefined, url]) {
    world.env.JOBWIRE_REDIS = store;
    await expect(exportOf(world)).rejects.toThrow('no store');
    await expect(importInto(world, cut)).rejects.toThrow('cut short');
  }
  expect([existsSync(world.home), readdirSync(world.workdir), await redis.dbsize()]).toEqual([
    false,
    [],
    0,
  ]);
});

test.for(STORES)(
  '%s: half an import is not taken for a store, and can be run again',
  async (kind, { world }) => {
    const sample = readFileSync(SAMPLE_EXPORT, 'utf8');
    const text = 'x'.repeat(2 ** 20);
    const bulky = [...'abcde'].map((name) => ({ type: 'blob', jobId: 'done', name, text }));
    const file = join(world.dir, 'large.jsonl');
    writeFileSync(file, sealed([...linesOf(sample).slice(0, -1), ...bulky]));
    // A failed import tidies nothing, so a store that fills up leaves what a kill there would.
    if (kind === 'redis') {
      const { url, redis } = await redisOf(world);
      world.env.JOBWIRE_REDIS = url;
      await redis.config('SET', 'maxmemory', '5mb');
      await expect(importInto(world, file, { move: true })).rejects.toThrow(
        /OOM.*run the import again/,
      );
      expect(await redis.keys('*:records*:job')).toHaveLength(1);
      await redis.config('SET', 'maxmemory', '0');
    } else {
      expect((await withFileLimit(world, 2000, 'import', file)).stderr).toContain(
        'run the import again',
      );
    }
    const { code, stderr } = await world.cli(kind === 'redis' ? 'broker' : 'up');
    expect([code, stderr]).toEqual([8, expect.stringContaining('has not finished')]);
    await expect(exportOf(world)).rejects.toThrow('has not finished');
    await importInto(world, SAMPLE_EXPORT, { move: true });
    expect(contentOf(await exportOf(world))).toEqual(contentOf(sample));
  },
);

const LINES = SAMPLE.trimEnd().split('\n');
const UNESCAPED = linesOf(SAMPLE).map((line) => JSON.stringify(line));

/** In pieces that split the BOM, characters and line ends. */
async function read(file: string | Buffer) {
  const bytes = Buffer.from(file);
  const chunks = [bytes.subarray(0, 1)];
  for (let at = 1; at < bytes.length; at += 333) chunks.push(bytes.subarray(at, at + 333));
  const items = [];
  const item = async (found: object) => void items.push(found);
  await new ExportReading('f', { item }, []).read(Readable.from(chunks));
  return items;
}

plainTest.for(
  Object.entries({
    'a BOM': `\ufeff${SAMPLE}`,
    CRLF: SAMPLE.replaceAll('\n', '\r\n'),
    'no final newline': SAMPLE.trimEnd(),
    'blank lines': `\n${LINES.join('\n\n')}\n \n`,
    'no escapes': UNESCAPED.join('\n'),
    'UTF-16': Buffer.from(`\ufeff${UNESCAPED.join('\r\n')}\r\n`, 'utf16le'),
    'big-endian UTF-16': Buffer.from(`\ufeff${SAMPLE}`, 'utf16le').swap16(),
  }),
)('a file with %s reads as a clean one', async ([, file]) => {
  expect(await read(file)).toEqual(linesOf(SAMPLE).slice(1, -1));
});

plainTest.for(
  Object.entries({
    'is empty': '',
    'is not a jobwire export. Give': '{"job_id":"a"}\n',
    'unpack it': gzipSync(SAMPLE),
    'export version 2': SAMPLE.replace('"jobwire_export":1', '"jobwire_export":2'),
    'format version 2': SAMPLE.replace('"store_format":1', '"store_format":2'),
    'cut short at line 4': LINES.slice(0, 4).join('\n').slice(0, -9),
    'cut short': `${LINES.slice(0, -1).join('\n')}\n`,
    'line 3 cannot be read': LINES.with(2, '{"type":"history"}').join('\n'),
    'checksum does not match': SAMPLE.replace('Half way', 'Half day'),
    'its checksum': LINES.toSpliced(5, 1).join('\n'),
    checksum: SAMPLE.replace('"running":false', '"running":true'),
    'comes after its end': SAMPLE + SAMPLE,
  }),
)('a bad file is refused with "%s"', async ([why, file]) => {
  await expect(read(file)).rejects.toThrow(why);
});

plainTest.for([
  ['', 'is not a jobwire export'],
  [`${LINES[0]}\n`, 'line 2 is over the limit of 64 MiB'],
])('a line without end is refused (%#)', async ([start, why]) => {
  async function* endless() {
    yield Buffer.from(start);
    for (const chunk = Buffer.alloc(2 ** 20, 'x'); ; ) yield chunk;
  }
  await expect(new ExportReading('f', {}).read(endless())).rejects.toThrow(why);
});
