import { nextTick } from 'node:process';

export interface Host {
  readonly name: string;
  /** The wall clock at the start of the run. A clock jump moves it. */
  epochMs: number;
}

/** What owns timers and connections, and can be frozen or killed apart from the others. */
export class Process {
  readonly name: string;
  readonly host: Host;
  readonly firstEpochMs: number;
  state: 'running' | 'frozen' | 'dead' = 'running';
  /** It has the disk and no network, like an agent in a sandbox. */
  sandboxed = false;
  cwd = '/project';
  env: Record<string, string> = {};
  readonly parked: Task[] = [];
  readonly onExit = new Set<() => void>();

  constructor(name: string, host: Host) {
    this.name = name;
    this.host = host;
    this.firstEpochMs = host.epochMs;
  }
}

/** It doubles as the handle of a timer. */
export class Task {
  readonly process: Process;
  work: (() => void) | undefined;
  atMs = 0;
  everyMs = 0;

  constructor(process: Process, work: () => void) {
    this.process = process;
    this.work = work;
  }

  unref(): this {
    return this;
  }
}

const SETTLED = Promise.resolve();

/**
 * Runs one task at a time, and every promise callback that follows from it before the next.
 * Processes reach each other only through tasks, so `current` is right in those callbacks too.
 */
export class Scheduler {
  nowMs = 0;
  current: Process;
  steps = 0;
  /** The next task is the last. */
  readonly #queue: Task[] = [];

  constructor(first: Process) {
    this.current = first;
  }

  after(delayMs: number, process: Process, work: () => void): Task {
    return this.#add(new Task(process, work), this.nowMs + delayMs);
  }

  thaw(process: Process): void {
    if (process.state !== 'frozen') return;
    process.state = 'running';
    // Ahead of all else, or a packet that is due now would overtake those that waited.
    for (const task of process.parked.splice(0).reverse()) {
      task.atMs = this.nowMs;
      this.#queue.push(task);
    }
  }

  kill(process: Process): void {
    process.state = 'dead';
    for (const undo of [...process.onExit]) undo();
    process.onExit.clear();
  }

  run(isOver: () => boolean, onError: (error: unknown) => void): Promise<void> {
    return new Promise((resolve) => {
      const step = (): void => {
        const task = isOver() ? undefined : this.#takeNext();
        if (!task) {
          resolve();
          return;
        }
        this.steps++;
        this.current = task.process;
        try {
          task.work?.();
        } catch (error) {
          onError(error);
        }
        if (task.everyMs > 0) this.#add(task, this.nowMs + task.everyMs);
        void SETTLED.then(afterPromises);
      };
      // Asked for from a promise callback, a tick comes only when no such callback is left.
      const afterPromises = (): void => nextTick(step);
      step();
    });
  }

  #takeNext(): Task | undefined {
    for (let task = this.#queue.pop(); task; task = this.#queue.pop()) {
      if (!task.work || task.process.state === 'dead') continue;
      this.nowMs = task.atMs;
      if (task.process.state === 'running') return task;
      task.process.parked.push(task);
    }
    return undefined;
  }

  #add(task: Task, atMs: number): Task {
    const queue = this.#queue;
    task.atMs = atMs;
    let at = queue.length;
    for (; at > 0 && queue[at - 1].atMs <= atMs; at--) queue[at] = queue[at - 1];
    queue[at] = task;
    return task;
  }
}
