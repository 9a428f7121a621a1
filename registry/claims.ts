import { JobwireError } from '../protocol/errors.ts';
import type { QueryBody, QueryResults } from '../protocol/queries.ts';
import { pathOf } from '../protocol/scopes.ts';
import { isOpen } from '../protocol/statuses.ts';
import { BRIDGE_CLIENT_PREFIX } from '../protocol/topics.ts';
import type { Store } from '../store/store.ts';
import { JOB } from './job-table.ts';
import { outputOf } from './output.ts';
import { PROMPT_BLOB } from './rules/blobs.ts';
import type { Input, Job } from './rules/job.ts';

export function promptOf(store: Store, job: Job): Promise<string | undefined> {
  return store.blob(job.promptOf ?? job.state.job_id, PROMPT_BLOB);
}

async function textOf(store: Store, { jobId, attempt }: Input): Promise<string> {
  const [job] = await store.get<Job>(JOB, [jobId]);
  const text =
    job &&
    (attempt === null
      ? await promptOf(store, job)
      : (await outputOf(store, job, { attempt, after: 0 })).text);
  return text ?? `(Job ${jobId} has been deleted.)`;
}

function stands(job: Job, { typing, run }: QueryBody<'claim'>, client: string): boolean {
  const kind = job.typing?.kind;
  if (job.typing?.id !== typing || job.typing.run !== run || job.state.held) return false;
  if (client !== BRIDGE_CLIENT_PREFIX + job.bridge) return false;
  if (kind === 'interrupt') return job.owes.interrupt;
  return isOpen(job.state.status) && (kind !== 'prompt' || job.stage === 'waiting');
}

/** D1: gives a bridge the text to type, or one of its files, only while its claim stands. */
export async function answerClaim(
  store: Store,
  job: Job,
  body: QueryBody<'claim'>,
  client: string,
): Promise<QueryResults['claim']> {
  if (!stands(job, body, client)) throw new JobwireError('CONFLICT', 'the claim was withdrawn');
  if (job.typing?.kind !== 'prompt') return { text: '', inputs: [], reserved: [] };
  // One at a time, since each may be as long as a message.
  const input = body.input === undefined ? undefined : job.inputs[body.input];
  const text = input ? await textOf(store, input) : await promptOf(store, job);
  const [owner] = job.state.parent === null ? [job] : await store.get<Job>(JOB, [job.state.parent]);
  const reserved = owner?.scopes.map(pathOf) ?? [];
  return { text: text ?? '', inputs: job.inputs.map(({ label }) => label), reserved };
}
