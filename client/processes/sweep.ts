import { setTimeout as sleep } from 'node:timers/promises';
import { orUndefined } from '../../protocol/errors.ts';
import type { Family } from './family.ts';

/** Each look reads every process of the machine, so a family that takes its time is looked at less often. */
const FIRST_PAUSE_MS = 20;
const LONGEST_PAUSE_MS = 320;
/** How long SIGKILL gets. What outlasts it is another user's, or stuck in the kernel. */
const KILL_WAIT_MS = 3000;

/** A negative `pid` is a process group. */
export function signalIfThere(pid: number, signal: NodeJS.Signals): void {
  // It may just have ended, or have become another user's. The next look tells which.
  orUndefined(() => process.kill(pid, signal));
}

/** Ends a family with SIGTERM and, after the grace, SIGKILL. Returns the pids that outlived both. */
export async function sweep(family: Family, graceMs: number): Promise<number[]> {
  const killAtMs = performance.now() + graceMs;
  let asked = new Set<number>();
  let giveUpAtMs = Number.POSITIVE_INFINITY;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
    let pids = family.list();
    // A process that forks and exits during one look hides its child from that look.
    if (pids.length === 0) pids = family.list();
    const nowMs = performance.now();
    if (pids.length === 0 || nowMs > giveUpAtMs) return pids;
    if (nowMs >= killAtMs) {
      giveUpAtMs = Math.min(giveUpAtMs, nowMs + KILL_WAIT_MS);
      for (const pid of pids) signalIfThere(pid, 'SIGKILL');
    } else if (!pids.some((pid) => asked.has(pid))) {
      // While one that was asked lives, newcomers may be its clean-up, and are left to finish.
      asked = new Set(pids);
      for (const pid of pids) signalIfThere(pid, 'SIGTERM');
      for (const pid of pids) signalIfThere(pid, 'SIGCONT');
    }
    await sleep(pauseMs);
  }
}
