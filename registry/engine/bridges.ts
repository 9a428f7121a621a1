import type { BridgeStatus, Liveness } from '../../protocol/bridge.ts';
import { hasFallenSilent, isStaleWill } from '../rules/bridges.ts';
import { assignmentOf, type Job, timestampOf } from '../rules/job.ts';
import { setBridge } from '../rules/observations.ts';
import type { Context } from './context.ts';
import { forEachJob } from './guard.ts';
import { firstBridgeFor } from './submit.ts';
import { take } from './take.ts';

/** A live bridge refreshes every agent that it sees several times in this span. */
const UNSEEN_AGENT_MS = 120_000;

function isFor(context: Context, job: Job, bridge: string): boolean {
  if (job.phase === 'final' && !assignmentOf(job)?.owned) return false;
  return (job.bridge?.name ?? firstBridgeFor(context, job)) === bridge;
}

function markAgentsUnknown(context: Context, bridge: string): void {
  for (const agent of context.agents.all()) {
    if (agent.liveness.bridge !== bridge) continue;
    const liveness: Liveness = {
      ...agent.liveness,
      status: 'unknown',
      ready: false,
      evidence: 'bridge_offline',
      observed_at: timestampOf(context.now),
    };
    context.agents.put({ ...agent, liveness });
    context.batch.retain('liveness', liveness.agent_id, liveness);
  }
}

export function applyBridgeStatus(context: Context, name: string, status: BridgeStatus): void {
  const known = context.bridges.get(name);
  if (known && isStaleWill(known, status)) {
    // The broker has retained that will over the truth.
    context.batch.retain('bridgeStatus', name, known.status);
    return;
  }
  context.bridges.put({ name, status, heardAtMs: context.now.meshMs });
  const { online, connection_id } = status;
  if (known?.status.online === online && known.status.connection_id === connection_id) return;
  if (!online) markAgentsUnknown(context, name);
  const own = context.jobs.live().filter((job) => isFor(context, job, name));
  forEachJob(context, 'bridge', own, context.now, (job) =>
    take(context, setBridge(job, name, online, context.now)),
  );
}

export function applyLiveness(context: Context, agentId: string, liveness: Liveness | null): void {
  const marked = context.agents.get(agentId)?.liveness.evidence === 'bridge_offline';
  if (liveness) context.agents.put({ liveness, heardAtMs: context.now.meshMs });
  else context.agents.delete(agentId);
  // Our `unknown` may have reached the broker after this message did.
  if (marked) context.batch.retain('liveness', agentId, liveness);
}

/** Finds bridges that left no will, and forgets agents and bridges that are long gone. */
export function sweepBridges(context: Context): void {
  const { policy } = context.settings;
  const longGoneMs = Math.max(policy.retentionMs, UNSEEN_AGENT_MS);
  for (const bridge of context.bridges.all()) {
    if (hasFallenSilent(bridge, context.now.meshMs)) {
      const status = { ...bridge.status, online: false };
      applyBridgeStatus(context, bridge.name, status);
      context.batch.retain('bridgeStatus', bridge.name, status);
    } else if (context.now.meshMs - bridge.heardAtMs > longGoneMs) {
      context.bridges.delete(bridge.name);
      context.batch.retain('bridgeStatus', bridge.name, null);
    }
  }
  for (const { liveness, heardAtMs } of context.agents.all()) {
    const offline = context.bridges.get(liveness.bridge)?.status.online === false;
    if (offline || context.now.meshMs - heardAtMs <= UNSEEN_AGENT_MS) continue;
    context.agents.delete(liveness.agent_id);
    context.batch.retain('liveness', liveness.agent_id, null);
  }
}
