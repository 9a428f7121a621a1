import type { BridgeStatus, Liveness } from '../protocol/bridge.ts';
import type { Ledger } from './ledger.ts';
import { chooseBridge, hasFallenSilent, isStaleWill } from './rules/bridges.ts';
import type { Job, Now } from './rules/job.ts';
import { setBridge } from './rules/observations.ts';

/** A live bridge refreshes every agent that it sees several times in this span. */
const UNSEEN_AGENT_MS = 120_000;

function isFor(ledger: Ledger, job: Job, bridge: string): boolean {
  if (job.bridge !== null) return job.bridge === bridge;
  if (job.loop || job.state.role !== null) return false;
  if (job.state.final || (job.state.target === null && job.state.workdir === null)) return false;
  const chosen = chooseBridge(ledger.bridges.all(), job.state.target, job.host);
  return 'name' in chosen && chosen.name === bridge;
}

function markAgentsUnknown(ledger: Ledger, bridge: string, now: Now): void {
  for (const agent of ledger.agents.all()) {
    if (agent.liveness.bridge !== bridge) continue;
    const liveness: Liveness = {
      ...agent.liveness,
      status: 'unknown',
      ready: false,
      evidence: 'bridge_offline',
      observed_at: new Date(now.wallMs).toISOString(),
    };
    ledger.agents.put({ ...agent, liveness });
    ledger.announce(ledger.topics.of('liveness', liveness.agent_id), liveness, true);
  }
}

export function applyBridgeStatus(
  ledger: Ledger,
  name: string,
  status: BridgeStatus,
  now: Now,
): void {
  const known = ledger.bridges.get(name);
  if (known && isStaleWill(known, status)) {
    // The broker has retained that will over the truth.
    ledger.announce(ledger.topics.of('bridgeStatus', name), known.status, true);
    return;
  }
  ledger.bridges.put({ name, status, heardAtMs: now.meshMs });
  const { online, connection_id } = status;
  if (known?.status.online === online && known.status.connection_id === connection_id) return;
  if (!online) markAgentsUnknown(ledger, name, now);
  for (const { state } of ledger.jobs.live()) {
    const job = ledger.jobs.get(state.job_id);
    if (!job || (job.state.final && !job.seat?.holds) || !isFor(ledger, job, name)) continue;
    ledger.take(setBridge(job, name, online, now), now);
  }
}

export function applyLiveness(
  ledger: Ledger,
  agentId: string,
  liveness: Liveness | null,
  now: Now,
): void {
  const marked = ledger.agents.get(agentId)?.liveness.evidence === 'bridge_offline';
  if (liveness) ledger.agents.put({ liveness, heardAtMs: now.meshMs });
  else ledger.agents.delete(agentId);
  // Our `unknown` may have reached the broker after this message did.
  if (marked) ledger.announce(ledger.topics.of('liveness', agentId), liveness, true);
}

/** Finds bridges that left no will, and forgets agents and bridges that are long gone. */
export function sweepBridges(ledger: Ledger, now: Now): void {
  const { topics, policy } = ledger;
  const longGoneMs = Math.max(policy.retentionMs, UNSEEN_AGENT_MS);
  for (const bridge of ledger.bridges.all()) {
    const topic = topics.of('bridgeStatus', bridge.name);
    if (hasFallenSilent(bridge, now.meshMs)) {
      const status = { ...bridge.status, online: false };
      applyBridgeStatus(ledger, bridge.name, status, now);
      ledger.announce(topic, status, true);
    } else if (now.meshMs - bridge.heardAtMs > longGoneMs) {
      ledger.bridges.delete(bridge.name);
      ledger.announce(topic, null, true);
    }
  }
  for (const { liveness, heardAtMs } of ledger.agents.all()) {
    const offline = ledger.bridges.get(liveness.bridge)?.status.online === false;
    if (offline || now.meshMs - heardAtMs <= UNSEEN_AGENT_MS) continue;
    ledger.agents.delete(liveness.agent_id);
    ledger.announce(topics.of('liveness', liveness.agent_id), null, true);
  }
}
