// What we use of Aedes beyond its type declarations. test/dependencies checks each of these.
import type { Aedes, AedesPublishPacket, Client, PublishPacket, Subscription } from 'aedes';
import type { Packet, Parser, QoS } from 'mqtt-packet';

export interface StoredSubscription extends Subscription {
  readonly clientId: string;
}

/** The index of the subscriptions of persistent sessions. */
export interface SubscriptionIndex {
  addSubscriptions(client: { id: string }, subscriptions: Subscription[]): Promise<void>;
  removeSubscriptions(client: { id: string }, filters: string[]): Promise<void>;
  cleanSubscriptions(client: { id: string }): Promise<void>;
  subscriptionsByTopic(topic: string): Promise<StoredSubscription[]>;
}

export type Done = (error?: Error) => void;

interface BrokerInternals {
  persistence: SubscriptionIndex;
  counter: number;
  mq: {
    emit(packet: AedesPublishPacket, done?: Done): void;
    removeListener(filter: string, listener: unknown, done?: Done): void;
    _matcher: { remove(filter: string, listener: unknown): void };
  };
  publish(packet: PublishPacket, client: Client | Done, done?: Done): void;
}

interface ClientInternals {
  readonly connackSent: boolean;
  readonly subscriptions: Record<string, { readonly qos: QoS }>;
  readonly _parser: Parser & {
    settings: object;
    listeners(event: 'packet'): ((packet: Packet) => void)[];
  };
  pause(): void;
  deliverQoS(packet: object, done: () => void): void;
}

export function internalsOf(client: Client): ClientInternals {
  return client as unknown as ClientInternals;
}

export function brokerInternalsOf(aedes: Aedes): BrokerInternals {
  return aedes as unknown as BrokerInternals;
}
