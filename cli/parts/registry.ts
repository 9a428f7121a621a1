import { newId } from '../../client/ids.ts';
import { receiptTopicOf } from '../../client/reports/receipts.ts';
import { type MeshOptions, topicsOf } from '../../client/settings.ts';
import { Connection } from '../../client/transport/connection.ts';
import { encode } from '../../protocol/basics.ts';
import { DEFAULT_LIMITS, toLimits } from '../../protocol/limits.ts';
import type { Link } from '../../protocol/link.ts';
import { REGISTRY_CLIENT_ID } from '../../protocol/topics.ts';
import { REAL_TIME } from '../../registry/engine/mesh-clock.ts';
import { linkWithPulse } from '../../registry/engine/pulse.ts';
import { Registry, type RegistryParts } from '../../registry/engine/registry.ts';
import { RetainedAudit } from '../../registry/engine/retained-audit.ts';
import { Subscriber } from '../../registry/engine/subscriber.ts';
import type { Store } from '../../store/store.ts';
import type { RegistryFlags } from '../flags/registry.ts';
import { print } from '../terminal/printing.ts';
import { Lifetime } from './lifetime.ts';
import { startStore, warnOf } from './store.ts';

const MAX_UNSENT = 1000;

export async function startRegistry(
  flags: RegistryFlags,
  store: Store,
  link: Link,
  life: Lifetime,
  deployment: Pick<RegistryParts, 'standby' | 'audit' | 'shortcut'>,
): Promise<Registry> {
  const policy = {
    defaults: { ...DEFAULT_LIMITS, ...toLimits(flags) },
    retentionMs: flags.retention,
    keepMs: flags.keep ?? null,
    quota: flags.quota,
    staleMs: flags.staleAfter,
    evictMs: flags.evictAfter ?? 2 * flags.staleAfter,
  };
  const topics = topicsOf(flags);
  const parts = { store, link, topics, policy, time: REAL_TIME, log: life.log };
  const registry = await Registry.start({ ...parts, ...deployment });
  life.supervise(registry);
  return registry;
}

/** Under an id of its own, so that a standby learns of a wrong address or login before it is needed. */
async function tryBroker(mesh: MeshOptions): Promise<void> {
  const trial = await Connection.open({ ...mesh, clientId: `${REGISTRY_CLIENT_ID}-${newId()}` });
  await trial.publish(trial.topics.of('pulse', newId()), encode({})).finally(() => trial.close());
}

/**
 * All registries of a store share one client id, and only the lease's holder connects. So a new
 * writer inherits the session, and the broker itself closes the old writer's connection.
 */
async function connectAsWriter(
  mesh: MeshOptions,
  store: Store,
  life: Lifetime,
): Promise<Connection> {
  const topics = topicsOf(mesh);
  const connection: Connection = new Connection({
    ...mesh,
    clientId: `${REGISTRY_CLIENT_ID}-${await store.identity()}`,
    mayConnect: () => store.holdLease().catch(() => false),
    noResend: true,
    will: () => ({ topic: topics.of('registryStatus'), payload: encode({ online: false }) }),
    session: new Subscriber({
      store,
      topics,
      receiptTopicOf: (topic, payload) => receiptTopicOf(topics, topic, payload),
      tell: (topic, payload) => tellWhenReady(topic, payload),
    }),
  });
  // The session's backlog arrives before the connection is ready.
  const unsent: [string, string][] = [];
  const tellWhenReady = (topic: string, payload: string): void => {
    if (connection.isReady) connection.publish(topic, payload).catch(() => undefined);
    else if (unsent.length < MAX_UNSENT) unsent.push([topic, payload]);
  };
  let lastFailure = '';
  connection.onReconnect(() => {
    lastFailure = '';
    for (const message of unsent.splice(0)) tellWhenReady(...message);
  });
  connection.onFailure(({ message }) => {
    if (message !== lastFailure && !connection.closed.aborted)
      life.log.warn({ cause: message }, 'no broker; verdicts wait for it');
    lastFailure = message;
  });
  life.onClose(() => connection.close());
  return connection;
}

export function runRegistry(flags: RegistryFlags & { broker?: string }): Promise<void> {
  return Lifetime.run(flags, 'registry', async (life) => {
    const mesh = { url: flags.broker, prefix: flags.prefix };
    const store = await startStore(flags, life);
    await tryBroker(mesh);
    const connection = await connectAsWriter(mesh, store, life);
    const link = await linkWithPulse(connection, connection.topics);
    life.onClose(() => link.stop());
    const linked = new Promise<void>((resolve) => link.onReconnect(resolve));
    const audit = new RetainedAudit(connection.topics);
    for (const filter of audit.filters) {
      // At QoS 0 these take no room from reports in the session's queue.
      await connection.subscribe(filter, (topic, payload) => audit.hear(topic, payload), {
        qos: 0,
        nl: true,
      });
    }
    const standby = flags.redis !== undefined;
    const { isStandby } = await startRegistry(flags, store, link, life, { standby, audit });
    if (!isStandby && !(await life.reaches(linked))) return;
    warnOf(store, life);
    const as = isStandby ? ' as a standby' : '';
    print(`jobwire registry ready${as} at ${connection.address.url}, on ${store.description}`);
  });
}
