// What we use of Aedes and its parser beyond their type declarations. test/dependencies checks each of these.
import type { Aedes, Client } from 'aedes';
import type { Packet, Parser } from 'mqtt-packet';

export type ParserInternals = Parser & {
  settings: object;
  /** The packet that is being read, and how far that has come. */
  readonly _list: { slice(from: number, to: number): Buffer };
  readonly _pos: number;
  _parseString(): string | null;
  _parseStringPair(): { name: string | null; value: string | null };
  _parseProperties(): { userProperties?: unknown } | false;
  listeners(event: 'packet'): ((packet: Packet) => void)[];
};

interface ClientInternals {
  readonly _parser: ParserInternals;
  readonly _keepaliveTimer: NodeJS.Timeout | null;
  pause(): void;
}

export function internalsOf(client: Client): ClientInternals {
  return client as unknown as ClientInternals;
}

export function persistenceOf(aedes: Aedes): object {
  return (aedes as unknown as { persistence: object }).persistence;
}
