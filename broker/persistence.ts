import { Readable } from 'node:stream';
import type { Aedes, Client, Subscription } from 'aedes';
import type { StoredSubscription } from './internals.ts';
import { Peer } from './peer.ts';
import type { Sessions } from './sessions.ts';

type Numbered = { readonly cmd: string; readonly messageId?: number };

/** The index of the subscriptions of persistent sessions. */
export interface SubscriptionIndex {
  addSubscriptions(client: { id: string }, subscriptions: Subscription[]): Promise<void>;
  removeSubscriptions(client: { id: string }, filters: string[]): Promise<void>;
  cleanSubscriptions(client: { id: string }): Promise<void>;
  subscriptionsByTopic(topic: string): Promise<StoredSubscription[]>;
}

/**
 * Aedes' own persistence has no bounds, and searches its lists from end to end. This keeps its
 * index of subscriptions, which it gives, and puts our sessions in the place of the rest.
 */
export function replacePersistence(aedes: Aedes, sessions: Sessions): SubscriptionIndex {
  const holder = aedes as unknown as { persistence: SubscriptionIndex };
  const index = holder.persistence;
  const nothing = async (): Promise<void> => undefined;
  const empty = (): Readable => Readable.from([]);
  const unreleased = (client: Client): Set<number | undefined> | undefined =>
    Peer.of(client).session?.unreleased;

  holder.persistence = Object.assign(Object.create(index), {
    // Aedes would store the refused subscriptions of a packet along with the others.
    addSubscriptions: nothing,
    removeSubscriptions: (client: Client, filters: string[]) => {
      sessions.unsubscribe(Peer.of(client).session, filters);
      return index.removeSubscriptions(client, filters);
    },
    // `Delivery` sends the retained messages. Piping is all that Aedes does with this.
    createRetainedStreamCombi: () => ({ pipe: nothing }),
    // Stored wills are for clusters. After the host has slept, Aedes would fire those of the living.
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
