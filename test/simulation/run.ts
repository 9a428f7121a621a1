import { atWork } from './agents.ts';
import type { Checker, Fail } from './checkers/checker.ts';
import { doneMeansDone } from './checkers/done-means-done.ts';
import { freshEvidence } from './checkers/fresh-evidence.ts';
import { jobsEnd } from './checkers/jobs-end.ts';
import { keepsNeeded } from './checkers/keeps-needed.ts';
import { landsOnce } from './checkers/lands-once.ts';
import { neverStuck } from './checkers/never-stuck.ts';
import { nothingLost } from './checkers/nothing-lost.ts';
import { oneAgent } from './checkers/one-agent.ts';
import { oneFinalStatus } from './checkers/one-final-status.ts';
import { reservationsApart } from './checkers/reservations.ts';
import { revisionsRise } from './checkers/revisions-rise.ts';
import { Stored } from './checkers/stored.ts';
import { typedOnce } from './checkers/typed-once.ts';
import { port } from './edges/sockets.ts';
import { TOPICS } from './fakes/broker.ts';
import { FaultyStore } from './fakes/store.ts';
import { Terminal } from './fakes/terminal.ts';
import { scheduleFaults } from './faults.ts';
import { narrate } from './narration.ts';
import { countOutcomes } from './outcomes.ts';
import { planPeople, STANDING } from './people.ts';
import { bridgeRole, brokerRole, meshRole, registryRole } from './roles.ts';
import { Supervisor } from './supervisor.ts';
import { workerRole } from './worker.ts';
import { planWork } from './workload.ts';
import { World, world } from './world.ts';

export { Supervisor } from './supervisor.ts';
export { FAULTS, FEATURES, OUTCOMES } from './tally.ts';
export { featuresOf } from './world.ts';

/** More than every job's limits, twice over and one after the other. */
const GIVE_UP_AT_MS = 150_000;
/** Against a loop in which no time passes. */
const MAX_STEPS = 500_000;

function retained(topic: string) {
  const message = port.broker?.retained.get(topic);
  return message && JSON.parse(message.payload.toString());
}

function checkersOf(supervisor: Supervisor, stored: Stored): Map<string, Checker> {
  const isCollected = (jobId: string): boolean =>
    ['near', 'far'].some((bridge) => retained(TOPICS.of('order', bridge, jobId)));
  const makers: Record<string, (fail: Fail) => Checker> = {
    'one-final-status': oneFinalStatus,
    'nothing-lost': (fail) => nothingLost(fail, stored, isCollected),
    'typed-once': typedOnce,
    'revisions-rise': revisionsRise,
    'fresh-evidence': freshEvidence,
    reservations: reservationsApart,
    'never-stuck': (fail) => neverStuck(fail, stored),
    'one-agent': (fail) => oneAgent(fail, (name) => name === STANDING),
    'done-means-done': (fail) => doneMeansDone(fail, stored),
    'lands-once': (fail) => landsOnce(fail, stored),
    'keeps-needed': (fail) => keepsNeeded(fail, stored),
    'jobs-end': () => jobsEnd(supervisor, retained),
  };
  return new Map(
    Object.entries(makers).map(([name, make]) => [name, make((why) => world.violate(name, why))]),
  );
}

function deploy(supervisor: Supervisor, faults?: string[]): void {
  const { random, features } = world;
  world.trace?.(`features: ${[...features].join(', ') || 'none'}`);
  for (const feature of features) world.count(`with ${feature}`);
  const apart = features.has('other broker') || random.chance(0.5);
  const store = new FaultyStore(apart);
  port.broker = undefined;
  atWork.clear();
  if (random.chance(0.5)) world.workHost = { ...world.meshHost };
  const roles = apart ? [brokerRole(store), registryRole(store)] : [meshRole(store)];
  for (const role of roles) supervisor.start(role);
  if (apart && random.chance(0.25)) supervisor.start(registryRole(store), 500);
  const terminals = ['tmux:a', 'tmux:b', 'tmux:c']
    .slice(0, random.pick([1, 1, 2, 2, 3]))
    .map((target) => new Terminal(target));
  const targets = terminals.map(({ target }) => target);
  supervisor.start(bridgeRole('near', world.workHost, terminals), random.between(10, 500));
  if (features.has('second bridge')) {
    const host = { ...world.meshHost, name: 'far' };
    supervisor.start(bridgeRole('far', host, [new Terminal('tmux:z')]), random.between(10, 500));
    targets.push('far/tmux:z');
  }
  if (features.has('worker')) supervisor.start(workerRole(), random.between(10, 500));
  planWork(supervisor, targets);
  planPeople(supervisor, targets);
  scheduleFaults(supervisor, store, faults);
}

/** For an exception that nothing caught, which would have ended a real process. */
export function blame(error: unknown): void {
  world.violate('no-exception', error instanceof Error ? String(error.stack) : String(error));
}

/** Runs one seed. Only one may run at a time. `faults` names kinds in place of the seed's own. */
export async function runSeed(seed: number, print?: (line: string) => void, faults?: string[]) {
  const { scheduler, checkers, violations, counts, random } = new World(seed);
  const supervisor = new Supervisor();
  const stored = new Stored();
  const named = checkersOf(supervisor, stored);
  if (print) {
    world.trace = (text) =>
      print(`${String(world.nowMs).padStart(6)} ${world.process.name.padEnd(15)} ${text}`);
    checkers.push(narrate(world.trace));
  }
  checkers.push(stored.checker, countOutcomes(), ...named.values());
  deploy(supervisor, faults);

  let over = false;
  const lookForEnd = (): void => {
    const frozen = [...supervisor.running.keys()].some(({ state }) => state === 'frozen');
    const settled = atWork.size === 0 && !frozen && !checkers.some((one) => one.awaited?.());
    over = settled || world.nowMs >= GIVE_UP_AT_MS;
    world.later(250, lookForEnd);
  };
  world.later(1000, lookForEnd);
  await scheduler.run(() => over || scheduler.steps >= MAX_STEPS, blame);
  if (!over) world.violate('jobs-end', `it was still busy after ${MAX_STEPS} steps`);
  for (const [name, checker] of named) {
    const awaited = checker.awaited?.();
    if (awaited) world.violate(name, `after ${world.nowMs} ms, ${awaited}`);
  }
  world.end();
  // Two runs that differ in anything draw different numbers from then on.
  const fingerprint = random.between(0, 2 ** 30) ^ scheduler.steps;
  return { violations, counts, fingerprint, simulatedMs: world.nowMs };
}
