import type { JobState } from '../protocol/state.ts';
import { isVerdict } from '../protocol/statuses.ts';
import { tokensOf } from '../protocol/usage.ts';
import type { JobRow } from './payloads.ts';

const GIST_LENGTH = 200;

export function rowOf(state: JobState): JobRow {
  const { job_id, title, group, target, agent, status, reason, final, late, stalled } = state;
  const { revision, usage, created_at, updated_at } = state;
  const judged =
    isVerdict(status) || ['dialog', 'usage_limit', 'stalled'].includes(state.evidence.kind);
  const gist = (judged ? state.evidence.detail : state.detail) ?? '';
  return {
    ...{ job_id, title, group, target, agent, status, reason, final, late, stalled },
    ...{ revision, usage, created_at, updated_at },
    tokens: tokensOf(usage),
    // A copy, because a slice would keep the whole detail in memory.
    gist: [...gist.slice(0, GIST_LENGTH)].join(''),
    approvals: state.approvals.filter((request) => request.status === 'open'),
  };
}
