import { compare, inTurns, type Row, type Settings } from './figures.ts';
import { inParallel, openJob, report } from './load.ts';
import { type Rig, type Site, STORES, type StoreName } from './rig.ts';
import { familyOf, megabytesOf } from './usage.ts';

async function siteWith(rig: Rig, store: StoreName, finished: number): Promise<Site> {
  const site = await rig.site(store);
  const server = await rig.up(site, '--no-bridge');
  const mesh = await rig.client(site);
  let last = '';
  await inParallel(
    200,
    (begun) => begun < finished,
    async () => {
      const jobId = await openJob(mesh);
      await report(mesh, jobId, 'completed', 'done');
      last = jobId;
    },
  );
  await mesh.wait(last);
  await mesh.close();
  await server.stop();
  return site;
}

/** From the start of the process to its ready line. */
async function startOnce(rig: Rig, site: Site): Promise<{ ms: number; MB: number }> {
  const startMs = performance.now();
  const server = await rig.up(site);
  const figures = { ms: performance.now() - startMs, MB: megabytesOf(familyOf(server.pid)) };
  await server.stop();
  return figures;
}

export async function restart(rig: Rig, { rounds }: Settings): Promise<Row[]> {
  const rows: Row[] = [];
  for (const store of STORES) {
    const [small, large] = [
      await siteWith(rig, store, 10_000),
      await siteWith(rig, store, 100_000),
    ];
    const starts = await inTurns(rounds, {
      small: () => startOnce(rig, small),
      large: () => startOnce(rig, large),
    });
    for (const unit of ['ms', 'MB'] as const) {
      const of = (size: keyof typeof starts): number[] => starts[size].map((start) => start[unit]);
      const work = `Restart with 100,000 finished jobs, ${store}: ${unit}`;
      rows.push(compare(work, of('large'), ['with 10,000', of('small')], { atMost: 1.5 }));
    }
  }
  return rows;
}
