import { LOCAL_KEEP_ALIVE_S } from '../client/transport/connection.ts';
import { type Row, type Settings, under } from './figures.ts';
import { inParallel, paced } from './load.ts';
import { Rig, STORES, type StoreName } from './rig.ts';
import { familyOf, megabytesOf, percentOfCore } from './usage.ts';

const JOBS = 10_000;
const WAITERS = 1000;
const SPAN_MS = 6000;

/** Each job has a spool for the bridge to collect, and each waiter a connection of its own. */
async function measure(rig: Rig, store: StoreName, rounds: number): Promise<Row[]> {
  const site = await rig.site(store);
  const { pid } = await rig.up(site, '--idle-timeout', '1h');
  const mesh = await rig.client(site);
  const workdir = rig.folder();
  const jobIds: string[] = [];
  await inParallel(
    20,
    (begun) => begun < JOBS,
    async () =>
      jobIds.push((await mesh.submit({ prompt: 'Review the last commit', workdir })).job_id),
  );
  // They connect over one keep-alive, so that every span has its share of their pings.
  await paced(WAITERS / LOCAL_KEEP_ALIVE_S, WAITERS, async (at) => {
    const waiter = await rig.client(site);
    await new Promise((onState, fail) => waiter.wait(jobIds[at] ?? '', { onState }).catch(fail));
  });
  const pids = [...familyOf(pid), ...(site.redis ? [site.redis.pid] : [])];
  const megabytes: number[] = [];
  const percents: number[] = [];
  while (percents.length < rounds) {
    percents.push(await percentOfCore(pids, SPAN_MS));
    megabytes.push(megabytesOf(pids));
  }
  const work = `10,000 open jobs and 1,000 waiters, ${store}`;
  return [under(`${work}: MB`, megabytes, 300), under(`${work}: % of a core`, percents, 2)];
}

export async function openJobs(_rig: Rig, { rounds }: Settings): Promise<Row[]> {
  const rows: Row[] = [];
  for (const store of STORES) {
    const rig = new Rig();
    rows.push(...(await measure(rig, store, rounds).finally(() => rig.dispose())));
  }
  return rows;
}
