import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { compare, type Row, type Settings } from './figures.ts';
import { paced, wholeJob } from './load.ts';
import { type Rig, type Site, STORES, type StoreName } from './rig.ts';
import { familyOf, megabytesOf } from './usage.ts';

const JOBS_PER_SECOND = 50;
const SAMPLE_S = 5;
/** What still counts as flat. */
const MOST_GROWTH = 1.1;

function storeGauge(rig: Rig, { redis, home }: Site): () => Promise<number> {
  if (!redis) {
    const files = (): string[] => readdirSync(home).filter((name) => name.startsWith('jobwire.db'));
    return async () =>
      files().reduce((sum, name) => sum + statSync(join(home, name)).size, 0) / 1e6;
  }
  const client = new Redis(redis.port, '127.0.0.1');
  rig.defer(() => client.disconnect());
  return async () => Number(/^used_memory:(\d+)/m.exec(await client.info('memory'))?.[1]) / 1e6;
}

/** Compares the last fifth of the run with the second. In the first, `--keep` fills up. */
async function soakOne(rig: Rig, store: StoreName, soakMs: number): Promise<Row[]> {
  const site = await rig.site(store);
  const { pid } = await rig.up(site, '--keep', `${Math.round(soakMs / 15)}ms`);
  const [submitter, agent] = [await rig.client(site), await rig.client(site)];
  const storeMegabytes = storeGauge(rig, site);
  const samples = { memory: [] as number[], store: [] as number[] };
  for (const endMs = performance.now() + soakMs; performance.now() < endMs; ) {
    await paced(JOBS_PER_SECOND, JOBS_PER_SECOND * SAMPLE_S, () => wholeJob(submitter, agent));
    samples.memory.push(megabytesOf(familyOf(pid)));
    samples.store.push(await storeMegabytes());
  }
  return Object.entries(samples).map(([what, all]) => {
    const fifth = Math.ceil(all.length / 5);
    const early: [string, number[]] = ['its second fifth', all.slice(fifth, 2 * fifth)];
    const work = `Soak, ${store}: MB of ${what} in the last fifth`;
    return compare(work, all.slice(-fifth), early, { atMost: MOST_GROWTH });
  });
}

export async function soak(rig: Rig, { soakMs }: Settings): Promise<Row[]> {
  return (await Promise.all(STORES.map((store) => soakOne(rig, store, soakMs)))).flat();
}
