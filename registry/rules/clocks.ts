import { isOpen } from '../../protocol/statuses.ts';
import { blockerOf, type ClockName, type Job } from './job.ts';

/** After a transport error only a report confirms, and it gets this long (D5). */
const DOUBTFUL_GRACE_MS = 2000;

export function limitOf(job: Job, clock: ClockName): number {
  const { limits } = job;
  switch (clock) {
    case 'ready':
      return limits.ready_timeout_ms;
    case 'grace':
      return Math.min(limits.delivery_grace_ms, job.typed?.doubtful ? DOUBTFUL_GRACE_MS : Infinity);
    case 'deadline':
      return limits.timeout_ms;
    case 'idle':
      return limits.idle_timeout_ms;
    case 'stall':
      return limits.stall_timeout_ms;
    case 'heartbeat':
      return limits.heartbeat_timeout_ms;
    case 'reconcile':
      return limits.reconcile_window_ms;
  }
}

/** The one place that says which clocks run (J4, J6, J8, J10, D3, D6). */
export function runningClocks(job: Job): ClockName[] {
  const { state, stage } = job;
  if (state.final) return [];
  const open = isOpen(state.status);
  const clocks: ClockName[] = open ? [] : ['reconcile'];
  if (stage === 'pooled') return open && job.poolEmpty ? ['ready'] : clocks;
  if (stage === 'looping') return job.loop?.waitsOnGuess ? [...clocks, 'deadline'] : clocks;
  if (state.held || job.usageLimit || ['after', 'reserving', 'queued'].includes(stage))
    return clocks;
  // Without a pane the bridge still has the spool. Only a runner reports for itself.
  const unwatched = job.bridge !== null && !job.bridgeOnline && !state.headless;
  if (open && (stage === 'locating' || stage === 'waiting') && !job.typing) clocks.push('ready');
  // It runs on while the job is provisional, because it decides whether that can reopen (J3).
  clocks.push('deadline');
  if (open && job.state.headless) clocks.push('heartbeat');
  if (!open || unwatched || blockerOf(job)) return clocks;
  if (stage === 'typed') clocks.push('grace');
  if (stage === 'handed' || stage === 'started') clocks.push('idle');
  if (clocks.includes('idle') && !job.state.headless) clocks.push('stall');
  return clocks;
}

export function hasRunOut(job: Job, clock: ClockName): boolean {
  return job.elapsedMs[clock] >= limitOf(job, clock);
}

/** The clocks that lead to something when they run out. */
export function decidingClocks(job: Job): ClockName[] {
  const { status, stalled } = job.state;
  return runningClocks(job).filter((clock) => {
    if (clock === 'stall') return !stalled || job.limits.on_stall === 'fail';
    return clock !== 'deadline' || isOpen(status);
  });
}

/** Whether a verdict of this clock would rest on what a bridge has not seen. */
export function needsProbe(job: Job, clock: ClockName): boolean {
  return job.bridgeOnline && ['idle', 'stall', 'grace', 'heartbeat'].includes(clock);
}

/** The witnessed time at which `expire` has something to do. */
export function dueAtMs(job: Job): number {
  const leftMs = decidingClocks(job)
    .filter((clock) => !(job.probe === 'asked' && needsProbe(job, clock)))
    .map((clock) => limitOf(job, clock) - job.elapsedMs[clock]);
  return Math.min(job.clockedAtMs + Math.min(...leftMs), ...job.asks.map((ask) => ask.dueAtMs));
}
