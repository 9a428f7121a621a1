import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { compare, inTurns, type Row, type Settings } from './figures.ts';
import { inParallel } from './load.ts';
import { type Rig, STORES, type StoreName } from './rig.ts';

const [FEW, MANY] = [100, 1000];
const TIMES = 50;

/** Each job waits for a file of its own, in a folder that an agent holds. Gives a round. */
async function withWaiting(
  rig: Rig,
  store: StoreName,
  jobs: number,
): Promise<() => Promise<number>> {
  const site = await rig.site(store);
  await rig.up(site);
  const mesh = await rig.client(site);
  const cwd = rig.folder();
  mkdirSync(join(cwd, 'src'));
  await mesh.reservations.reserve(['src'], { as: 'holder', cwd });
  await inParallel(
    20,
    (begun) => begun < jobs,
    (at) => mesh.submit({ prompt: 'Edit it', workdir: cwd, reserve: [`src/${at}.ts`] }),
  );
  return async () => {
    const startMs = performance.now();
    for (let time = 0; time < TIMES; time++) {
      await mesh.reservations.reserve(['docs'], { as: 'writer', cwd });
      await mesh.reservations.release(['docs'], { as: 'writer', cwd });
    }
    return (performance.now() - startMs) / TIMES;
  };
}

export async function reservations(rig: Rig, { rounds }: Settings): Promise<Row[]> {
  const rows: Row[] = [];
  for (const store of STORES) {
    const { few, many } = await inTurns(rounds, {
      few: await withWaiting(rig, store, FEW),
      many: await withWaiting(rig, store, MANY),
    });
    const work = `A reservation and its release while 1,000 jobs wait for paths, ${store}: ms`;
    rows.push(compare(work, many, [`while ${FEW} wait`, few], { atMost: 3 }));
  }
  return rows;
}
