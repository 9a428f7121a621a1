import type { Logger } from 'pino';
import type { JobChange } from './job-table.ts';

const STANDING = ['attempt', 'status', 'reason', 'final'] as const;

/** Logs each committed change of a job's status, and none of its text. */
export function logStatusChanges(changes: readonly JobChange[], log: Logger): void {
  for (const { before, after } of changes) {
    if (!after || STANDING.every((field) => before?.state[field] === after.state[field])) continue;
    const { job_id, attempt, status, reason, final, late } = after.state;
    log.info({ job_id, attempt, status, reason, final, late }, 'job status');
  }
}
