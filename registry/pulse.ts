import { randomUUID } from 'node:crypto';
import type { Link } from '../protocol/link.ts';
import type { Topics } from '../protocol/topics.ts';

const PULSE_MS = 250;
const SILENT_MS = 1000;

/** A network connection to a broker. */
export type Wire = Omit<Link, 'isHealthy'>;

/**
 * A frozen or cut-off broker keeps its socket open long after reports have stopped coming through.
 * So the registry sends itself a pulse, and trusts the link only while that comes back (J9).
 */
export async function linkWithPulse(wire: Wire, topics: Topics): Promise<Link & { stop(): void }> {
  const topic = topics.of('pulse', randomUUID());
  let heardAtMs = performance.now();
  let sending = false;
  await wire.subscribe(topic, () => {
    heardAtMs = performance.now();
  });
  const timer = setInterval(async () => {
    if (sending) return;
    sending = true;
    await wire.publish(topic, '{"schema_version":1}', false).catch(() => undefined);
    sending = false;
  }, PULSE_MS);
  return {
    publish: (to, payload, retain) => wire.publish(to, payload, retain),
    subscribe: (filter, handle) => wire.subscribe(filter, handle),
    onReconnect: (listener) => wire.onReconnect(listener),
    isHealthy: () => performance.now() - heardAtMs < SILENT_MS,
    stop: () => clearInterval(timer),
  };
}
