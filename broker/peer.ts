import type { Client } from 'aedes';
import type { Connection } from './connection.ts';
import type { Mqtt5Adapter } from './mqtt5/adapter.ts';
import type { Session } from './sessions.ts';

/** Why the broker refuses or ends a connection. */
export type DisconnectCause =
  | 'not_authorized'
  | 'bad_client_id'
  | 'unavailable'
  | 'over_quota'
  | 'taken_over'
  | 'shutting_down'
  | 'oversized'
  | 'not_reading';

export interface SessionOptions {
  /** Discard any earlier session. */
  readonly fresh: boolean;
  /** How long the session outlives the connection. */
  expirySeconds: number;
}

/** One connection, and what the broker has learnt of it. */
export class Peer {
  /** Set from login on, and taken away with a revoked credential. */
  session: Session | undefined;
  resumed = false;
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

  drop(cause: DisconnectCause): void {
    this.cause ??= cause;
    this.client.close();
  }
}

const PEERS = new WeakMap<Client, Peer>();
