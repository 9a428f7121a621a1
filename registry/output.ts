import { JobwireError } from '../protocol/errors.ts';
import type { Output, QueryBody } from '../protocol/queries.ts';
import { isOpen } from '../protocol/statuses.ts';
import type { Store } from '../store/store.ts';
import { checkpointBlob, outputBlob } from './rules/blobs.ts';
import type { Job } from './rules/job.ts';

/** An attempt's answer, or else its checkpoints from the `after`th on. */
export async function outputOf(store: Store, job: Job, body: QueryBody<'output'>): Promise<Output> {
  const { job_id, after, attempt = job.state.attempt } = body;
  const latest = attempt === job.state.attempt;
  const known = latest ? { ...job.state, ...job } : job.earlier[attempt - 1];
  if (!known)
    throw new JobwireError(
      'CONFLICT',
      `Job ${job_id} has had ${job.state.attempt} attempts, not ${attempt}.`,
    );
  const { status, checkpoints } = known;
  const indexes = Array.from(
    { length: Math.max(0, checkpoints.count - after) },
    (_, at) => after + at,
  );
  const [result, ...parts] = await Promise.all([
    store.blob(job_id, outputBlob(attempt)),
    ...indexes.map((index) => store.blob(job_id, checkpointBlob(attempt, index))),
  ]);
  const detailIsAnswer =
    latest && (status === 'completed' || (status === 'error' && !job.headless));
  const text = result ?? (detailIsAnswer ? (job.state.detail ?? '') : null);
  // The reply may have replaced its checkpoints since the record was read.
  const partial =
    text === null && checkpoints.count > 0 && !parts.includes(undefined) ? parts.join('') : null;
  const interrupted = partial !== null && (!latest || !isOpen(status));
  return { job_id, attempt, status, text, partial, interrupted, next: checkpoints.count };
}
