import type { FaultyStore } from './fakes/store.ts';
import type { Process } from './scheduler.ts';
import type { Supervisor } from './supervisor.ts';
import { FAULTS } from './tally.ts';
import { world } from './world.ts';

const KINDS = [...new Set(FAULTS.map((fault) => fault.split(':')[0]))];
const RATES = [0.002, 0.006, 0.015];
const JUMPS_MS = [1500, 5000, 90_000, 8 * 3_600_000];
const MAX_TEMPTED = 3;

/** Each seed gets some kinds of fault and none of the others, so that no kind hides another. */
export function scheduleFaults(supervisor: Supervisor, store: FaultyStore, only?: string[]): void {
  const { random } = world;
  const share = random.pick([0.2, 0.4, 0.7]);
  const kinds = only ?? KINDS.filter(() => random.chance(share));
  world.trace?.(`faults: ${kinds.join(', ') || 'none'}`);
  for (const fault of FAULTS) {
    if (kinds.includes(fault.split(':')[0])) world.rates.set(fault, random.pick(RATES));
  }
  const blows = [crash, freeze].filter((_, at) => kinds.includes(['crash', 'freeze'][at]));
  const sometimes = (most: number, work: () => void): void => {
    for (let left = random.between(1, most); left > 0; left--)
      world.later(random.between(300, world.calmAtMs), work);
  };
  const strike = (blow: typeof crash): void => {
    if (world.nowMs < world.calmAtMs) blow(supervisor, victimOf(supervisor, store));
  };
  for (const blow of blows) {
    sometimes(1, () => strike(blow));
    // Most of a run is waiting for a pane. The clocks that matter run after the prompt is typed.
    world.checkers.push({
      typed: () => world.later(random.between(300, 2000), () => strike(blow)),
    });
  }
  world.hasClockJumps = kinds.includes('clock jump');
  if (world.hasClockJumps) sometimes(2, jumpClock);
  if (kinds.includes('failed write') && random.chance(0.3)) sometimes(1, () => fillUp(store));

  let temptedLeft = blows.length > 0 ? MAX_TEMPTED : 0;
  world.tempt = (weight) => {
    const { process } = world;
    if (temptedLeft === 0 || !supervisor.running.has(process)) return;
    if (!random.chance(0.015 * weight)) return;
    temptedLeft--;
    random.pick(blows)(supervisor, process);
  };
  world.later(world.calmAtMs, () => {
    world.trace?.('the faults stop');
    world.rates.clear();
    temptedLeft = 0;
  });
}

function victimOf({ running }: Supervisor, { writer }: FaultyStore): Process | undefined {
  const kind = world.random.pick(['writer', 'writer', 'bridge', 'bridge', 'broker', 'any']);
  if (kind === 'writer') return writer;
  const all = [...running.keys()];
  const ofKind = all.filter((process) => running.get(process)?.kind === kind);
  return world.random.pick(ofKind.length > 0 ? ofKind : all);
}

function crash(supervisor: Supervisor, process: Process | undefined): void {
  const role = supervisor.running.get(process);
  if (!role) return;
  world.count(`crash: ${role.kind}`);
  world.trace?.(`FAULT crash of ${process.name}`);
  supervisor.end(process, world.random.between(20, world.random.pick([300, 3000])));
}

function freeze(supervisor: Supervisor, process: Process | undefined): void {
  const { random, scheduler } = world;
  const role = supervisor.running.get(process);
  if (!role || process.state !== 'running') return;
  const durationMs = random.chance(0.4) ? random.between(100, 1500) : random.between(2500, 5500);
  world.count(`freeze: ${role.kind}`);
  world.trace?.(`FAULT freeze of ${process.name} for ${durationMs} ms`);
  process.state = 'frozen';
  world.later(durationMs, () => {
    world.trace?.(`${process.name} thaws`);
    scheduler.thaw(process);
  });
  const mayDouble =
    role.kind === 'bridge' || (role.kind === 'registry' && supervisor.count(role.kind) < 2);
  if (mayDouble && random.chance(0.7)) supervisor.start(role, random.between(0, durationMs));
}

function jumpClock(): void {
  const { random } = world;
  const host = random.pick([world.meshHost, world.workHost]);
  const jumpMs = random.pick(JUMPS_MS) * random.pick([1, -1]);
  host.epochMs += jumpMs;
  world.count(jumpMs > 0 ? 'clock jump: forward' : 'clock jump: back');
  world.trace?.(
    `FAULT clock jump of ${jumpMs} ms, ${host === world.meshHost ? 'mesh' : 'work'} host`,
  );
}

function fillUp(store: FaultyStore): void {
  store.fullUntilMs = world.nowMs + world.random.between(200, 3000);
  world.count('failed write: store');
  world.trace?.(`FAULT the store is full until ${store.fullUntilMs} ms`);
}
