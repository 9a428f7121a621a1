import type { BridgeStatus, Liveness } from '../../protocol/bridge.ts';
import { dependsOnBridge } from '../../protocol/statuses.ts';
import { hasFallenSilent, isStaleWill } from '../rules/bridges.ts';
import { assignmentOf, type Job, timestampOf } from '../rules/job.ts';
import { setBridge } from '../rules/observations.ts';
import { isOpen } from '../rules/phases.ts';
import { stateOf } from '../rules/state.ts';
import type { Context } from './context.ts';
import { forEachJob } from './guard.ts';
import type { Agent } from './records.ts';
import { announceStanding } from './standing.ts';
import { firstBridgeFor } from './submit.ts';
import { take } from './take.ts';

/** A live bridge refreshes every agent that it sees several times in this span. */
const UNSEEN_AGENT_MS = 120_000;
const MAX_NAMED_JOBS = 100;

function isFor(context: Context, job: Job, bridge: string): boolean {
  if (job.phase === 'final' && !assignmentOf(job)?.owned) return false;
  return (job.bridge?.name ?? firstBridgeFor(context, job)) === bridge;
}

function agentsOf(context: Context, bridge: string): Agent[] {
  return context.agents.all().filter(({ liveness }) => liveness.bridge === bridge);
}

function show(context: Context, agent: Agent): void {
  context.agents.put(agent);
  context.batch.retain('liveness', agent.liveness.agent_id, agent.liveness);
}

function asUnknown({ now }: Context, liveness: Liveness, evidence: string): Liveness {
  return { ...liveness, status: 'unknown', ready: false, evidence, observed_at: timestampOf(now) };
}

/** A registry that starts cannot tell a reboot from its own restart, so it trusts no agent until its bridge speaks. */
export function doubtAgents(context: Context): void {
  for (const agent of context.agents
    .all()
    .filter(({ liveness }) => liveness.status !== 'unknown' && liveness.status !== 'gone'))
    show(context, {
      ...agent,
      liveness: asUnknown(context, agent.liveness, 'unconfirmed'),
      doubted: agent.liveness,
    });
}

function alertOffline({ batch, now }: Context, bridge: string, own: readonly Job[]): void {
  const ids = own.filter((job) => isOpen(job) && dependsOnBridge(stateOf(job))).map(({ id }) => id);
  if (ids.length > 0)
    batch.alert(
      'bridge_offline',
      { kind: 'bridge_offline', bridge, count: ids.length, job_ids: ids.slice(0, MAX_NAMED_JOBS) },
      now,
    );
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
  const isSame = known?.status.online === online && known.status.connection_id === connection_id;
  // A bridge tells of all its agents again on each connection, and of every change within one.
  for (const { liveness, heardAtMs, doubted } of agentsOf(context, name)) {
    if (isSame && doubted) show(context, { liveness: doubted, heardAtMs });
    else if (!online || (known && known.status.run !== status.run))
      show(context, {
        liveness: asUnknown(context, liveness, online ? 'unconfirmed' : 'bridge_offline'),
        heardAtMs,
      });
  }
  if (isSame) return;
  if (online && status.starts) announceStanding(context, name);
  const own = context.jobs.live().filter((job) => isFor(context, job, name));
  if (known?.status.online && !online) alertOffline(context, name, own);
  forEachJob(context, 'bridge', own, context.now, (job) =>
    take(context, setBridge(job, name, online, context.now)),
  );
}

export function applyLiveness(context: Context, agentId: string, liveness: Liveness | null): void {
  const marked = ['bridge_offline', 'unconfirmed'].includes(
    context.agents.get(agentId)?.liveness.evidence ?? '',
  );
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
      if (bridge.status.starts) context.batch.retain('standing', bridge.name, null);
    }
  }
  for (const { liveness, heardAtMs } of context.agents.all()) {
    const offline = context.bridges.get(liveness.bridge)?.status.online === false;
    if (offline || context.now.meshMs - heardAtMs <= UNSEEN_AGENT_MS) continue;
    context.agents.delete(liveness.agent_id);
    context.batch.retain('liveness', liveness.agent_id, null);
  }
}
