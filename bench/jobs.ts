import { openBull } from './bullmq.ts';
import { compare, inTurns, type Row, type Settings } from './figures.ts';
import { flood, wholeJob } from './load.ts';
import type { RedisServer, Rig, Site } from './rig.ts';

const AT_ONCE = 100;

async function jobwire(rig: Rig, site: Site): Promise<() => Promise<number>> {
  await rig.up(site);
  const [submitter, agent] = [await rig.client(site), await rig.client(site)];
  return () => flood(AT_ONCE, () => wholeJob(submitter, agent));
}

async function bull(rig: Rig, redis: RedisServer): Promise<() => Promise<number>> {
  const { queue, events } = await openBull(rig, redis, AT_ONCE, async (job) => {
    for (const step of [1, 2, 3]) await job.updateProgress(`step ${step}`);
    return 'done';
  });
  return () =>
    flood(AT_ONCE, async () => {
      const job = await queue.add('job', { prompt: 'Review the last commit' });
      await job.waitUntilFinished(events);
    });
}

export async function jobs(rig: Rig, { rounds }: Settings): Promise<Row[]> {
  const [site, lax] = [await rig.site('Redis'), await rig.site('Redis', 'everysec')];
  const rates = await inTurns(rounds, {
    Redis: await jobwire(rig, site),
    bull: await bull(rig, site.redis as RedisServer),
    lax: await jobwire(rig, lax),
    laxBull: await bull(rig, lax.redis as RedisServer),
    SQLite: await jobwire(rig, await rig.site('SQLite')),
  });
  return [
    compare('Whole jobs/s, Redis', rates.Redis, ['BullMQ', rates.bull], { atLeast: 1 }),
    compare('Whole jobs/s, Redis at everysec', rates.lax, ['BullMQ', rates.laxBull], {
      atLeast: 1,
    }),
    compare('Whole jobs/s, SQLite', rates.SQLite, ['BullMQ', rates.bull]),
  ];
}
