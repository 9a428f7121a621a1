import type { Logger } from 'pino';
import { hasMoved, type JobChange } from './job-table.ts';

/** Logs each committed change of a job's status, and none of its text. */
export function logStatusChanges(changes: readonly JobChange[], log: Logger): void {
  for (const { after } of changes.filter(hasMoved)) {
    if (!after) continue;
    const { job_id, attempt, status, reason, final, late } = after.state;
    log.info({ job_id, attempt, status, reason, final, late }, 'job status');
  }
}
