import { setTimeout as sleep } from 'node:timers/promises';
import type { Liveness } from '../index.ts';
import { type Row, type Settings, spread, under } from './figures.ts';
import { ManyPanes } from './many-panes.ts';
import type { Rig } from './rig.ts';
import { familyOf, percentOfCore } from './usage.ts';

const PANES = 200;
const SPINNING = 10;
const SPINNER_MS = 200;
const SPAN_MS = 3000;
const CHANGES_PER_ROUND = 10;

/** Every pane holds a job. A change is a still pane going to work, and is seen in its liveness. */
export async function panes(rig: Rig, { rounds }: Settings): Promise<Row[]> {
  const site = await rig.site('SQLite');
  const many = new ManyPanes(site.env.JOBWIRE_TMUX_SOCKET ?? '', rig.folder(), PANES, site.env);
  rig.defer(() => many.close());
  const measure = async (pids: number[], working: number, periodMs: number): Promise<number[]> => {
    const stop = working > 0 ? many.animate(working, periodMs, 'spinner') : undefined;
    await sleep(SPAN_MS);
    const percents: number[] = [];
    while (percents.length < rounds) percents.push(await percentOfCore(pids, SPAN_MS));
    stop?.();
    return percents;
  };
  const server = await rig.up(site);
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

  const pids = [...familyOf(server.pid).slice(1), many.serverPid];
  const still = await measure(pids, 0, 0);
  const few = await measure(pids, SPINNING, SPINNER_MS);
  const stop = many.animate(SPINNING, SPINNER_MS, 'spinner');
  const slowest: number[] = [];
  for (let pane = SPINNING; slowest.length < rounds; ) {
    const times = Array.from({ length: CHANGES_PER_ROUND }, () => timeChange(pane++));
    slowest.push(Math.max(...(await Promise.all(times))));
  }
  stop();
  const all = await measure(pids, PANES, 1000);
  await server.stop();
  const unwatched = async (working: number, periodMs: number): Promise<string> =>
    `tmux with no bridge: ${spread(await measure([many.serverPid], working, periodMs))}`;
  return [
    under('Bridge and tmux, 200 still panes: % of a core', still, 10),
    {
      ...under('Bridge and tmux, 200 panes, 10 spinning: % of a core', few, 10),
      peer: await unwatched(SPINNING, SPINNER_MS),
    },
    under('The slowest of 10 changes there to be seen, in ms', slowest, 1000),
    {
      ...under('Bridge and tmux, all 200 redrawing each second: % of a core', all, 10),
      peer: await unwatched(PANES, 1000),
    },
  ];
}
