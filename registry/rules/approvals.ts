import { DEFAULT_EXPIRY_MS, requestIdOf } from '../../protocol/approvals.ts';
import type { CommandBody } from '../../protocol/commands.ts';
import type { Report } from '../../protocol/report.ts';
import type { Approval } from '../../protocol/state.ts';
import { isOpen } from '../../protocol/statuses.ts';
import type { Job, Now } from './job.ts';
import { change, conflict, type Decision, type Draft } from './step.ts';

const MAX_OPEN = 20;
/** Older decided requests are only in the history, so their key asks anew. */
const MAX_KEPT = 50;

/** Opens a request, unless its key has one. One that cannot be decided is answered at once. */
export function openRequest(draft: Draft, report: Report): void {
  const { job, now, at } = draft;
  const { state } = job;
  if (!report.ask) return;
  const request_id = requestIdOf(state.job_id, report.ask.key);
  if (state.final || state.approvals.some((known) => known.request_id === request_id)) return;
  // Time that it lay in a spool is not held against it: nobody could have decided it there.
  const expiresMs = report.ask.expires_ms ?? DEFAULT_EXPIRY_MS;
  const detail = report.detail ?? '';
  const expires_at = new Date(now.wallMs + expiresMs).toISOString();
  const request: Approval = {
    request_id,
    job_id: state.job_id,
    detail,
    status: 'open',
    reason: null,
    created_at: at,
    expires_at,
    decided_at: null,
  };
  const oldest =
    state.approvals.length < MAX_KEPT
      ? undefined
      : state.approvals.find(({ status }) => status !== 'open');
  state.approvals = [...state.approvals.filter((known) => known !== oldest), request];
  job.asks = [
    ...job.asks,
    { id: request_id, dueAtMs: now.meshMs + expiresMs, byHook: report.hook !== undefined },
  ];

  if ((report.attempt ?? 1) !== state.attempt || !isOpen(state.status)) {
    draft.settleRequest(request_id, 'cancelled', 'Its attempt is over.');
  } else if (job.asks.length > MAX_OPEN) {
    draft.settleRequest(request_id, 'denied', `The job has ${MAX_OPEN} open requests already.`);
  } else {
    draft.alert('approval', `${request_id} waits for a decision: ${detail}`);
  }
}

/** The first decision wins. */
export function decideRequest(
  job: Job,
  body: CommandBody<'approve'>,
  status: 'allowed' | 'denied',
  now: Now,
): Decision {
  const { request_id, reason = null } = body;
  const request = job.state.approvals.find((known) => known.request_id === request_id);
  if (!request)
    return conflict(`There is no request ${request_id}. "jobwire approvals" shows the open ones.`);
  const due = job.asks.some(({ id, dueAtMs }) => id === request_id && dueAtMs <= now.meshMs);
  if (request.status !== 'open' || due) {
    return conflict(
      `Request ${request_id} is already ${due ? 'expired' : request.status}. The agent must ask again.`,
    );
  }
  return change(job, now, (draft) => {
    draft.settleRequest(request_id, status, reason);
    draft.note = {
      kind: 'decision',
      note: `${request_id} ${status}${reason ? `: ${reason}` : ''}`,
    };
  });
}

/** Expiry denies. Tells whether any was due. */
export function expireRequests(draft: Draft): boolean {
  const due = draft.job.asks
    .filter(({ dueAtMs }) => dueAtMs <= draft.now.meshMs)
    .map(({ id }) => id);
  if (due.length === 0) return false;
  for (const id of due) draft.settleRequest(id, 'expired', 'Nobody decided it in time.');
  draft.note = { kind: 'verdict', note: `${due.join(', ')} expired` };
  draft.alert('expired', `Nobody decided ${due.join(', ')} in time, which denies it.`);
  return true;
}
