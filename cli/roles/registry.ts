import { Connection } from '../../client/connection.ts';
import { newId } from '../../client/ids.ts';
import { topicsOf } from '../../client/settings.ts';
import { DEFAULT_LIMITS, toLimits } from '../../protocol/limits.ts';
import type { Link } from '../../protocol/link.ts';
import { REGISTRY_CLIENT_ID } from '../../protocol/topics.ts';
import { REAL_TIME } from '../../registry/mesh-clock.ts';
import { linkWithPulse } from '../../registry/pulse.ts';
import { Registry } from '../../registry/registry.ts';
import type { Store } from '../../store/store.ts';
import { limitOptionsOf } from '../limit-flags.ts';
import { print } from '../printing.ts';
import { Lifetime } from './lifetime.ts';
import type { RegistryFlags } from './registry-flags.ts';
import { startStore, warnOf } from './store.ts';

export async function startRegistry(
  flags: RegistryFlags,
  store: Store,
  link: Link,
  life: Lifetime,
): Promise<void> {
  const policy = {
    defaults: { ...DEFAULT_LIMITS, ...toLimits(limitOptionsOf(flags)) },
    retentionMs: flags.retention,
    keepMs: flags.keep ?? null,
    quota: flags.quota,
  };
  const topics = topicsOf(flags);
  life.supervise(
    await Registry.start({ store, link, topics, policy, time: REAL_TIME, log: life.log }),
  );
}

export function runRegistry(flags: RegistryFlags & { broker?: string }): Promise<void> {
  return Lifetime.run(flags, 'registry', async (life) => {
    const store = await startStore(flags, life);
    // Its own id, so that a second registry cannot knock the first off the broker.
    const clientId = `${REGISTRY_CLIENT_ID}-${newId()}`;
    const connection = await Connection.open({ url: flags.broker, prefix: flags.prefix, clientId });
    life.onClose(() => connection.close());
    const link = await linkWithPulse(connection, connection.topics);
    life.onClose(() => link.stop());
    await startRegistry(flags, store, link, life);
    warnOf(store, life);
    print(`jobwire registry ready at ${connection.address.url}, on ${store.description}`);
  });
}
