import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { test } from '../support/world.ts';
import { contentOf, jobwire, redisOf, SAMPLE_EXPORT, sealed } from './stores.ts';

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
  const imported = await jobwire(world, ['import', '--move', '--redis', url, '--json'], {}, text)
    .done;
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

  const before = readFileSync(join(world.home, 'jobwire.db'));
  const refusals = await Promise.all([
    world.cli('import', file),
    world.cli('import', file, '--redis', url),
    world.cli('export', join(world.home, 'jobwire.db')),
  ]);
  expect(refusals.map(({ code, stderr }) => [code, stderr])).toEqual([
    [8, expect.stringMatching(/is not empty. Move/)],
    [8, expect.stringMatching(/is not empty. Choose/)],
    [64, expect.stringMatching(/part of the store itself/)],
  ]);
  expect(readFileSync(join(world.home, 'jobwire.db')).equals(before)).toBe(true);
});

test('a store that does not exist is neither exported nor made', async ({ world }) => {
  const { url, redis } = await redisOf(world);
  for (const flags of [[], ['--redis', url]]) {
    const { code, stderr } = await world.cli('export', 'mesh.jsonl', ...flags);
    expect([code, stderr]).toEqual([3, expect.stringMatching(/no store/)]);
  }
  const cut = await jobwire(world, ['import', '--redis', url], {}, SAMPLE.slice(0, -200)).done;
  expect([cut.code, cut.stderr]).toEqual([64, expect.stringMatching(/cut short/)]);
  expect([existsSync(world.home), readdirSync(world.workdir), await redis.dbsize()]).toEqual([
    false,
    [],
    0,
  ]);
});
