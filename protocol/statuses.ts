const OPEN = ['pending', 'running', 'blocked'] as const;
const CLOSED = ['completed', 'error', 'cancelled', 'timed_out', 'undelivered', 'lost'] as const;

export const STATUSES = [...OPEN, ...CLOSED] as const;
export type Status = (typeof STATUSES)[number];
export type ClosedStatus = (typeof CLOSED)[number];

const EXIT_STATUS: Record<Status, number> = {
  completed: 0,
  error: 1,
  timed_out: 2,
  undelivered: 4,
  cancelled: 5,
  lost: 6,
  // A wait ends on an open job only with `--until blocked`.
  pending: 7,
  running: 7,
  blocked: 7,
};

export function isOpen(status: Status): boolean {
  return (OPEN as readonly Status[]).includes(status);
}

/** Only jobwire gives these, and only on a guess or where nothing was typed. */
export function isVerdict(status: Status): boolean {
  return status === 'timed_out' || status === 'undelivered' || status === 'lost';
}

/** A guess, which a report can still replace. */
export function isProvisional(state: { status: Status; final: boolean }): boolean {
  return !state.final && !isOpen(state.status);
}

export function exitStatusOf(status: Status): number {
  return EXIT_STATUS[status];
}

/** For any other job a bridge only collects the spool, which a waiter does too. */
export function dependsOnBridge(job: {
  target: unknown;
  start?: unknown;
  work?: unknown;
  check?: unknown;
}): boolean {
  return !!(job.target ?? job.start ?? job.work ?? job.check);
}

/** Its command ran under somebody's "jobwire run", so only a terminal can run it again. */
export function runsInShell(job: { headless?: unknown; start?: unknown }): boolean {
  return !!job.headless && !job.start;
}
