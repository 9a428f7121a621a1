// The released build is still running when a newer one wants to upgrade its store.
import { join } from 'node:path';
import { expect } from 'vitest';
import { openRedisStore } from '../../store/redis.ts';
import { openSqliteStore } from '../../store/sqlite.ts';
import { redisOf } from '../data/stores.ts';
import { SAMPLE_STEPS } from '../store/sample-steps.ts';
import { until } from '../support/processes.ts';
import { test } from '../support/released.ts';

test('SQLite is not upgraded while even a broker has it open', async ({ world, released }) => {
  world.bin = released.bin;
  const open = () => openSqliteStore(join(world.home, 'jobwire.db'), SAMPLE_STEPS);
  const broker = await world.start('broker').ready();
  expect(open).toThrow(/while an older jobwire .* is using it/);
  expect((await world.cli('emit', '--job', 'a', '--event', 'started')).code).toBe(0);
  await broker.kill();
});

test('Redis is not upgraded under a registry, and then keeps a broker and a standby out', async ({
  world,
  released,
}) => {
  const { url } = await redisOf(world);
  world.bin = released.bin;
  world.env.JOBWIRE_REDIS = url;
  const broker = await world.start('broker').ready();
  const writer = await world.start('registry').ready();
  const standby = await world.start('registry').ready();
  const jobId = await world.submit();
  const open = () => openRedisStore({ url }, 'jobwire', SAMPLE_STEPS);
  await expect(open()).rejects.toMatchObject({ code: 'STORE_BUSY' });

  standby.signal('SIGSTOP');
  await writer.kill();
  const store = await until(open);
  world.defer(() => store.close());
  standby.signal('SIGCONT');
  await until(() => standby.stderr.includes('the store failed'));
  (await world.mqtt()).publish('jobwire/jobs/a/events', '{"event":"started"}', { qos: 1 });
  await until(() => broker.stderr.includes('not acknowledging'));

  const { cursor } = await store.acquire();
  expect(await store.read(cursor, 9)).toEqual([]);
  expect(await store.live('job')).toMatchObject([[{ name: `job ${jobId}` }]]);
  expect((await world.cli('registry')).stderr).toContain('has format version 3');
});
