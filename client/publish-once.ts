import { JobwireError } from '../protocol/errors.ts';
import { converse, NOT_AUTHORIZED, refusedLogin } from './conversation.ts';
import { connectFieldsOf } from './logins.ts';
import { noReceipt, RECEIPT_MS } from './receipts.ts';
import { type Address, unreachable } from './settings.ts';

const FIRST_FAILURE = 0x80;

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
  /** Only version 5 tells that a publish was denied. */
  readonly protocolVersion?: 4 | 5;
  readonly signal: AbortSignal | undefined;
}

/** Connects, publishes at QoS 1 and resolves on the PUBACK, without loading a whole MQTT client. */
export function publishOnce(message: OneMessage): Promise<void> {
  const { address, clientId, username, token, anonymous, signal } = message;
  const { topic, payload, receipt, protocolVersion } = message;
  const login = { clientId, protocolVersion, ...connectFieldsOf({ username, password: token }) };
  const flags = { qos: 1, messageId: 1, dup: false, retain: false } as const;
  return converse<void>({ address, anonymous, signal, ...login }, (packet, turn) => {
    if (packet.cmd === 'connack' && (packet.returnCode || packet.reasonCode)) {
      turn.fail(refusedLogin(address, username, !!token));
    } else if (packet.cmd === 'connack' && receipt) {
      turn.send({ cmd: 'subscribe', messageId: 2, subscriptions: [{ topic: receipt, qos: 0 }] });
    } else if (packet.cmd === 'connack' || packet.cmd === 'suback') {
      turn.send({ cmd: 'publish', topic, payload, ...flags });
    } else if (packet.cmd === 'puback' && packet.reasonCode === NOT_AUTHORIZED) {
      const why = `This login may not publish on ${topic}. Use the job's token, or an operator's.`;
      turn.fail(new JobwireError('FORBIDDEN', why));
    } else if (packet.cmd === 'puback' && (packet.reasonCode ?? 0) >= FIRST_FAILURE) {
      turn.fail(unreachable(address, `it turned the report down, code ${packet.reasonCode}`));
    } else if (packet.cmd === 'puback' && receipt) {
      setTimeout(() => turn.fail(noReceipt(address.url)), RECEIPT_MS).unref();
    } else if (packet.cmd === 'puback' || (packet.cmd === 'publish' && packet.topic === receipt)) {
      turn.finish();
    }
  });
}
