import type { IPublishPacket, QoS } from 'mqtt-packet';
import { z } from 'zod';
import type { MessageProperties } from '../protocol/retained.ts';
import { isValidTopic } from './filters.ts';

/** What was published, apart from the packets that carry it. */
export interface Message {
  readonly topic: string;
  readonly payload: Buffer;
  readonly qos: QoS;
  readonly retain: boolean;
  readonly properties?: MessageProperties<Buffer>;
  readonly expiresAtMs?: number;
  /** The sender's client id. */
  readonly from?: string;
}

/** A PUBLISH, or the will of a CONNECT. */
export type Sent = Pick<IPublishPacket, 'topic' | 'payload' | 'properties' | 'length'> &
  Partial<Pick<IPublishPacket, 'qos' | 'retain'>>;

// The parser gives a list for a property that is sent twice, and null or -1 for one that is cut short.
const propertiesSchema = z.strictObject({
  payloadFormatIndicator: z.boolean().optional(),
  contentType: z.string().optional(),
  responseTopic: z.string().refine(isValidTopic).optional(),
  correlationData: z.instanceof(Buffer).optional(),
  userProperties: z.array(z.record(z.string(), z.string())).optional(),
  messageExpiryInterval: z.int().min(0).optional(),
  topicAlias: z.int().optional(),
  willDelayInterval: z.int().min(0).optional(),
});

export function hasValidProperties({ properties }: Sent): boolean {
  return !properties || propertiesSchema.safeParse(properties).success;
}

export function messageOf(sent: Sent, from: string): Message {
  const { topic, qos = 0, retain = false } = sent;
  const payload = sent.payload as Buffer;
  if (!sent.properties) return { topic, payload, qos, retain, from };
  const {
    messageExpiryInterval: seconds,
    topicAlias: _alias,
    willDelayInterval: _delay,
    ...properties
  } = sent.properties as z.infer<typeof propertiesSchema>;
  const expiresAtMs = seconds === undefined ? undefined : Date.now() + seconds * 1000;
  return { topic, payload, qos, retain, from, properties, expiresAtMs };
}

export function hasExpired({ expiresAtMs }: Message): boolean {
  return expiresAtMs !== undefined && expiresAtMs < Date.now();
}

/** What it counts for in a quota. */
export function sizeOf({ topic, payload, properties }: Message): number {
  if (!properties) return topic.length + payload.length;
  const { correlationData, ...texts } = properties;
  const more = (correlationData?.length ?? 0) + JSON.stringify(texts).length;
  return topic.length + payload.length + more;
}

function copyOf(bytes: Buffer): Buffer {
  return Buffer.alloc(bytes.length, bytes);
}

/** For a message that is kept: a slice would keep alive all that it was cut from. */
export function withOwnBytes(message: Message): Message {
  const { payload, properties } = message;
  const correlationData = properties?.correlationData && copyOf(properties.correlationData);
  return {
    ...message,
    payload: copyOf(payload),
    properties: properties && { ...properties, correlationData },
  };
}
