import type { VNode } from 'preact';
import type { AgentInfo } from '../../protocol/team.ts';
import type { JobRow } from '../views.ts';
import { JobLink, spoken } from './words.tsx';

const TONES = { working: 'running', idle: '', blocked: 'blocked', gone: 'error', unknown: '' };

interface Props {
  readonly agents: readonly AgentInfo[];
  readonly jobs: readonly JobRow[];
}

export function Agents({ agents, jobs }: Props): VNode {
  return (
    <section aria-label="Agents">
      <h2>
        Agents <small>{agents.length || ''}</small>
      </h2>
      {agents.length === 0 && <p class="empty">No agent is seen in tmux or herdr.</p>}
      <ul class="agents">
        {agents.map((agent) => {
          const { job_id, kind, role, held, presence } = agent;
          const facts = [kind, role, held && 'held', presence !== 'active' && presence];
          return (
            <li key={agent.agent_id} class="card">
              <div class="line">
                <strong title={agent.target ?? ''}>{agent.name ?? agent.target}</strong>
                <span class={`badge ${TONES[agent.status]}`}>{agent.status}</span>
              </div>
              <small>{[...facts, spoken(agent.evidence)].filter(Boolean).join(' · ')}</small>
              {job_id && <JobLink job={jobs.find((job) => job.job_id === job_id) ?? { job_id }} />}
            </li>
          );
        })}
      </ul>
    </section>
  );
}
