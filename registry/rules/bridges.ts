import { type BridgeStatus, HEARTBEAT_MS, type Liveness } from '../../protocol/bridge.ts';
import { wordsOf } from '../../protocol/causes.ts';
import type { Refusal } from '../../protocol/errors.ts';
import { splitTarget } from '../../protocol/targets.ts';

export interface Bridge {
  readonly name: string;
  readonly status: BridgeStatus;
  readonly heardAtMs: number;
}

/** A bridge that dies together with the broker leaves no will. */
export function hasFallenSilent(bridge: Bridge, meshMs: number): boolean {
  return bridge.status.online && meshMs - bridge.heardAtMs > 3 * HEARTBEAT_MS;
}

/** The will of an earlier connection says nothing about the present one. */
export function isStaleWill(bridge: Bridge | undefined, status: BridgeStatus): boolean {
  return !status.online && !!bridge && bridge.status.connection_id !== status.connection_id;
}

/** A tmux session's name stands for its panes too. */
function isTargetOf(target: string, pane: Liveness): boolean {
  return pane.target === target || pane.target.startsWith(`${target}:`);
}

/**
 * The bridge that a job is for: the one its target names, else the one on the submitter's host,
 * else for a pane the only one there is. Null while there is none. Of several it is
 * the only one that has the pane, and never a guess.
 */
export function chooseBridge(
  bridges: readonly Bridge[],
  panes: readonly { liveness: Liveness }[],
  target: string | null,
  host: string | null,
): { name: string | null } | { refusal: Refusal } {
  const named = target === null ? null : splitTarget(target).bridge;
  if (named !== null) return { name: named };
  const local = bridges.filter((bridge) => bridge.status.host === host);
  const pool = local.length > 0 || target === null ? local : bridges;
  const online = pool.filter((bridge) => bridge.status.online);
  if (online.length <= 1 || target === null) return { name: online[0]?.name ?? null };
  const having = online.filter(({ name }) =>
    panes.some(
      ({ liveness }) =>
        liveness.bridge === name && liveness.status !== 'gone' && isTargetOf(target, liveness),
    ),
  );
  if (having.length === 1) return { name: having[0]?.name ?? null };
  const choices = online.map((bridge) => `${bridge.name}/${target}`).join(', ');
  const message = `Several bridges could have ${target}. Name one: ${choices}.`;
  return { refusal: { code: 'CONFLICT', message } };
}

/** S7: the bridge that starts agents for a submitter: the one named, else one on the same host. */
export function chooseStarter(
  bridges: readonly Bridge[],
  named: string | undefined,
  host: string | null,
): { name: string | null } | { refusal: Refusal } {
  const online = bridges.filter(({ status }) => status.online);
  const meant = online.filter(({ name, status }) =>
    named ? name === named : status.host === host,
  );
  const [chosen = meant[0]] = meant.filter(({ status }) => status.starts);
  if (chosen?.status.starts) return { name: chosen.name };
  if (chosen) {
    const message = wordsOf({ kind: 'may_not_start', bridge: chosen.name });
    return { refusal: { code: 'FORBIDDEN', message } };
  }
  const isExpected = bridges.some(({ name, status }) =>
    named ? name === named : status.host === host,
  );
  if (isExpected || online.length === 0) return { name: named ?? null };
  const missing = named ? `No bridge is called ${named}` : 'No bridge runs on this host';
  const message = `${missing}. Give --bridge with one of: ${online.map(({ name }) => name).join(', ')}.`;
  return { refusal: { code: 'UNKNOWN_TARGET', message } };
}
