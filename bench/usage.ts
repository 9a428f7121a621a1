import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** Linux counts CPU time in hundredths of a second. */
const TICK_MS = 10;

function proc(pid: number, file: string): string {
  return readFileSync(`/proc/${pid}/${file}`, 'utf8');
}

/** A process and its children: `up` and its bridge. */
export function familyOf(pid: number): number[] {
  return [pid, ...(proc(pid, `task/${pid}/children`).match(/\d+/g) ?? []).map(Number)];
}

/** Resident memory. */
export function megabytesOf(pids: readonly number[]): number {
  const kilobytes = pids.map((pid) =>
    Number(/^VmRSS:\s+(\d+)/m.exec(proc(pid, 'status'))?.[1] ?? 0),
  );
  return (kilobytes.reduce((sum, one) => sum + one, 0) * 1024) / 1e6;
}

/** User and system time, with that of the children that they have waited for. */
function cpuMsOf(pids: readonly number[]): number {
  const ticks = pids.flatMap((pid) => proc(pid, 'stat').split(') ')[1]?.split(' ').slice(11, 15));
  return ticks.reduce((sum, one) => sum + Number(one), 0) * TICK_MS;
}

export async function percentOfCore(pids: readonly number[], spanMs: number): Promise<number> {
  const beforeMs = cpuMsOf(pids);
  await sleep(spanMs);
  return ((cpuMsOf(pids) - beforeMs) / spanMs) * 100;
}
