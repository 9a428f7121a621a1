import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Approval } from '../../protocol/state.ts';
import { isOpen } from '../../protocol/statuses.ts';
import type { AgentInfo } from '../../protocol/team.ts';
import type { JobRow } from '../payloads.ts';
import { Decision } from './actions.tsx';
import { Ago, JobLink } from './words.tsx';

const KINDS = ['approval', 'dialog', 'stalled'] as const;
const PAGE = 12;

export interface Need {
  readonly key: string;
  readonly kind: (typeof KINDS)[number];
  readonly at: string;
  readonly target: string | null;
  readonly text: string;
  readonly job?: JobRow;
  readonly request?: Approval;
}

function needsOfJob(job: JobRow): Need[] {
  const need = { key: job.job_id, at: job.updated_at, target: job.target, text: job.gist, job };
  if (job.approvals.length > 0) {
    return job.approvals.map((request) => {
      const key = `${job.job_id} ${request.request_id}`;
      return { ...need, key, kind: 'approval', at: request.created_at, request };
    });
  }
  if (!isOpen(job.status)) return [];
  const asks = job.reason === 'dialog' || job.reason === 'permission_required';
  if (asks) return [{ ...need, kind: 'dialog' }];
  return job.stalled ? [{ ...need, kind: 'stalled' }] : [];
}

/** The oldest first within a kind, so that a new request does not take the place of one being read. */
export function needsOf(jobs: readonly JobRow[], agents: readonly AgentInfo[]): Need[] {
  const needs = jobs.flatMap(needsOfJob);
  for (const { agent_id, status, evidence, job_id, target, observed_at: at } of agents) {
    if (status !== 'blocked' || evidence === 'usage_limit' || job_id) continue;
    needs.push({ key: `agent ${agent_id}`, kind: 'dialog', at, target, text: '' });
  }
  const rank = (need: Need): number => KINDS.indexOf(need.kind);
  return needs.sort((a, b) => rank(a) - rank(b) || Date.parse(a.at) - Date.parse(b.at));
}

function Card({ need: { kind, at, target, text, job, request } }: { need: Need }): VNode {
  return (
    <li class="card need">
      <div class="line">
        <span class="badge blocked">{kind}</span>
        <strong>{job ? <JobLink job={job} /> : target}</strong>
        <small>
          <Ago at={at} />
        </small>
      </div>
      {request ? <Decision request={request} /> : text && <p>{text}</p>}
      {kind === 'dialog' && <small>Answer it in {target ?? "the agent's terminal"}.</small>}
      {kind === 'stalled' && <small>Look at {target ?? 'its agent'}, or cancel the job.</small>}
    </li>
  );
}

export function Needs({ needs }: { needs: readonly Need[] }): VNode {
  const [shown, setShown] = useState(PAGE);
  return (
    <section aria-label="Needs you">
      <h2>
        Needs you <small>{needs.length || ''}</small>
      </h2>
      {needs.length === 0 && <p class="empty">Nothing is waiting for you.</p>}
      <ul class="needs">
        {needs.slice(0, shown).map((need) => (
          <Card key={need.key} need={need} />
        ))}
      </ul>
      {needs.length > shown && (
        <button type="button" class="more" onClick={() => setShown(shown + 4 * PAGE)}>
          Show more of {needs.length}
        </button>
      )}
    </section>
  );
}
