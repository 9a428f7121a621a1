// The bundle has these in place of the globals of the same names.
import { signal } from '../fakes/machine.ts';
import type { Task } from '../scheduler.ts';
import { world } from '../world.ts';

export function setTimeout(work: (...given) => void, delayMs = 1, ...given): Task {
  const call = given.length > 0 ? () => work(...given) : work;
  return world.scheduler.after(Math.max(1, Math.ceil(delayMs)), world.process, call);
}

export function setInterval(work: () => void, everyMs: number): Task {
  return Object.assign(setTimeout(work, everyMs), { everyMs });
}

export function setImmediate(work: (...given) => void, ...given): Task {
  return world.scheduler.after(0, world.process, given.length > 0 ? () => work(...given) : work);
}

function clear(task: Task | undefined): void {
  if (task) task.work = undefined;
}

function wallMs(): number {
  return world.process.host.epochMs + world.nowMs;
}

function FakeDate(...given: [number]): Date {
  return given.length > 0 ? new globalThis.Date(...given) : new globalThis.Date(wallMs());
}
Object.assign(FakeDate, { now: wallMs, parse: globalThis.Date.parse, UTC: globalThis.Date.UTC });

export const performance = { now: (): number => world.nowMs };

export const process = {
  get env() {
    return world.process.env;
  },
  pid: 1,
  kill: signal,
  platform: 'linux',
  cwd: (): string => world.process.cwd,
  nextTick: (work: (...given) => void, ...given): void => queueMicrotask(() => work(...given)),
};

export const AbortSignal = {
  any(signals: globalThis.AbortSignal[]): globalThis.AbortSignal {
    const joined = globalThis.AbortSignal.any(signals);
    world.joinedSignals.push(joined);
    return joined;
  },
};

export const draw = (): number => world.random.next();
export const countMove = (move: string): void => world.count(`move: ${move}`);

export { clear as clearImmediate, clear as clearInterval, clear as clearTimeout, FakeDate as Date };
