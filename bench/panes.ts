import { setTimeout as sleep } from 'node:timers/promises';
import type { Liveness } from '../index.ts';
import { type Row, type Settings, under } from './figures.ts';
import { ManyPanes } from './many-panes.ts';
import type { Rig } from './rig.ts';
import { familyOf, percentOfCore } from './usage.ts';

const PANES = 200;
const SPINNING = 10;
const SPINNER_MS = 200;
const SPAN_MS = 5000;
const CHANGES_PER_ROUND = 10;

/** Every pane holds a job. A change is a still pane going to work, and is seen in its liveness. */
export async function panes(rig: Rig, { rounds }: Settings): Promise<Row[]> {
  const site = await rig.site('SQLite');
  const many = new ManyPanes(site.env.JOBWIRE_TMUX_SOCKET ?? '', rig.folder(), PANES, site.env);
  rig.defer(() => many.close());
  const { pid } = await rig.up(site);
  const watcher = await rig.mqtt(site.url);
  const statuses = new Map<string, string>();
  watcher.on('message', (_topic, payload) => {
    const { target, status }: Liveness = JSON.parse(payload.toString());
    statuses.set(target, status);
  });
  await watcher.subscribeAsync('jobwire/agents/+/liveness');
  await many.giveJobs(await rig.client(site));
  const shows = async (pane: number, status: string): Promise<void> => {
    while (statuses.get(`tmux:a${pane}`) !== status) await sleep(5);
  };
  const timeChange = async (pane: number): Promise<number> => {
    await shows(pane, 'idle');
    await sleep(Math.random() * 1000);
    const startMs = performance.now();
    many.draw(pane, 'busy');
    await shows(pane, 'working');
    return performance.now() - startMs;
  };

  const pids = [...familyOf(pid).slice(1), many.serverPid];
  const measure = async (): Promise<number[]> => {
    await sleep(SPAN_MS);
    const percents: number[] = [];
    while (percents.length < rounds) percents.push(await percentOfCore(pids, SPAN_MS));
    return percents;
  };
  const stopSpinners = many.animate(SPINNING, SPINNER_MS, 'spinner');
  const calm = await measure();
  const slowest: number[] = [];
  for (let pane = SPINNING; slowest.length < rounds; ) {
    const times = Array.from({ length: CHANGES_PER_ROUND }, () => timeChange(pane++));
    slowest.push(Math.max(...(await Promise.all(times))));
  }
  stopSpinners();
  rig.defer(many.animate(PANES, 1000, 'spinner'));
  return [
    under('Bridge and tmux, 200 panes, 10 of them at work: % of a core', calm, 10),
    under('The slowest of 10 changes there to be seen, in ms', slowest, 1000),
    under('The same with all 200 at work: % of a core', await measure(), 10),
  ];
}
