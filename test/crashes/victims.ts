import { execFileSync } from 'node:child_process';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort, type Running, until } from '../support/processes.ts';
import { startRedisServer } from '../support/redis.ts';
import type { World } from '../support/world.ts';
import type { Moment } from './plan.ts';

const START_MS = 90_000;
/** The only setting under which Redis answers a write after it is on disk. */
export const DURABLE = ['--appendonly', 'yes', '--appendfsync', 'always'];

export type Strike = (moment: Moment) => Promise<void>;

async function freeze(pid: number, ms: number) {
  process.kill(pid, 'SIGSTOP');
  await sleep(ms);
  process.kill(pid, 'SIGCONT');
}

/** A process under a service manager, which tries again while what it needs is down. */
export class Service {
  readonly runs: Running[] = [];
  readonly #launch: () => Promise<Running>;
  readonly #killed = new Set<Running>();
  #free: Promise<unknown> = Promise.resolve();

  constructor(launch: () => Promise<Running>) {
    this.#launch = launch;
  }

  get current() {
    return this.runs.at(-1) as Running;
  }

  /** The last words of each run that came up and then ended by itself. */
  get deaths() {
    return this.runs
      .filter((run) => run.code !== undefined && !this.#killed.has(run))
      .map((run) => `exit ${run.code}: ${run.stderr.slice(-1500)}`);
  }

  async start() {
    this.runs.push(await until(this.#launch, START_MS));
    return this;
  }

  /** Blows to one process take turns. */
  inTurn(work: () => Promise<unknown>) {
    this.#free = this.#free.then(work);
    return this.#free as Promise<void>;
  }

  strike: Strike = ({ blow, stopMs }) =>
    this.inTurn(async () => {
      if (blow !== 'kill -9') return freeze(this.current.child.pid as number, stopMs);
      if (this.current.code === undefined) this.#killed.add(this.current);
      await this.current.kill();
      return this.start();
    });
}

function role(world: World, ...args: string[]) {
  return new Service(async () => {
    const run = world.start(...args);
    // Only one that has exited is tried again: a start that hangs is a fault.
    await until(() => run.stdout.includes('ready') || run.code !== undefined, START_MS).catch(
      () => {},
    );
    if (run.stdout.includes('ready')) return run;
    throw new Error(`${args} did not start (exit ${run.code}): ${run.stderr}`);
  }).start();
}

/** The bridge that `up` starts, and starts again. */
function childOf(up: Service): Strike {
  const find = () => Number(execFileSync('pgrep', ['-n', '-P', `${up.current.child.pid}`]));
  return ({ blow, stopMs }) =>
    up.inTurn(async () => {
      const pid = await until(find, START_MS);
      if (blow !== 'kill -9') return freeze(pid, stopMs);
      process.kill(pid, 'SIGKILL');
      return until(() => find() !== pid, START_MS);
    });
}

function standsBy({ current: { stdout, stderr } }: Service) {
  const last = stderr.match(/standing by|took over|the store is back/g)?.at(-1);
  return last ? last === 'standing by' : stdout.includes('as a standby');
}

export interface Cast {
  services: Service[];
  victims: Record<string, Strike>;
}

async function apart(world: World): Promise<Cast> {
  const broker = await role(world, 'broker');
  const registry = await role(world, 'registry');
  const bridge = await role(world, 'bridge');
  return {
    services: [registry, broker, bridge],
    victims: { broker: broker.strike, registry: registry.strike, bridge: bridge.strike },
  };
}

async function together(world: World): Promise<Cast> {
  const up = await role(world, 'up');
  return { services: [up], victims: { up: up.strike, bridge: childOf(up) } };
}

async function useRedis(world: World) {
  const folder = mkdtempSync(join(world.dir, 'redis-'));
  const port = await freePort();
  const redis = await new Service(
    async () => (await startRedisServer(folder, DURABLE, port)).server,
  ).start();
  world.defer(() => redis.current.kill());
  world.env.JOBWIRE_REDIS = `redis://127.0.0.1:${port}`;
  return redis;
}

export const SETUPS: Record<string, (world: World) => Promise<Cast>> = {
  'sqlite-up': together,

  'sqlite-apart': apart,

  async 'redis-up'(world) {
    const redis = await useRedis(world);
    const { services, victims } = await together(world);
    return { services: [...services, redis], victims: { ...victims, redis: redis.strike } };
  },

  async redis(world) {
    const redis = await useRedis(world);
    const { services, victims } = await apart(world);
    const pair = [services[0], await role(world, 'registry')];
    const whichever =
      (standby: boolean): Strike =>
      (moment) =>
        (pair.find((one) => standsBy(one) === standby) ?? pair[0]).strike(moment);
    return {
      services: [...services, pair[1], redis],
      victims: {
        ...victims,
        registry: whichever(false),
        standby: whichever(true),
        redis: redis.strike,
      },
    };
  },
};
