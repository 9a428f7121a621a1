import type { Client, Subscription } from 'aedes';
import type { Packet, Parser, QoS } from 'mqtt-packet';

export interface StoredSubscription extends Subscription {
  readonly clientId: string;
}

/** The parts of an Aedes client that its type declarations leave out. They pin Aedes to 1.2. */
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
