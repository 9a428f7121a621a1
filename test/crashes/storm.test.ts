import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { until } from '../support/processes.ts';
import { test, type World } from '../support/world.ts';
import { check, readStored } from './checks.ts';
import { Load } from './load.ts';
import { BLOWS, type Moment, planOf } from './plan.ts';
import { type Cast, SETUPS } from './victims.ts';

const SEED = Number(process.env.CRASHES_SEED ?? 1);
const COUNT = process.env.CRASHES_COUNT ? Number(process.env.CRASHES_COUNT) : undefined;
const PANES = COUNT === undefined ? 2 : 6;
/** What a victim sent before the blow has arrived by then. */
const IN_FLIGHT_MS = 30;
const RECOVERY_MS = 60_000;

/** Reports are acknowledged and states published, so the next blow meets a mesh at work. */
async function recovery(load: Load) {
  await sleep(IN_FLIGHT_MS);
  const [acknowledged, heard] = [load.acknowledged, load.heard.length];
  const moved = () => load.acknowledged > acknowledged && load.heard.length > heard;
  await until(() => moved() || load.failures.length > 0, RECOVERY_MS);
}

async function carryOut(plan: Moment[], world: World, { victims }: Cast, load: Load) {
  const mesh = await world.client();
  const underWay = new Map<string, Promise<void>>();
  for (const moment of plan) {
    const { victim, overlaps } = moment;
    await underWay.get(victim);
    if (!overlaps) await recovery(load);
    if (!overlaps && victim === 'bridge')
      await until(() => mesh.inspect('tmux:pane0'), RECOVERY_MS);
    await sleep(moment.afterMs);
    load.burst();
    await sleep(moment.burstLeadMs);
    underWay.set(victim, victims[victim](moment));
  }
  await Promise.all(underWay.values());
}

function tallyOf(plan: Moment[], victims: string[]) {
  const row = (head: string, cells: readonly unknown[]) =>
    head.padEnd(10) + cells.map((cell) => `${cell}`.padStart(12)).join('');
  const count = (victim: string, blow: string) =>
    plan.filter((one) => one.victim === victim && one.blow === blow).length;
  const counts = (victim: string) => BLOWS.map((blow) => count(victim, blow));
  return [row('', BLOWS), ...victims.map((victim) => row(victim, counts(victim)))];
}

// CI leaves out those whose processes all occur in these two.
test.concurrent.for(COUNT ? Object.keys(SETUPS) : ['sqlite-up', 'redis'])(
  'kills and stops under load break no promise: %s',
  { timeout: 240_000 + (COUNT ?? 0) * 10_000 },
  async (setup, { world }) => {
    const startedAtMs = Date.now();
    const cast = await SETUPS[setup](world);
    const victims = Object.keys(cast.victims);
    const plan = planOf(victims, SEED, COUNT);
    const load = await new Load(world, await world.client()).start(PANES);

    await carryOut(plan, world, cast, load).catch((cause) => {
      const logs = cast.services.map(({ current }) => current.stderr.slice(-1500));
      throw new Error(`Seed ${SEED}: the mesh did not recover.\n${logs.join('\n')}`, { cause });
    });
    await load.finish();

    const results = Object.entries(check(load, await readStored(world)));
    const seconds = Math.round((Date.now() - startedAtMs) / 1000);
    const lines = [
      `${setup}: seed ${SEED}, ${plan.length} moments, ${seconds} s`,
      ...tallyOf(plan, victims),
      ...results.map(
        ([promise, { checked, faults }]) =>
          `${`${checked}`.padStart(7)} checked, ${faults.length} broken: ${promise}`,
      ),
    ];
    if (COUNT !== undefined) console.log(lines.join('\n'));
    const broken = results.filter(([, { faults }]) => faults.length > 0);
    expect({
      broken: broken.map(([promise, { faults }]) => [promise, faults.slice(0, 6)]),
      untried: results.filter(([, { checked }]) => checked === 0).map(([promise]) => promise),
      clientFailures: load.failures,
      deaths: cast.services.flatMap((service) => service.deaths),
    }).toEqual({ broken: [], untried: [], clientFailures: [], deaths: [] });
  },
);
