import { JobwireError } from '../../protocol/errors.ts';
import type { QueryBody, QueryResults } from '../../protocol/queries.ts';
import { pathOf } from '../../protocol/scopes.ts';
import { BRIDGE_CLIENT_PREFIX } from '../../protocol/topics.ts';
import { JOB, type Store } from '../../store/store.ts';
import { PROMPT_BLOB } from '../rules/blobs.ts';
import { claimStands } from '../rules/delivery.ts';
import { type Input, type Job, paneOf } from '../rules/job.ts';
import { outputOf } from './output.ts';

export function promptOf(store: Store, job: Job): Promise<string | undefined> {
  return store.blob(job.origin.promptOf ?? job.id, PROMPT_BLOB);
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

/** D1: gives a bridge the text to type, or one of its files, only while its claim stands. */
export async function answerClaim(
  store: Store,
  job: Job,
  body: QueryBody<'claim'>,
  client: string,
): Promise<QueryResults['claim']> {
  const claim = paneOf(job)?.claim;
  const isOwn =
    claim?.id === body.typing &&
    claim.run === body.run &&
    client === BRIDGE_CLIENT_PREFIX + job.bridge?.name;
  if (!isOwn || !claimStands(job)) throw new JobwireError('CONFLICT', 'the claim was withdrawn');
  if (claim.kind !== 'prompt') return { text: '', inputs: [], reserved: [] };
  // One at a time, since each may be as long as a message.
  const input = body.input === undefined ? undefined : job.inputs[body.input];
  const text = input ? await textOf(store, input) : await promptOf(store, job);
  const [owner] =
    job.origin.parent === null ? [job] : await store.get<Job>(JOB, [job.origin.parent]);
  const reserved = owner?.options.reserve.map(pathOf) ?? [];
  return { text: text ?? '', inputs: job.inputs.map(({ label }) => label), reserved };
}
