import { setTimeout as sleep } from 'node:timers/promises';
import { errnoOf, JobwireError } from '../../protocol/errors.ts';
import { newId } from '../ids.ts';
import { HUNG_UP } from '../settings.ts';
import type { Dialled } from './dial.ts';
import { publishOnce } from './publish-once.ts';

/** For a message that has to cross a cluster, beyond the round trip that follows it. */
const ARRIVAL_MS = 300;

/** Whether the broker itself ended the try, by a CONNACK, by hanging up or by asking for a certificate. */
function isRebuff(error: unknown): boolean {
  if (!(error instanceof JobwireError)) return false;
  const wasCut =
    error.cause === HUNG_UP || /ECONNRESET|EPIPE|ALERT/.test(errnoOf(error.cause) ?? '');
  return error.code === 'FORBIDDEN' || wasCut;
}

/**
 * Refuses a broker on which anyone could have this bridge type. The probe is the empty message
 * that withdraws an order, for a job that does not exist, and is not retained.
 */
export async function refuseOpenBroker(dialled: Dialled, bridge: string): Promise<void> {
  const { client, address, topics } = dialled;
  const topic = topics.of('order', bridge, `probe-${newId()}`);
  let arrived = false;
  const hear = (heard: string): void => {
    arrived ||= heard === topic;
  };
  client.on('message', hear);
  await client.subscribeAsync(topic, { qos: 0 });
  const stranger = { clientId: `probe${newId()}`, token: undefined, anonymous: true };
  await publishOnce({ ...stranger, address, topic, payload: '', signal: undefined }).catch(
    (error: unknown) => {
      if (!isRebuff(error)) throw error;
    },
  );
  await sleep(ARRIVAL_MS);
  await client.unsubscribeAsync(topic);
  client.off('message', hear);
  if (!arrived) return;
  const message = `The broker at ${address.url} lets anonymous clients publish on ${topics.of('order', bridge)}, so anyone could type into this host's panes. Give it an access list (docs/guides/other-brokers.md), and this bridge a JOBWIRE_USERNAME.`;
  throw new JobwireError('FORBIDDEN', message);
}
