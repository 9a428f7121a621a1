import type { Limits } from '../../protocol/limits.ts';
import type { WorkerLink } from './job.ts';
import { blockerOf, changed, isHeld, type Job, type Now, paneOf, startOf } from './job.ts';
import { type ClockName, isOpen, PHASES } from './phases.ts';

/** After a transport error only a report confirms, and it gets this long (D5). */
const DOUBTFUL_GRACE_MS = 2000;

/** A worker's will may only mean that it is connecting anew, and it gets this long for that. */
const RECONNECT_MS = 3000;

function linkOf({ work }: Job): WorkerLink | undefined {
  return work.kind === 'worker' ? work.link : undefined;
}

/** J10: a person who holds the pane, or a usage limit, stops the job's clocks. */
function isPaused(job: Job): boolean {
  return isHeld(job) || !!job.attempt.usageLimit;
}

/** The command runs under somebody's "jobwire run", and not under a bridge. */
function hasOwnRunner(job: Job): boolean {
  return job.work.kind === 'headless' && !startOf(job);
}

/** Waiting for a place, or for a limit to end, takes as long as it takes. */
function countsUnreadiness(job: Job): boolean {
  if (job.phase === 'pool') return !!paneOf(job)?.poolEmpty;
  if (job.phase === 'capacity' || job.phase === 'preparing') return !job.bridge?.online;
  if (job.phase === 'starting')
    return !job.bridge?.online || job.launches.live?.stage === 'ordered';
  return !isPaused(job) && !paneOf(job)?.claim;
}

/** J6: silence counts only while someone would have heard the agent, and it was free to work. */
function countsSilence(job: Job): boolean {
  // Without a pane the bridge still has the spool, where a runner's result may lie too.
  const unwatched = job.bridge?.online === false;
  return job.work.kind !== 'loop' && !unwatched && !isPaused(job) && !blockerOf(job);
}

/** `PHASES` says which clocks a phase has. This says when each of them runs (J4, J8, D3, D6). */
const CLOCKS: Record<
  ClockName,
  { limit: keyof Omit<Limits, 'on_stall'>; runs: (job: Job) => boolean }
> = {
  reconcile: { limit: 'reconcile_window_ms', runs: () => true },
  ready: { limit: 'ready_timeout_ms', runs: countsUnreadiness },
  deadline: {
    limit: 'timeout_ms',
    runs: (job) => (job.work.kind === 'loop' ? job.work.waitsOnGuess : !isPaused(job)),
  },
  heartbeat: {
    limit: 'heartbeat_timeout_ms',
    runs: (job) => hasOwnRunner(job) || linkOf(job) === 'offline',
  },
  grace: { limit: 'delivery_grace_ms', runs: countsSilence },
  // A worker's connection is its sign of life.
  idle: { limit: 'idle_timeout_ms', runs: (job) => countsSilence(job) && linkOf(job) !== 'online' },
  // A runner keeps its own stall clock, as it sees the tools run.
  stall: {
    limit: 'stall_timeout_ms',
    runs: (job) => job.work.kind !== 'headless' && countsSilence(job),
  },
};

export function limitOf(job: Job, clock: ClockName): number {
  const isDoubtful = clock === 'grace' && paneOf(job)?.typed?.doubtful;
  const limitMs = job.options.limits[CLOCKS[clock].limit];
  if (clock === 'heartbeat' && linkOf(job)) return Math.min(limitMs, RECONNECT_MS);
  return isDoubtful ? Math.min(limitMs, DOUBTFUL_GRACE_MS) : limitMs;
}

function runningClocks(job: Job): ClockName[] {
  return (PHASES[job.phase].clocks as readonly ClockName[]).filter((name) =>
    CLOCKS[name].runs(job),
  );
}

export function advanceClocks(job: Job, now: Now): Job {
  if (now.meshMs === job.clockedAtMs) return job;
  const elapsedMs = { ...job.elapsedMs };
  for (const clock of runningClocks(job)) elapsedMs[clock] += now.meshMs - job.clockedAtMs;
  return changed(job, { elapsedMs, clockedAtMs: now.meshMs });
}

export function leftMsOf(job: Job, clock: ClockName): number {
  return limitOf(job, clock) - job.elapsedMs[clock];
}

export function hasRunOut(job: Job, clock: ClockName): boolean {
  return leftMsOf(job, clock) <= 0;
}

/** The clocks that lead to something when they run out. */
function decidingClocks(job: Job): ClockName[] {
  return runningClocks(job).filter((clock) => {
    if (clock === 'stall') return !job.attempt.stalled || job.options.limits.on_stall === 'fail';
    return clock !== 'deadline' || isOpen(job) || !!job.launches.live?.wanted;
  });
}

/** Those of them that have run out, the earliest first. */
export function dueClocks(job: Job): ClockName[] {
  return decidingClocks(job)
    .filter((clock) => hasRunOut(job, clock))
    .sort((a, b) => leftMsOf(job, a) - leftMsOf(job, b));
}

/** Whether a verdict of this clock would rest on what a bridge has not seen. */
export function needsProbe(job: Job, clock: ClockName): boolean {
  return !!job.bridge?.online && ['idle', 'stall', 'grace', 'heartbeat'].includes(clock);
}

/** The witnessed time at which `expire` has something to do. */
export function dueAtMs(job: Job): number {
  let atMs = Math.min(...job.openRequests.map((request) => request.dueAtMs));
  for (const clock of decidingClocks(job)) {
    if (job.probe !== 'asked' || !needsProbe(job, clock))
      atMs = Math.min(atMs, job.clockedAtMs + leftMsOf(job, clock));
  }
  return atMs;
}
