import { DEFAULT_EXPIRY_MS, requestIdOf } from '../../protocol/approvals.ts';
import { wordsOf } from '../../protocol/causes.ts';
import type { CommandBody } from '../../protocol/commands.ts';
import type { Report } from '../../protocol/report.ts';
import type { Approval } from '../../protocol/state.ts';
import { conflict, type Decision, decide, type Events } from './decide.ts';
import { noted } from './decisions.ts';
import { type Code, type Job, type Now, type OpenRequest, timestampOf } from './job.ts';
import { isFinishing, isOpen } from './phases.ts';

/** No agent waits for this request, so it can outlast a holiday. */
const PROTECTED_EXPIRY_MS = 30 * 24 * 3_600_000;
const MAX_OPEN = 20;
/** Older decided requests are only in the history, so their key asks anew. */
const MAX_KEPT = 50;
const MAX_KEPT_BYTES = 256 * 1024;

function settled(id: string, status: Approval['status'], reason: string | null): Events {
  return { type: 'request_settled', id, status, reason };
}

/** Drops the oldest decided requests, so that a state and an order always fit in a message. */
function bounded(approvals: readonly Approval[]): readonly Approval[] {
  const oldest = approvals.find(({ status }) => status !== 'open');
  const bytes = Buffer.byteLength(JSON.stringify(approvals));
  if (!oldest || (approvals.length <= MAX_KEPT && bytes <= MAX_KEPT_BYTES)) return approvals;
  return bounded(approvals.filter((request) => request !== oldest));
}

function opening(
  job: Job,
  asker: Omit<OpenRequest, 'dueAtMs'>,
  detail: string,
  expiresMs: number,
  now: Now,
): Events {
  const { id } = asker;
  const request: Approval = {
    request_id: id,
    job_id: job.id,
    detail,
    status: 'open',
    reason: null,
    created_at: timestampOf(now),
    expires_at: timestampOf({ wallMs: now.wallMs + expiresMs }),
    decided_at: null,
  };
  const approvals = bounded([
    ...job.approvals.filter(({ request_id }) => request_id !== id),
    request,
  ]);
  return { type: 'request_opened', approvals, open: { ...asker, dueAtMs: now.meshMs + expiresMs } };
}

/** V3. Its id has a form that no key gives, so an agent cannot open it beforehand under other words. */
export function requestProtected(
  job: Job,
  { files, count, digest }: NonNullable<Code['protected']>,
  now: Now,
): Events {
  const id = `${job.id}.p${digest}`;
  if (job.approvals.some(({ request_id, status }) => request_id === id && status === 'allowed'))
    return null;
  const detail = wordsOf({ kind: 'protected', files, count, job_id: job.id });
  return [
    opening(
      job,
      { id, attempt: job.attempt.number, byHook: false },
      detail,
      PROTECTED_EXPIRY_MS,
      now,
    ),
    { type: 'alerted', kind: 'approval', why: { kind: 'asked', request_id: id, detail } },
  ];
}

/** Opens a request, unless its key has one. One that cannot be decided is answered at once. */
export function openRequest(job: Job, report: Report, attempt: number, now: Now): Events {
  if (!report.ask || job.phase === 'final') return null;
  const id = requestIdOf(job.id, report.ask.key);
  if (job.approvals.some((known) => known.request_id === id)) return null;
  // Time that it lay in a spool is not held against it: nobody could have decided it there.
  const expiresMs = report.ask.expires_ms ?? DEFAULT_EXPIRY_MS;
  const detail = report.detail ?? '';
  const opened = opening(
    job,
    { id, attempt, byHook: report.hook !== undefined },
    detail,
    expiresMs,
    now,
  );
  if (attempt !== job.attempt.number || !isOpen(job) || isFinishing(job))
    return [opened, settled(id, 'cancelled', 'Its attempt is over.')];
  if (job.openRequests.length >= MAX_OPEN)
    return [opened, settled(id, 'denied', `The job has ${MAX_OPEN} open requests already.`)];
  return [
    opened,
    { type: 'alerted', kind: 'approval', why: { kind: 'asked', request_id: id, detail } },
  ];
}

export function cancelRequests(
  job: Job,
  reason: string,
  which: (request: OpenRequest) => boolean = () => true,
): Events {
  return job.openRequests.filter(which).map(({ id }) => settled(id, 'cancelled', reason));
}

function dueRequestsOf(job: Job, now: Now): string[] {
  return job.openRequests.filter(({ dueAtMs }) => dueAtMs <= now.meshMs).map(({ id }) => id);
}

/** The first decision wins. */
export function decideRequest(
  job: Job,
  { request_id: id, reason }: CommandBody<'approve'>,
  status: 'allowed' | 'denied',
  now: Now,
): Decision {
  const request = job.approvals.find((known) => known.request_id === id);
  if (!request)
    return conflict(`There is no request ${id}. "jobwire approvals" shows the open ones.`);
  const present = dueRequestsOf(job, now).includes(id) ? 'expired' : request.status;
  if (present !== 'open')
    return conflict(`Request ${id} is already ${present}. The agent must ask again.`);
  const note = noted(`${id} ${status}`, reason || undefined);
  return decide(job, now, settled(id, status, reason ?? null), note);
}

/** Expiry denies. Null if none is due. */
export function expireRequests(job: Job, now: Now): Events {
  const request_ids = dueRequestsOf(job, now);
  if (request_ids.length === 0) return null;
  return [
    request_ids.map((id) => settled(id, 'expired', 'Nobody decided it in time.')),
    { type: 'noted', kind: 'verdict', why: { kind: 'expired', request_ids } },
    { type: 'alerted', kind: 'expired', why: { kind: 'undecided', request_ids } },
  ];
}
