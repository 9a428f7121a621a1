import type { Client } from 'aedes';
import mqttPacket, { type Packet } from 'mqtt-packet';
import type { Connection } from './connection.ts';
import type { Sent } from './message.ts';
import type { Mqtt5Adapter } from './mqtt5/adapter.ts';
import type { Outgoing } from './outbox.ts';
import type { Session } from './sessions.ts';

/** Why the broker refuses or ends a connection. */
export type DisconnectCause =
  | 'not_authorized'
  | 'bad_client_id'
  | 'bad_login_method'
  | 'bad_topic'
  | 'bad_alias'
  | 'protocol_error'
  | 'too_many_unreleased'
  | 'unavailable'
  | 'over_quota'
  | 'taken_over'
  | 'shutting_down'
  | 'oversized'
  | 'not_reading';

export interface Will extends Sent {
  readonly delaySeconds: number;
}

const MAX_IN_FLIGHT = 65_535;

/** One connection, and what the broker has learnt of it. */
export class Peer {
  /** Set from login on. */
  session: Session | undefined;
  /** Any earlier session is to be discarded. */
  fresh = true;
  resumed = false;
  /** How long the session outlives the connection. */
  expirySeconds = 0;
  will: Will | undefined;
  /** How many messages the client takes before it has acknowledged one. */
  window: number = MAX_IN_FLIGHT;
  /** Set if all that the client came for is the proof of the operator token. */
  proof: string | undefined;
  mqtt5: Mqtt5Adapter | undefined;
  cause: DisconnectCause | undefined;

  constructor(
    readonly client: Client,
    readonly connection: Connection,
    readonly loopback: boolean,
    /** Lifts the limits on connections that have not logged in. */
    readonly markLoggedIn: () => void,
  ) {
    PEERS.set(client, this);
  }

  static of(client: Client): Peer {
    return PEERS.get(client) as Peer;
  }

  send(packet: Packet): void {
    if (this.mqtt5) this.mqtt5.send(packet);
    else this.connection.send(mqttPacket.generate(packet));
  }

  /** False if it is too large for the client. */
  deliver(outgoing: Outgoing, dup: boolean): boolean {
    const { message, qos, retain, messageId } = outgoing;
    const { topic, payload } = message;
    const packet = { cmd: 'publish', topic, payload, qos, retain, dup, messageId } as const;
    this.connection.traffic.messagesSent++;
    if (this.mqtt5) return this.mqtt5.deliver(packet, outgoing);
    this.send(packet);
    return true;
  }

  drop(cause: DisconnectCause): void {
    this.cause ??= cause;
    this.client.close();
  }
}

const PEERS = new WeakMap<Client, Peer>();
