import type { Command, CommandBody } from '../../protocol/commands.ts';
import { type Credential, infoOf } from '../../protocol/credentials.ts';
import { unknownJob } from '../../protocol/errors.ts';
import { conflict, decide } from '../rules/decide.ts';
import { type Job, timestampOf } from '../rules/job.ts';
import type { Context, Done } from './context.ts';
import { take } from './take.ts';

/** The name of the credentials that bridges and submitters make for their jobs. */
export const ISSUED = '';

export function grant(context: Context, body: CommandBody<'grant'>, { origin }: Command): Done {
  const { id, digest, role, name = role, job_id = null, panes, project } = body;
  const job = job_id === null ? undefined : context.jobs.get(job_id);
  if (job_id !== null && !job) return { refusal: unknownJob(job_id) };
  if (context.credentials.get(id))
    return conflict(`A token ${id} exists already. Create it again.`);
  const credential: Credential = {
    ...{ id, digest, role, name, job_id, attempt: job?.attempt.number ?? null },
    ...(project && { project }),
    ...(panes && { panes: { targets: panes, host: origin.host } }),
    created_at: timestampOf(context.now),
  };
  context.credentials.put(credential);
  return { result: infoOf(credential) };
}

export function revoke(context: Context, { id }: CommandBody<'revoke'>): Done {
  const credential = context.credentials.get(id);
  if (!credential)
    return conflict(`There is no token ${id}. "jobwire token list" shows their ids.`);
  context.credentials.delete(id);
  return { result: infoOf(credential) };
}

/** A job has one credential of its own, for its present attempt. An older one ends with the job. */
export function issue(
  context: Context,
  job: Job,
  { id, digest }: { id: string; digest: string },
): void {
  if (context.credentials.get(id)) return;
  const about = {
    job_id: job.id,
    attempt: job.attempt.number,
    created_at: timestampOf(context.now),
  };
  context.credentials.put({ id, digest, role: 'job', name: ISSUED, ...about });
  take(context, decide(job, context.now, { type: 'credential_issued', id }));
}
