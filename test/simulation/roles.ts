// The wiring of cli/parts/, without flags, signals and printing.

import type { Logger } from 'pino';
import { Bridge } from '../../agents-bridge/bridge.ts';
import type { Duty, DutyParts } from '../../agents-bridge/duty.ts';
import { Launcher } from '../../agents-bridge/launch/launcher.ts';
import { SoleDuties } from '../../agents-bridge/sole-duties.ts';
import { receiptTopicOf } from '../../client/reports/receipts.ts';
import { Connection } from '../../client/transport/connection.ts';
import { DEFAULT_LIMITS } from '../../protocol/limits.ts';
import { REGISTRY_CLIENT_ID } from '../../protocol/topics.ts';
import { REAL_TIME } from '../../registry/engine/mesh-clock.ts';
import { linkWithPulse } from '../../registry/engine/pulse.ts';
import { Registry, type RegistryParts } from '../../registry/engine/registry.ts';
import { RetainedAudit } from '../../registry/engine/retained-audit.ts';
import { Shortcut } from '../../registry/engine/shortcut.ts';
import { Subscriber } from '../../registry/engine/subscriber.ts';
import { Chores } from '../../worktrees/chores.ts';
import { IDLE_MS } from './agents.ts';
import { port } from './edges/sockets.ts';
import { Broker, TOPICS } from './fakes/broker.ts';
import type { FaultyStore } from './fakes/store.ts';
import { multiplexerOf, READERS, type Terminal } from './fakes/terminal.ts';
import type { Host, Process } from './scheduler.ts';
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
    heartbeat_timeout_ms: 2000,
  },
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
  const keepMs = world.features.has('keep') ? 2000 : null;
  const policy = { ...POLICY, keepMs, retentionMs: keepMs ?? 3_600_000 };
  return Registry.start({ ...parts, topics: TOPICS, policy, time: REAL_TIME, log });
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
    port.broker = new Broker(world.features.has('other broker') ? undefined : stores.open());
    return new Promise(() => undefined);
  };
  return { kind: 'broker', name: 'broker', host: world.meshHost, main };
}

export function registryRole(stores: FaultyStore): Role {
  const main = async (): Promise<void> => {
    const store = stores.open();
    const mayConnect = (): Promise<boolean> => store.holdLease().catch(() => false);
    const unsent: [string, string][] = [];
    const tell = (topic: string, payload: string): void => {
      if (wire.isReady) wire.publish(topic, payload).catch(() => undefined);
      else unsent.push([topic, payload]);
    };
    const session = new Subscriber({
      ...{ store, topics: TOPICS, tell },
      receiptTopicOf: (topic, payload) => receiptTopicOf(TOPICS, topic, payload),
    });
    const wire = new Connection({
      clientId: REGISTRY_CLIENT_ID,
      mayConnect,
      noResend: true,
      session,
    });
    wire.onReconnect(() => {
      for (const message of unsent.splice(0)) tell(...message);
    });
    const link = await linkWithPulse(wire, TOPICS);
    const audit = new RetainedAudit(TOPICS);
    const hear = audit.hear.bind(audit);
    for (const filter of audit.filters) await wire.subscribe(filter, hear, { qos: 0, nl: true });
    await (await startRegistry({ store, link, audit, standby: true })).finished;
  };
  return { kind: 'registry', name: 'registry', host: world.meshHost, main };
}

export function bridgeRole(name: string, host: Host, terminals: Terminal[]): Role {
  const multiplexers = [multiplexerOf(terminals, world.random.chance(0.3))];
  const parts = { multiplexers, readers: () => READERS };
  const shared = { self: [], runnerArgv: [], watchdogArgv: [], forbidden: undefined };
  const maxAgents = world.random.pick([2, 64]);
  let holder: Process | undefined;
  const lock = (): Process | undefined => {
    if (holder && holder.state !== 'dead') return undefined;
    holder = world.process;
    return holder;
  };
  const make = (lent: DutyParts): Duty[] => [
    new Launcher({ ...parts, ...shared, folder: `/home/launches/${name}`, maxAgents }, lent),
    new Chores({ ...shared, ...lent, folder: `/home/worktrees/${name}` }),
  ];
  const duties = (lent: DutyParts) => new SoleDuties({ lock, make: () => make(lent), log });
  const main = async (): Promise<void> => {
    const bridge = await Bridge.start({
      ...parts,
      name,
      mesh: {},
      argv: ['jobwire'],
      starts: true,
      duties,
      log,
    });
    await bridge.finished.catch((error) => {
      if (error.code !== 'CONFLICT') throw error;
      world.trace?.('is replaced');
      world.count('bridge replaced');
    });
  };
  return { kind: 'bridge', name: `${name}-bridge`, host, main };
}
