import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { MAX_QUESTION_LENGTH, requestIdOf } from '../protocol/approvals.ts';
import type { Hook } from '../protocol/basics.ts';
import { badUsage, JobwireError } from '../protocol/errors.ts';
import type { Approval, JobState } from '../protocol/state.ts';
import { newId } from './ids.ts';
import { jobToken } from './logins.ts';
import { onAbort } from './promises.ts';
import { emit } from './reports/emit.ts';
import { openSession } from './session.ts';
import type { MeshOptions } from './settings.ts';
import { type Answers, readAnswers } from './spool/answers.ts';
import { findWorkdirHere } from './spool/spool.ts';

const POLL_MS = 200;

export interface AskOptions extends MeshOptions {
  readonly jobId: string;
  /** What a person is to allow. */
  readonly detail: string;
  /** The same key is the same request, so an asker that crashed can pick it up again. */
  readonly key?: string;
  readonly expiresMs?: number;
  readonly attempt?: number;
  readonly workdir?: string;
  /** For a hook, which takes a decision only from the mesh: the agent can write to the spool. */
  readonly hook?: Hook;
  /** Called once the request is on its way. */
  readonly onAsked?: (requestId: string) => void;
}

export type Verdict = Pick<Approval, 'request_id' | 'job_id' | 'status' | 'reason'>;

function verdictIn(
  answers: Answers | undefined,
  request_id: string,
  { jobId, detail, attempt = 1 }: AskOptions,
): Verdict | undefined {
  const request = answers?.approvals.find((known) => known.request_id === request_id);
  if (request && request.detail !== detail) {
    const message = `That key was used to ask something else (${request_id}). Choose a new key.`;
    throw new JobwireError('KEY_CONFLICT', message);
  }
  if (request) return request.status === 'open' ? undefined : request;
  // The file may be from before a retry.
  const ended = answers?.final && answers.attempt >= attempt;
  return ended
    ? { request_id, job_id: jobId, status: 'cancelled', reason: 'The job has ended.' }
    : undefined;
}

async function fromSpool(
  options: AskOptions,
  workdir: string,
  id: string,
  signal: AbortSignal,
): Promise<Verdict> {
  for (;;) {
    const verdict = verdictIn(readAnswers(workdir, options.jobId), id, options);
    if (verdict) return verdict;
    await sleep(POLL_MS, undefined, { signal });
  }
}

async function fromMesh(
  options: AskOptions,
  workdir: string | undefined,
  id: string,
  signal: AbortSignal,
): Promise<Verdict> {
  const { jobId, attempt = 1 } = options;
  const fallbackToken = workdir === undefined ? undefined : jobToken(workdir, jobId, attempt);
  const session = await openSession({ ...options, signal, patient: true, fallbackToken });
  try {
    const decided = (now: Answers): boolean => verdictIn(now, id, options) !== undefined;
    const state = await session.waiting.until(jobId, decided, { signal });
    return verdictIn(state, id, options) as Verdict;
  } finally {
    await session.connection.close();
  }
}

/**
 * J16: a key for an asker that has none of its own. While a request for this `subject` is open,
 * the key is that request's, so it survives the agent that made it. A decision is never used twice.
 */
function keyFor({ job_id, approvals }: JobState, subject: unknown): string {
  const digest = createHash('sha256').update(JSON.stringify(subject)).digest('base64url');
  const settled = approvals
    .filter(({ status }) => status !== 'open')
    .map(({ request_id }) => request_id);
  let count = 0;
  while (settled.includes(requestIdOf(job_id, `${digest}:${count}`))) count++;
  return `${digest}:${count}`;
}

/** Blocks the job until a person decides, the request expires, or the job ends. */
export async function ask(options: AskOptions): Promise<Verdict> {
  const { jobId, detail, key = newId(), expiresMs, hook } = options;
  if (!detail?.trim() || detail.length > MAX_QUESTION_LENGTH || key === '' || key.length > 200) {
    throw badUsage(
      `Say what is to be allowed in up to ${MAX_QUESTION_LENGTH} characters. A key may have 200.`,
    );
  }
  const workdir = options.workdir ?? findWorkdirHere(jobId);
  const id = requestIdOf(jobId, key);
  const emitted = await emit({
    ...options,
    workdir,
    event: 'permission_required',
    ask: { key, expires_ms: expiresMs },
  });
  options.onAsked?.(id);
  const over = new AbortController();
  const undo = onAbort(options.signal, (reason) => over.abort(reason));
  const ways = [fromMesh(options, workdir, id, over.signal)];
  if (emitted.via === 'spool' && workdir && !hook)
    ways.push(fromSpool(options, workdir, id, over.signal));
  try {
    return await Promise.race(ways);
  } finally {
    undo();
    over.abort();
    await Promise.allSettled(ways);
  }
}

/** For an asker without a key of its own. `input` is all that the request is about, where `detail` is cut. */
export async function askOrRejoin(options: AskOptions, input: unknown): Promise<Verdict> {
  const { jobId, attempt = 1, workdir, signal } = options;
  const fallbackToken = workdir === undefined ? undefined : jobToken(workdir, jobId, attempt);
  const session = await openSession({ ...options, patient: true, fallbackToken });
  const state = await session.waiting
    .until(jobId, () => true, { signal })
    .finally(() => session.connection.close());
  return ask({ ...options, key: keyFor(state, [options.detail, input]) });
}
