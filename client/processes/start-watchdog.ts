import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { JobwireError } from '../../protocol/errors.ts';
import { Family, markOf } from './family.ts';
import { readProcessTable } from './process-table.ts';
import { sweep } from './sweep.ts';

const READY_TIMEOUT_MS = 30_000;

/** The runner's side of a watchdog. */
export interface Watchdog {
  /** To be added to the command's environment. */
  readonly mark: Readonly<Record<string, string>>;
  /** Call in the same tick as `spawn`: until the child is reaped, its pid cannot be another's. */
  adopt(pid: number): void;
  /** Ends the run's processes and the watchdog. Gives the pids that could not be ended. */
  release(): Promise<number[]>;
}

/** Resolves once the watchdog is ready, so that the command is never without one. */
export async function startWatchdog(argv: readonly string[], graceMs: number): Promise<Watchdog> {
  const runId = randomBytes(12).toString('hex').toUpperCase();
  const [program = '', ...args] = argv;
  // In a session of its own, a signal to the runner's process group misses it.
  const watchdog = spawn(program, [...args, runId, String(graceMs)], {
    detached: true,
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  watchdog.stdin.on('error', () => {});
  const exitCode = new Promise<number | null>((resolve) => {
    watchdog.on('exit', resolve).on('error', () => resolve(null));
  });
  const timer = setTimeout(() => watchdog.kill('SIGKILL'), READY_TIMEOUT_MS);
  const ready = new Promise((resolve) => watchdog.stdout.once('data', () => resolve('ready')));
  const outcome = await Promise.race([ready, exitCode]);
  clearTimeout(timer);
  if (outcome !== 'ready') {
    const problem = `The watchdog (${argv.join(' ')}) did not start, so nothing was run.`;
    throw new JobwireError('INTERNAL', `${problem} Reinstall jobwire and try again.`);
  }

  const family = new Family(runId, watchdog.pid ?? process.pid);
  let released: Promise<number[]> | undefined;
  return {
    mark: { [markOf(runId)]: '1' },
    adopt(pid: number): void {
      const entry = readProcessTable().entry(pid);
      if (!entry) return;
      family.adopt(pid, entry.startedAt);
      watchdog.stdin.write(`${pid} ${entry.startedAt}\n`);
    },
    release(): Promise<number[]> {
      watchdog.stdin.end();
      // If the watchdog was itself killed, its work falls to this process.
      released ??= exitCode.then((code) => (code === 0 ? [] : sweep(family, graceMs)));
      return released;
    },
  };
}
