import type { Approval } from '../../protocol/state.ts';
import type { AgentInfo } from '../../protocol/team.ts';
import type { Store } from '../../store/store.ts';
import type { StoredMember } from '../engine/members.ts';
import { type Agent, type Hold, KINDS } from '../engine/records.ts';
import type { Bridge } from '../rules/bridges.ts';

export async function listAgents(store: Store): Promise<AgentInfo[]> {
  const [holds, bridges, panes, members] = await Promise.all([
    store.live<Hold>(KINDS.hold),
    store.live<Bridge>(KINDS.bridge),
    store.live<Agent>(KINDS.agent),
    store.live<StoredMember>(KINDS.member),
  ]);
  const named = members.flatMap(({ shown, standing }) =>
    shown ? { ...shown, problem: standing?.problem } : [],
  );
  const nameless = { name: null, role: null, presence: null, last_seen_at: null };
  const others = panes.flatMap(({ liveness }) => {
    const listed = liveness.status === 'gone' || named.some(({ pane }) => pane === liveness.pane);
    return listed
      ? []
      : { ...liveness, ...nameless, held: holds.some(({ pane }) => pane === liveness.pane) };
  });
  return [...named, ...others].map((agent) => ({
    ...agent,
    target: bridges.length > 1 && agent.bridge ? `${agent.bridge}/${agent.target}` : agent.target,
    ready: agent.ready && agent.job_id === null && !agent.held,
  }));
}

export function oldestFirst<Row extends Pick<Approval, 'created_at'>>(
  rows: Row[],
  idOf: (row: Row) => string,
): Row[] {
  return rows.sort(
    (a, b) =>
      a.created_at.localeCompare(b.created_at) ||
      idOf(a).localeCompare(idOf(b), 'en', { numeric: true }),
  );
}
