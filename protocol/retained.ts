import { createHash } from 'node:crypto';

/** The kind of the store's records of retained messages. The registry writes them, the broker reads. */
export const RETAINED = 'retained';

/** What MQTT 5 carries from a message's sender to its readers. */
export interface MessageProperties<Bytes> {
  readonly payloadFormatIndicator?: boolean;
  readonly contentType?: string;
  readonly responseTopic?: string;
  readonly correlationData?: Bytes;
  /** One name in each, because their order counts and a name may come twice. */
  readonly userProperties?: readonly Record<string, string>[];
}

/** A retained message that nobody would publish again after a restart. Its bytes are in base64. */
export interface StoredMessage {
  readonly topic: string;
  readonly payload: string;
  readonly qos: 0 | 1 | 2;
  readonly properties?: MessageProperties<string>;
  readonly expiresAtMs?: number;
  /** Whose quota it counts toward. */
  readonly account?: string;
}

/** A topic is any text, so its record is stored under its digest. */
export function retainedIdOf(topic: string): string {
  return createHash('sha256').update(topic).digest('base64url');
}
