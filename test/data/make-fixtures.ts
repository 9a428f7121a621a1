import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import '../released/make-open-jobs.ts';
import { test } from '../support/world.ts';
import { saveRedis, saveShown, saveSqlite } from './dumps.ts';
import { playSampleNight } from './sample-night.ts';
import { shownBy, UP } from './showing.ts';
import { FIXTURES, redisOf, SAMPLE_EXPORT, storeOf } from './stores.ts';

// The fixtures of a released format are never replaced. A new format gets a folder of its own.
const make = test.skipIf(existsSync(FIXTURES));

make('the SQLite file, its export, and what a mesh shows of it', async ({ world }) => {
  mkdirSync(FIXTURES, { recursive: true });
  const store = await storeOf(world);
  await playSampleNight(store);
  await store.close();
  saveSqlite(world, join(FIXTURES, 'jobwire.db'));
  expect((await world.cli('export', SAMPLE_EXPORT)).stderr).toBe('');
  await world.up(...UP);
  saveShown(await shownBy(world), join(FIXTURES, 'shown.json'));
});

make('the Redis dump', async ({ world }) => {
  const { url, redis } = await redisOf(world);
  world.env.JOBWIRE_REDIS = url;
  const store = await storeOf(world);
  await playSampleNight(store);
  await store.close();
  await saveRedis(redis, join(FIXTURES, 'redis.resp'));
});
