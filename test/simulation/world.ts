import type { Checker, Sightings } from './checkers/checker.ts';
import { Disk } from './fakes/disk.ts';
import { Random } from './random.ts';
import { type Host, Process, Scheduler } from './scheduler.ts';
import type { Counted, Fault } from './tally.ts';

const EPOCH_MS = 1_900_000_000_000;

/** The run that is under way. The edges reach it from inside the production code. */
export let world: World;

/** All that one seed's run shares. */
export class World {
  readonly random: Random;
  readonly meshHost: Host = { epochMs: EPOCH_MS };
  /** Where the bridge, the agents and the clients are. */
  workHost: Host = this.meshHost;
  /** For what no fault can stop: the store's server, the supervisors, the faults themselves. */
  readonly outside = new Process('world', this.meshHost);
  readonly scheduler = new Scheduler(this.outside);
  readonly disk = new Disk();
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
  readonly #listeners: Record<string, ((...details) => void)[]> = {};

  constructor(seed: number) {
    this.random = new Random(seed);
    world = this;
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
    this.#listeners[kind] ??= this.checkers.flatMap((checker) => checker[kind] ?? []);
    for (const listener of this.#listeners[kind]) listener(...details);
  }

  violate(checker: string, message: string): void {
    this.trace?.(`VIOLATION of ${checker}: ${message}`);
    if (!this.violations.has(checker)) this.violations.set(checker, message);
  }
}
