// The wiring of cli/roles/, without flags, signals and printing.
import type { Logger } from 'pino';
import { Bridge } from '../../agents-bridge/bridge.ts';
import { Connection } from '../../client/transport/connection.ts';
import { DEFAULT_LIMITS } from '../../protocol/limits.ts';
import { REGISTRY_CLIENT_ID } from '../../protocol/topics.ts';
import { REAL_TIME } from '../../registry/engine/mesh-clock.ts';
import { linkWithPulse } from '../../registry/engine/pulse.ts';
import { Registry, type RegistryParts } from '../../registry/engine/registry.ts';
import { RetainedAudit } from '../../registry/engine/retained-audit.ts';
import { Shortcut } from '../../registry/engine/shortcut.ts';
import { IDLE_MS } from './agents.ts';
import { port } from './edges/sockets.ts';
import { Broker, TOPICS } from './fakes/broker.ts';
import type { FaultyStore } from './fakes/store.ts';
import { multiplexerOf, READERS, type Terminal } from './fakes/terminal.ts';
import type { Role } from './supervisor.ts';
import { world } from './world.ts';

const POLICY = {
  defaults: {
    ...DEFAULT_LIMITS,
    idle_timeout_ms: IDLE_MS,
    stall_timeout_ms: 2500,
    timeout_ms: 8000,
    ready_timeout_ms: 3500,
    delivery_grace_ms: 1200,
    reconcile_window_ms: 1200,
  },
  retentionMs: 3_600_000,
  keepMs: null,
  quota: 100,
  staleMs: 700,
  evictMs: 2000,
};

/** Errors that production code logs and survives are bugs all the same. */
function note(fields, message = fields): void {
  world.trace?.(`logs: ${message}`);
  if (message === 'took over as the writer') world.count('standby took over');
  if (fields.err && world.process.state !== 'dead') world.violate('no-exception', fields.err.stack);
}
const log = { debug: note, info: note, warn: note, error: note } as Logger;

function startRegistry(
  parts: Pick<RegistryParts, 'store' | 'link' | 'standby' | 'audit' | 'shortcut'>,
) {
  return Registry.start({ ...parts, topics: TOPICS, policy: POLICY, time: REAL_TIME, log });
}

/** `jobwire up`: broker and registry in one process. */
export function meshRole(stores: FaultyStore): Role {
  const main = async (): Promise<void> => {
    const store = stores.open();
    const shortcut = new Shortcut(store);
    const broker = new Broker(shortcut);
    const registry = await startRegistry({
      store,
      shortcut,
      link: broker.link(() => port.broker === broker),
    });
    if (world.process.state !== 'dead') port.broker = broker;
    await registry.finished;
  };
  return { kind: 'mesh', name: 'mesh', host: world.meshHost, main };
}

export function brokerRole(stores: FaultyStore): Role {
  const main = (): Promise<void> => {
    port.broker = new Broker(stores.open());
    return new Promise(() => undefined);
  };
  return { kind: 'broker', name: 'broker', host: world.meshHost, main };
}

export function registryRole(stores: FaultyStore): Role {
  const main = async (): Promise<void> => {
    const store = stores.open();
    const mayConnect = (): Promise<boolean> => store.holdLease().catch(() => false);
    const wire = new Connection({ clientId: REGISTRY_CLIENT_ID, mayConnect, noResend: true });
    const link = await linkWithPulse(wire, TOPICS);
    const audit = new RetainedAudit(TOPICS);
    const hear = audit.hear.bind(audit);
    for (const filter of audit.filters) await wire.subscribe(filter, hear, { qos: 0, nl: true });
    await (await startRegistry({ store, link, audit, standby: true })).finished;
  };
  return { kind: 'registry', name: 'registry', host: world.meshHost, main };
}

export function bridgeRole(terminals: readonly Terminal[]): Role {
  const multiplexers = [multiplexerOf(terminals, world.random.chance(0.3))];
  const parts = { name: 'local', mesh: {}, multiplexers, readers: () => READERS };
  const main = async (): Promise<void> => {
    const bridge = await Bridge.start({ ...parts, argv: ['jobwire'], log });
    await bridge.finished.catch((error) => {
      if (error.code !== 'CONFLICT') throw error;
      world.trace?.('is replaced');
      world.count('bridge replaced');
    });
  };
  return { kind: 'bridge', name: 'bridge', host: world.workHost, main };
}
