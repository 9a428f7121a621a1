import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { AgentInfo } from '../../protocol/team.ts';
import type { Overview } from '../payloads.ts';
import { JobLink, Name, Said } from './words.tsx';

/** In the order in which they are shown. */
const TONES = { blocked: 'blocked', gone: 'error', unknown: '', working: 'running', idle: '' };
const STATES: Partial<Record<string, string>> = {
  dialog: 'a dialog is open',
  usage_limit: 'at a usage limit',
  draft: 'has half-typed text',
  viewer: 'a menu is open',
  shell: 'a bare shell',
  bridge_offline: 'its bridge is offline',
};
/** More would push the jobs off the first screen. */
const FEW = 10;

function nameOf(agent: AgentInfo): string {
  return agent.name ?? agent.target ?? agent.agent_id;
}

export function Agents({ agents }: Pick<Overview, 'agents'>): VNode {
  const [all, setAll] = useState(false);
  const byName = agents.toSorted((a, b) =>
    nameOf(a).localeCompare(nameOf(b), 'en', { numeric: true }),
  );
  const groups = Object.keys(TONES).map((status) =>
    byName.filter((agent) => agent.status === status),
  );
  const counts = groups.flatMap((group) => (group[0] ? `${group.length} ${group[0].status}` : []));
  return (
    <section aria-label="Agents">
      <h2>
        Agents <small>{counts.join(' · ')}</small>
      </h2>
      {agents.length === 0 && <p class="empty">No agent is seen in tmux or herdr.</p>}
      <ul class="agents">
        {groups
          .flat()
          .slice(0, all ? undefined : FEW)
          .map((agent) => {
            const { job_id, kind, role, held, presence } = agent;
            const facts = [kind, role, held && 'held', presence !== 'active' && presence];
            return (
              <li key={agent.agent_id} class="card">
                <div class="line">
                  <strong title={agent.target ?? ''}>
                    <Name text={nameOf(agent)} />
                  </strong>
                  <span class={`badge ${TONES[agent.status]}`}>{agent.status}</span>
                </div>
                <small>{[...facts, STATES[agent.evidence]].filter(Boolean).join(' · ')}</small>
                {job_id && <JobLink job={{ job_id, title: agent.job_title }} />}
                {agent.question && <Said text={agent.question} />}
              </li>
            );
          })}
      </ul>
      {agents.length > FEW && (
        <button type="button" class="more" onClick={() => setAll(!all)}>
          {all ? 'Show fewer' : `Show all ${agents.length}`}
        </button>
      )}
    </section>
  );
}
