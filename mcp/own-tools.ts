import { z } from 'zod';
import { newId } from '../client/ids.ts';
import { RefusalWatch, setAsideBy } from '../client/reports/refusals.ts';
import { MAX_QUESTION_LENGTH, requestIdOf } from '../protocol/approvals.ts';
import { encode } from '../protocol/basics.ts';
import { badUsage, JobwireError } from '../protocol/errors.ts';
import { checkReport } from '../protocol/journal.ts';
import { nameSchema, type Report } from '../protocol/report.ts';
import { pathOf } from '../protocol/scopes.ts';
import type { Approval, JobState } from '../protocol/state.ts';
import type { Reservation } from '../protocol/team.ts';
import { jobView, quoted } from './results.ts';
import { type Call, keyField, maxWaitField, type Tool, tool, waitAtMost } from './tool.ts';

const ownJob = {
  job_id: nameSchema.describe('Your own job, from the note at the end of your prompt.'),
  attempt: z.int().min(1).default(1).describe('From the same note.'),
};
const SEALED =
  'This token may not report on that job. A sealed job takes reports only from its own agent, a loop takes none, and a token that is limited to panes reports only on their jobs. If the job is yours, use the emit command in your prompt.';

/**
 * Not by `emit`: this process is outside the sandbox, and would lend the caller any job's spool
 * and credential. Gives the state after the report.
 */
async function send(jobId: string, report: Report, call: Call): Promise<JobState> {
  const { connection } = call.session;
  const payload = encode({ ...report, id: newId() });
  const checked = checkReport(Buffer.from(payload), jobId);
  if ('problem' in checked) throw badUsage(checked.problem.detail);
  const watch = new RefusalWatch(connection.topics, jobId);
  await connection.subscribe(watch.rejectedTopic, watch.hear);
  try {
    await connection.publish(connection.topics.of('events', jobId), payload);
    // The answer comes after all that the registry had to say of the report.
    const state = await call.mesh.status(jobId, call);
    if (watch.rejection) throw watch.rejection;
    return state;
  } finally {
    connection.unsubscribe(watch.rejectedTopic, watch.hear);
  }
}

const report = tool({
  description: 'Report on the job that you were given. The first completed or error stands.',
  input: {
    ...ownJob,
    event: z.enum(['started', 'progress', 'completed', 'error']),
    detail: z.string().optional().describe('A short account, or the answer.'),
    result: z.string().optional().describe('A long answer.'),
  },
  refusal: SEALED,
  async run({ job_id, ...fields }, call) {
    const aside = setAsideBy(await call.mesh.status(job_id, call), fields);
    const state = await send(job_id, fields, call);
    if (aside?.outcome === 'refused') throw new JobwireError('CONFLICT', aside.cause);
    return jobView(state);
  },
});

const ask = tool({
  description:
    'Ask a person to allow something. Your job is blocked meanwhile. Go ahead only on the status "allowed". If "over" is false, call it again with the same key and detail.',
  input: {
    ...ownJob,
    key: keyField.describe('The same key is the same request.'),
    detail: z.string().trim().min(1).max(MAX_QUESTION_LENGTH).describe('What is to be allowed.'),
    expires_seconds: z.number().min(1).optional(),
    max_wait_seconds: maxWaitField,
  },
  refusal: SEALED,
  async run({ job_id, attempt, key, detail, expires_seconds, max_wait_seconds }, call) {
    const request_id = requestIdOf(job_id, key);
    const requestIn = (state: JobState): Approval | undefined =>
      state.approvals.find((known) => known.request_id === request_id);
    let state = await call.mesh.status(job_id, call);
    if (!requestIn(state) && !state.final) {
      const terms = { key, expires_ms: expires_seconds && expires_seconds * 1000 };
      const asking = { event: 'permission_required', attempt, detail, ask: terms } as const;
      state = await send(job_id, asking, call);
    }
    let request = requestIn(state);
    if (!request)
      throw new JobwireError(
        'CONFLICT',
        `Job ${job_id} opened no request: it is ${state.status}, at attempt ${state.attempt}. Do not go ahead.`,
      );
    if (request.detail !== detail)
      throw new JobwireError(
        'KEY_CONFLICT',
        'That key has asked something else. Choose a new one.',
      );
    await waitAtMost(max_wait_seconds, call, async (signal) => {
      const decided = (now: JobState): boolean => requestIn(now)?.status !== 'open';
      request = requestIn(await call.session.waiting.until(job_id, decided, { signal })) ?? request;
    });
    const { status, reason, expires_at } = request;
    const over = status !== 'open';
    const next = over
      ? undefined
      : 'Nobody has decided yet. Do not go ahead. Call ask again with the same arguments.';
    const why = quoted(reason, MAX_QUESTION_LENGTH);
    return { over, next, request_id, status, reason: why, expires_at };
  },
});

const as = nameSchema.describe('Your name among the agents.');
const paths = z.array(z.string().min(1)).max(100);

function listed(reservations: readonly Reservation[]): object[] {
  return reservations.map(({ scope, expires_at }) => ({
    path: pathOf(scope),
    repo: scope.repo,
    expires_at,
  }));
}

const reserve = tool({
  description:
    'Reserve files, folders or globs, so that other agents keep off them: all of them, or none. Reserving again renews them. Give absolute paths.',
  input: { as, paths: paths.min(1), ttl_seconds: z.number().min(1).optional() },
  async run({ paths: wanted, as: name, ttl_seconds }, { mesh, signal }) {
    const ttlMs = ttl_seconds && ttl_seconds * 1000;
    const reserved = await mesh.reservations.reserve(wanted, { as: name, ttlMs, signal });
    return { reserved: listed(reserved) };
  },
});

const release = tool({
  description: 'Release paths that you reserved. With no paths, all of yours.',
  input: { as, paths: paths.default([]) },
  async run({ paths: wanted, as: name }, { mesh, signal }) {
    return { released: listed(await mesh.reservations.release(wanted, { as: name, signal })) };
  },
});

/** For the caller's own work. */
export const OWN_TOOLS: Record<string, Tool> = { report, ask, reserve, release };
