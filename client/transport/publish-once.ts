import type { IPubackPacket } from 'mqtt-packet';
import type { JobwireError } from '../../protocol/errors.ts';
import { connectFieldsOf } from '../logins.ts';
import { noReceipt, RECEIPT_MS } from '../reports/receipts.ts';
import { InvalidReport, notAllowed, type RefusalWatch } from '../reports/refusals.ts';
import { type Address, unreachable } from '../settings.ts';
import { converse, type Exchange, NOT_AUTHORIZED, refusedLogin } from './conversation.ts';

const FIRST_FAILURE = 0x80;
const INVALID_PAYLOAD = 0x99;

export interface OneMessage {
  readonly address: Address;
  readonly clientId: string;
  readonly username?: string;
  readonly token: string | undefined;
  /** Show no client certificate. */
  readonly anonymous?: boolean;
  readonly topic: string;
  readonly payload: string;
  /** Wait for a message on this topic, and not just for the PUBACK. */
  readonly receipt?: string;
  /** For a report: hears what the mesh says of it, for as long as it needs to. */
  readonly watch?: RefusalWatch;
  readonly signal: AbortSignal | undefined;
}

function failureOf(
  { reasonCode = 0, properties }: IPubackPacket,
  message: OneMessage,
): JobwireError {
  const { address, topic } = message;
  if (reasonCode === NOT_AUTHORIZED) return notAllowed(topic);
  return reasonCode === INVALID_PAYLOAD
    ? new InvalidReport(properties?.reasonString ?? '')
    : unreachable(address, `it turned the report down, code ${reasonCode}`);
}

/** Connects, publishes at QoS 1 and resolves on the PUBACK, without loading a whole MQTT client. */
export async function publishOnce(message: OneMessage): Promise<void> {
  const { address, clientId, username, token, anonymous, signal } = message;
  const { topic, payload, receipt, watch } = message;
  const login = { clientId, ...connectFieldsOf({ username, password: token }) };
  // Only version 5 tells that a publish was denied.
  const opening = { address, anonymous, signal, protocolVersion: 5, ...login } as const;
  const flags = { qos: 1, messageId: 1, dup: false, retain: false } as const;
  const subscriptions = [watch?.stateTopic, watch?.rejectedTopic, receipt].flatMap((filter) =>
    filter ? [{ topic: filter, qos: 0 as const }] : [],
  );
  let isStored = false;
  let isWatched = false;
  const stored = (exchange: Exchange<void>): void => {
    isStored = true;
    void Promise.resolve(isWatched && watch?.decided()).then(() => exchange.finish());
  };
  await converse<void>(opening, (packet, exchange) => {
    if (packet.cmd === 'connack' && packet.reasonCode) {
      exchange.fail(refusedLogin(address, username, !!token));
    } else if (packet.cmd === 'connack' && subscriptions.length > 0) {
      exchange.send({ cmd: 'subscribe', messageId: 2, subscriptions });
    } else if (packet.cmd === 'connack' || packet.cmd === 'suback') {
      isWatched = packet.cmd === 'suback' && Number(packet.granted[0]) < FIRST_FAILURE;
      exchange.send({ cmd: 'publish', topic, payload, ...flags });
    } else if (packet.cmd === 'puback' && (packet.reasonCode ?? 0) >= FIRST_FAILURE) {
      exchange.fail(failureOf(packet, message));
    } else if (packet.cmd === 'puback' && receipt) {
      setTimeout(() => isStored || exchange.fail(noReceipt(address.url)), RECEIPT_MS).unref();
    } else if (packet.cmd === 'puback' || (packet.cmd === 'publish' && packet.topic === receipt)) {
      stored(exchange);
    } else if (packet.cmd === 'publish') {
      watch?.hear(packet.topic, packet.payload as Buffer, packet.retain);
    }
  }).catch((error: unknown) => {
    if (!isStored) throw error;
  });
}
