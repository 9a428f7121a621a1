import { JobwireError } from '../protocol/errors.ts';
import type { Output, QueryBody } from '../protocol/queries.ts';
import { isOpen } from '../protocol/statuses.ts';
import type { Store } from '../store/store.ts';
import { JOB } from './job-table.ts';
import { checkpointBlob, outputBlob } from './rules/blobs.ts';
import type { Job, Loop } from './rules/job.ts';

/** A loop's answer is its worker's last, once the loop has ended. */
async function outputOfLoop(store: Store, { state }: Job, { answer }: Loop): Promise<Output> {
  const [worker] = answer && !isOpen(state.status) ? await store.get<Job>(JOB, [answer.jobId]) : [];
  const text = worker
    ? (await outputOf(store, worker, { attempt: answer?.attempt, after: 0 })).text
    : null;
  const { job_id, attempt, status } = state;
  return { job_id, attempt, status, text, partial: null, interrupted: false, next: 0 };
}

/** An attempt's answer, or else its checkpoints from the `after`th on. */
export async function outputOf(
  store: Store,
  job: Job,
  body: Omit<QueryBody<'output'>, 'job_id'>,
): Promise<Output> {
  const { job_id } = job.state;
  const { after, attempt = job.state.attempt } = body;
  if (job.loop) return outputOfLoop(store, job, job.loop);
  const latest = attempt === job.state.attempt;
  const known = latest ? { ...job.state, ...job } : job.earlier[attempt - 1];
  if (!known)
    throw new JobwireError(
      'CONFLICT',
      `Job ${job_id} has had ${job.state.attempt} attempts, not ${attempt}.`,
    );
  const { status, checkpoints, detail } = known;
  const indexes = Array.from(
    { length: Math.max(0, checkpoints.count - after) },
    (_, at) => after + at,
  );
  const [result, ...parts] = await Promise.all([
    store.blob(job_id, outputBlob(attempt)),
    ...indexes.map((index) => store.blob(job_id, checkpointBlob(attempt, index))),
  ]);
  const detailIsAnswer = status === 'completed' || (status === 'error' && !job.state.headless);
  const text = result ?? (detailIsAnswer ? (detail ?? '') : null);
  // The reply may have replaced its checkpoints since the record was read.
  const partial =
    text === null && checkpoints.count > 0 && !parts.includes(undefined) ? parts.join('') : null;
  const interrupted = partial !== null && (!latest || !isOpen(status));
  return { job_id, attempt, status, text, partial, interrupted, next: checkpoints.count };
}
