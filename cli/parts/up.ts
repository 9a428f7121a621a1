import { randomBytes } from 'node:crypto';
import { DEFAULT_URL } from '../../protocol/basics.ts';
import { JobwireError } from '../../protocol/errors.ts';
import { Shortcut } from '../../registry/engine/shortcut.ts';
import type { NotifyFlags } from '../flags/notify.ts';
import type { BridgeFlags } from '../flags/parts.ts';
import type { RegistryFlags } from '../flags/registry.ts';
import { print, tell } from '../terminal/printing.ts';
import { BridgeChild } from './bridge-child.ts';
import { createBroker, endpointsOf, listen } from './broker.ts';
import { type DashboardFlags, ownLogin, startDashboard } from './dashboard.ts';
import { Lifetime } from './lifetime.ts';
import { destinationsOf, startNotifiers } from './notifiers.ts';
import { startRegistry } from './registry.ts';
import { removeRecord } from './running-mesh.ts';
import { startStore, warnOf } from './store.ts';

const FLUSH_MS = 1000;

export interface UpFlags extends DashboardFlags, RegistryFlags, BridgeFlags, NotifyFlags {
  readonly bridge: boolean;
}

async function startBridge(flags: UpFlags, url: string, life: Lifetime): Promise<void> {
  const given = {
    broker: url,
    name: flags.name,
    prefix: flags.prefix,
    'log-level': flags.logLevel,
    'max-agents': flags.maxAgents,
    'start-in': flags.startIn,
    'tmux-socket': flags.tmuxSocket,
    'herdr-socket': flags.herdrSocket,
    'herdr-session': flags.herdrSession,
  };
  const args = Object.entries(given).flatMap(([flag, values]) =>
    [values ?? []].flat().map((value) => `--${flag}=${value}`),
  );
  const env = { ...process.env, JOBWIRE_REDIS: undefined, JOBWIRE_TOKEN: undefined };
  const child = new BridgeChild([...args, '--allow-start'], env, life.log);
  life.onClose(() => child.stop());
  if (await child.start()) return;
  const message = 'The bridge did not start, for the reason above. Fix that, or use --no-bridge.';
  throw new JobwireError('INTERNAL', message);
}

export function runUp(flags: UpFlags): Promise<void> {
  return Lifetime.run(flags, 'mesh', async (life) => {
    const endpoints = endpointsOf(flags);
    const destinations = await destinationsOf(flags);
    const secret = randomBytes(32).toString('base64url');
    // The last thing to go, so that `down` returns only when the store is free.
    life.onClose(() => removeRecord(secret));
    const store = await startStore(flags, life);
    const shortcut = new Shortcut(store);
    const broker = await createBroker(
      flags,
      {
        append: (entries) => shortcut.append(entries),
        get: (kind, ids) => store.get(kind, ids),
        read: (after, count) => store.read(after, count),
        live: (kind) => store.live(kind),
      },
      life,
    );
    // First, so that the first subscriber finds every retained message.
    await startRegistry(flags, store, broker.link(), life, { shortcut });
    const { url, others } = await listen(broker, endpoints);
    const dashboard = await startDashboard(flags, { url, secret }, life);
    warnOf(store, life);
    await startNotifiers(destinations, flags.notifyDelay, ownLogin(flags, url), life);
    if (flags.bridge) await startBridge(flags, url, life);
    print(`jobwire ready at ${url}, on ${store.description}${others}; dashboard at ${dashboard}`);
    if (url !== (process.env.JOBWIRE_URL || DEFAULT_URL)) tell(`Clients need JOBWIRE_URL=${url}`);
  }).finally(() => {
    // A log that nobody reads would keep the process alive.
    setTimeout(() => process.exit(), FLUSH_MS).unref();
  });
}
