import { Aedes, type AedesOptions, type Client } from 'aedes';
import { persistenceOf } from './internals.ts';
import { Peer } from './peer.ts';
import type { Sessions } from './sessions.ts';

type Done = (error?: Error) => void;

/**
 * Aedes connects clients, keeps them alive and acknowledges what they publish. It routes nothing:
 * it has no shared subscriptions, drops a message's properties, and loses one that is overtaken.
 */
export async function createAedes(options: AedesOptions, sessions: Sessions): Promise<Aedes> {
  const aedes = new Aedes({
    ...options,
    // That is only for the placeholder below, since `Front` takes every SUBSCRIBE.
    authorizeSubscribe: (_client, _subscription, done) => done(null, null),
  });
  aedes.publish = (_packet, client: Client | Done, done?: Done): void =>
    (typeof client === 'function' ? client : done)?.();
  await aedes.listen();
  Object.assign(persistenceOf(aedes), {
    // Aedes tells a client that its session is present only if it is given a subscription.
    subscriptionsByClient: async ({ id }: Client) =>
      sessions.get(id)?.peer?.resumed ? [{ topic: 'placeholder', qos: 0 }] : [],
    // `Publishing` has noted each QoS 2 message by the time that Aedes asks.
    incomingGetPacket: async (_client: Client, packet: object) => packet,
    incomingDelPacket: async (client: Client, { messageId }: { messageId: number }) =>
      Peer.of(client).session?.unreleased.delete(messageId),
  });
  return aedes;
}
