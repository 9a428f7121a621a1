import { JobwireError } from '../../protocol/errors.ts';
import type { Output, QueryBody } from '../../protocol/queries.ts';
import { isOpen } from '../../protocol/statuses.ts';
import { JOB, type Store } from '../../store/store.ts';
import { checkpointBlob, outputBlob, stderrBlob } from '../rules/blobs.ts';
import { checkpointsOf, type Job, type LoopWork } from '../rules/job.ts';
import { stateOf } from '../rules/state.ts';

/** A loop's answer is its worker's last, once the loop has ended. */
async function outputOfLoop(store: Store, job: Job, { answer }: LoopWork): Promise<Output> {
  const [worker] = answer && job.outcome ? await store.get<Job>(JOB, [answer.jobId]) : [];
  const text = worker
    ? (await outputOf(store, worker, { attempt: answer?.attempt, after: 0 })).text
    : null;
  const { job_id, attempt, status } = stateOf(job);
  return { job_id, attempt, status, text, partial: null, interrupted: false, next: 0 };
}

/** An attempt's answer, or else its checkpoints from the `after`th on. */
export async function outputOf(
  store: Store,
  job: Job,
  body: Omit<QueryBody<'output'>, 'job_id'>,
): Promise<Output> {
  const state = stateOf(job);
  const { job_id } = state;
  const { after, attempt = state.attempt } = body;
  if (job.work.kind === 'loop') return outputOfLoop(store, job, job.work);
  const latest = attempt === state.attempt;
  const known = latest ? state : job.earlier[attempt - 1];
  if (!known)
    throw new JobwireError(
      'CONFLICT',
      `Job ${job_id} has had ${state.attempt} attempts, not ${attempt}.`,
    );
  const { status, detail } = known;
  const checkpoints = checkpointsOf(job, attempt);
  const length = Math.max(0, checkpoints.count - after);
  const [result, stderr, ...parts] = await Promise.all([
    store.blob(job_id, outputBlob(attempt)),
    store.blob(job_id, stderrBlob(attempt)),
    ...Array.from({ length }, (_, at) => store.blob(job_id, checkpointBlob(attempt, after + at))),
  ]);
  const detailIsAnswer = status === 'completed' || (status === 'error' && !state.headless);
  const text = result ?? (detailIsAnswer ? (detail ?? '') : null);
  // The reply may have replaced its checkpoints since the record was read.
  const partial =
    text === null && checkpoints.count > 0 && !parts.includes(undefined) ? parts.join('') : null;
  const interrupted = partial !== null && (!latest || !isOpen(status));
  return { job_id, attempt, status, text, partial, stderr, interrupted, next: checkpoints.count };
}
