import type { Command, CommandBody } from '../protocol/commands.ts';
import { type Credential, infoOf } from '../protocol/credentials.ts';
import { unknownJob } from '../protocol/errors.ts';
import type { Done, Ledger } from './ledger.ts';
import type { Job, Now } from './rules/job.ts';
import { change, conflict } from './rules/step.ts';

/** The name of the credentials that bridges and submitters make for their jobs. */
export const ISSUED = '';

export function grant(
  ledger: Ledger,
  body: CommandBody<'grant'>,
  now: Now,
  { origin }: Command,
): Done {
  const { id, digest, role, name = role, job_id = null, panes } = body;
  const job = job_id === null ? undefined : ledger.jobs.get(job_id);
  if (job_id !== null && !job) return { refusal: unknownJob(job_id) };
  if (ledger.credentials.get(id)) return conflict(`A token ${id} exists already. Create it again.`);
  const created_at = new Date(now.wallMs).toISOString();
  const credential: Credential = {
    id,
    digest,
    role,
    name,
    job_id,
    attempt: job?.state.attempt ?? null,
    ...(panes && { panes: { targets: panes, host: origin.host } }),
    created_at,
  };
  ledger.credentials.put(credential);
  return { result: infoOf(credential) };
}

export function revoke(ledger: Ledger, { id }: CommandBody<'revoke'>): Done {
  const credential = ledger.credentials.get(id);
  if (!credential)
    return conflict(`There is no token ${id}. "jobwire token list" shows their ids.`);
  ledger.credentials.delete(id);
  return { result: infoOf(credential) };
}

/** A job has one credential of its own, for its present attempt. An older one ends with the job. */
export function issue(
  ledger: Ledger,
  job: Job,
  { id, digest }: { id: string; digest: string },
  now: Now,
): Job {
  if (ledger.credentials.get(id)) return job;
  const { job_id, attempt } = job.state;
  const created_at = new Date(now.wallMs).toISOString();
  ledger.credentials.put({ id, digest, role: 'job', name: ISSUED, job_id, attempt, created_at });
  const step = change(job, now, (draft) => {
    draft.job.credentials = [...job.credentials, id];
    draft.job.hasCredential = true;
  });
  return ledger.take(step, now);
}
