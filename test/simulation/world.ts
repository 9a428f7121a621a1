import { getEventListeners } from 'node:events';
import type { Checker, Sightings } from './checkers/checker.ts';
import { Disk } from './fakes/disk.ts';
import type { Script } from './fakes/machine.ts';
import { Repository } from './fakes/repository.ts';
import { Random } from './random.ts';
import { type Host, Process, Scheduler } from './scheduler.ts';
import { type Counted, type Fault, FEATURES, type Feature } from './tally.ts';

const EPOCH_MS = 1_900_000_000_000;

/** The run that is under way. The edges reach it from inside the production code. */
export let world: World;

function drawFeatures(random: Random): ReadonlySet<Feature> {
  const share = random.pick([0.1, 0.25, 0.5]);
  return new Set(FEATURES.filter(() => random.chance(share)));
}

/** The features are a run's first draw, so they are known without running it. */
export function featuresOf(seed: number): ReadonlySet<Feature> {
  return drawFeatures(new Random(seed));
}

/** All that one seed's run shares. */
export class World {
  readonly random: Random;
  readonly meshHost: Host = { name: 'near', epochMs: EPOCH_MS };
  /** Where the bridge, the agents and the clients are. */
  workHost: Host = this.meshHost;
  /** For what no fault can stop: the store's server, the supervisors, the faults themselves. */
  readonly outside = new Process('world', this.meshHost);
  readonly scheduler = new Scheduler(this.outside);
  readonly disk = new Disk();
  readonly repository = new Repository();
  /** The launches that are running, by process id. */
  readonly scripts = new Map<number, Script>();
  nextPid = 100;
  readonly features: ReadonlySet<Feature>;
  /** No fault begins after this. */
  readonly calmAtMs: number;
  hasClockJumps = false;
  /** The jobs that `--keep` has deleted. Nothing is promised of them any more. */
  readonly deleted = new Set<string>();
  readonly counts: Partial<Record<Counted, number>> = {};
  /** The first of each checker. */
  readonly violations = new Map<string, string>();
  readonly checkers: Checker[] = [];
  /** Set for a replay. Nothing that feeds it may draw a random number. */
  trace: ((text: string) => void) | undefined;
  /** How likely each fault is at each occasion, until the faults stop. */
  readonly rates = new Map<Fault, number>();
  /** Marks a delicate moment, at which the running process may crash or freeze. */
  tempt: (weight: number) => void = () => undefined;
  /** Those from `AbortSignal.any`. */
  readonly joinedSignals: AbortSignal[] = [];
  readonly #listeners: Record<string, ((...details) => void)[]> = {};

  constructor(seed: number) {
    this.random = new Random(seed);
    world = this;
    this.features = drawFeatures(this.random);
    this.calmAtMs = this.features.has('land') || this.features.has('plan') ? 10_000 : 6000;
  }

  get nowMs(): number {
    return this.scheduler.nowMs;
  }

  get process(): Process {
    return this.scheduler.current;
  }

  later(delayMs: number, work: () => void): void {
    this.scheduler.after(delayMs, this.outside, work);
  }

  count(what: Counted): void {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  /** Whether the fault fires at this occasion. `weight` favours occasions that are rare. */
  suffers(fault: Fault, weight = 1, what = ''): boolean {
    const rate = this.rates.get(fault);
    if (rate === undefined || !this.random.chance(rate * weight)) return false;
    this.count(fault);
    this.trace?.(`FAULT ${fault} ${what}`);
    return true;
  }

  tell<Kind extends keyof Sightings>(kind: Kind, ...details: Parameters<Sightings[Kind]>): void {
    if (details.some((one) => this.deleted.has(one?.job_id ?? one?.jobId))) return;
    this.#listeners[kind] ??= this.checkers.flatMap((checker) => checker[kind] ?? []);
    for (const listener of this.#listeners[kind]) listener(...details);
  }

  violate(checker: string, message: string): void {
    this.trace?.(`VIOLATION of ${checker}: ${message}`);
    if (!this.violations.has(checker)) this.violations.set(checker, message);
  }

  /** Node keeps a joined signal, and the whole run with it, while a dead process listens to it. */
  end(): void {
    for (const signal of this.joinedSignals)
      for (const listener of getEventListeners(signal, 'abort'))
        signal.removeEventListener('abort', listener);
  }
}
