import { Readable } from 'node:stream';
import type { Aedes, Client } from 'aedes';
import { brokerInternalsOf, type SubscriptionIndex } from './internals.ts';
import { Peer } from './peer.ts';
import type { Sessions } from './sessions.ts';

type Numbered = { readonly cmd: string; readonly messageId?: number };

/**
 * Aedes' own persistence has no bounds, and searches its lists from end to end. This keeps its
 * index of subscriptions, which it gives, and puts our sessions in the place of the rest.
 */
export function replacePersistence(aedes: Aedes, sessions: Sessions): SubscriptionIndex {
  const internals = brokerInternalsOf(aedes);
  const index = internals.persistence;
  const nothing = async (): Promise<void> => undefined;
  const empty = (): Readable => Readable.from([]);
  const unreleased = (client: Client): Set<number | undefined> | undefined =>
    Peer.of(client).session?.unreleased;

  internals.persistence = Object.assign(Object.create(index), {
    // Aedes would store the refused subscriptions of a packet along with the others.
    addSubscriptions: nothing,
    removeSubscriptions: (client: Client, filters: string[]) => {
      sessions.unsubscribe(Peer.of(client).session, filters);
      return index.removeSubscriptions(client, filters);
    },
    // `Delivery` sends the retained messages. Piping is all that Aedes does with this.
    createRetainedStreamCombi: () => ({ pipe: nothing }),
    // Stored wills are for clusters. After the host has slept, Aedes would fire those of connected clients.
    putWill: nothing,
    outgoingStream: empty,
    outgoingUpdate: async (client: Client, { cmd, messageId = 0 }: Numbered) => {
      if (cmd === 'pubrel') Peer.of(client).session?.outbox?.markReceived(messageId);
    },
    outgoingClearMessageId: async (client: Client, { cmd, messageId = 0 }: Numbered) => {
      if (cmd !== 'publish') sessions.acknowledge(Peer.of(client).session, messageId);
    },
    incomingStorePacket: async (client: Client, { messageId }: Numbered) => {
      unreleased(client)?.add(messageId);
    },
    incomingGetPacket: async (client: Client, packet: Numbered) => {
      if (unreleased(client)?.has(packet.messageId)) return packet;
      throw new Error('no such packet');
    },
    incomingDelPacket: async (client: Client, { messageId }: Numbered) => {
      unreleased(client)?.delete(messageId);
    },
  });
  return index;
}
