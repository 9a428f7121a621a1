import { randomUUID } from 'node:crypto';
import { encode } from '../../protocol/basics.ts';
import { JobwireError } from '../../protocol/errors.ts';
import type { Link } from '../../protocol/link.ts';
import type { Topics } from '../../protocol/topics.ts';

const PULSE_MS = 250;
const SILENT_MS = 1250;
const MAX_AWAITED = 10_000;

/** A network connection to a broker. */
export type Wire = Omit<Link, 'isHealthy'>;

/**
 * A frozen or cut-off broker keeps its socket open long after reports have stopped coming through.
 * So the registry sends itself a pulse, and trusts the link only while that comes back (J9).
 *
 * A pulse also queues behind whatever the broker kept for us. A connection therefore counts from
 * its first pulse: what we published before that could overwrite news that we have yet to read.
 */
export async function linkWithPulse(wire: Wire, topics: Topics): Promise<Link & { stop(): void }> {
  const own = topics.of('pulse', randomUUID());
  const listeners: (() => void)[] = [];
  const awaited = new Map<string, number>();
  let provenAtMs = -Infinity;
  let caughtUp = false;
  let sending = false;
  const beat = async (): Promise<void> => {
    const atMs = performance.now();
    const payload = encode({ at_ms: atMs });
    if (awaited.size >= MAX_AWAITED) awaited.clear();
    awaited.set(payload, atMs);
    sending = true;
    await wire.publish(own, payload, false).catch(() => awaited.delete(payload));
    sending = false;
  };
  // With a wildcard, or a persistent session would gather a subscription for every process.
  await wire.subscribe(topics.of('pulse'), (topic, payload) => {
    const atMs = topic === own ? awaited.get(payload.toString()) : undefined;
    if (atMs === undefined) return;
    awaited.delete(payload.toString());
    provenAtMs = atMs;
    if (caughtUp) return;
    caughtUp = true;
    for (const listener of listeners) listener();
  });
  wire.onReconnect(() => {
    caughtUp = false;
    awaited.clear();
    void beat();
  });
  const timer = setInterval(() => void (sending || beat()), PULSE_MS);
  return {
    publish: async (topic, payload, retain, qos) => {
      if (caughtUp || topics.parse(topic)?.kind === 'reply')
        return wire.publish(topic, payload, retain, qos);
      throw new JobwireError('MESH_UNREACHABLE', 'The connection has not caught up yet.');
    },
    subscribe: (filter, handle) => wire.subscribe(filter, handle),
    onReconnect: (listener) => void listeners.push(listener),
    isHealthy: () => performance.now() - provenAtMs < SILENT_MS,
    stop: () => clearInterval(timer),
  };
}
