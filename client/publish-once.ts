import type { Packet } from 'mqtt-packet';
import { JobwireError } from '../protocol/errors.ts';
import { converse, refusedLogin } from './conversation.ts';
import { connectFieldsOf } from './logins.ts';
import { noReceipt, RECEIPT_MS } from './receipts.ts';
import type { Address } from './settings.ts';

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
  /** Where our broker says that a publish which it has acknowledged was forbidden. */
  readonly refusals?: string;
  readonly signal: AbortSignal | undefined;
}

function forbids(packet: Packet, topic: string): boolean {
  const text = packet.cmd === 'publish' ? packet.payload.toString() : '';
  return text.includes('"code":"FORBIDDEN"') && text.includes(`"topic":${JSON.stringify(topic)}`);
}

/** Connects, publishes at QoS 1 and resolves on the PUBACK, without loading a whole MQTT client. */
export function publishOnce(message: OneMessage): Promise<void> {
  const { address, clientId, username, token, anonymous, signal } = message;
  const { topic, payload, receipt, refusals } = message;
  const login = connectFieldsOf({ username, password: token });
  const heeded = receipt ?? refusals;
  const flags = { qos: 1, messageId: 1, dup: false, retain: false } as const;
  return converse<void>({ address, clientId, anonymous, signal, ...login }, (packet, turn) => {
    if (packet.cmd === 'connack' && packet.returnCode !== 0) {
      turn.fail(refusedLogin(address, username, !!token));
    } else if (packet.cmd === 'connack' && heeded) {
      turn.send({ cmd: 'subscribe', messageId: 2, subscriptions: [{ topic: heeded, qos: 0 }] });
    } else if (packet.cmd === 'connack' || packet.cmd === 'suback') {
      turn.send({ cmd: 'publish', topic, payload, ...flags });
    } else if (packet.cmd === 'puback' && receipt) {
      setTimeout(() => turn.fail(noReceipt(address.url)), RECEIPT_MS).unref();
    } else if (packet.cmd === 'puback' && refusals) {
      // The rejection follows the PUBACK, and comes before the answer to this.
      turn.send({ cmd: 'pingreq' });
    } else if (forbids(packet, topic)) {
      const why = `This token may not publish on ${topic}. Use the job's own, or an operator's.`;
      turn.fail(new JobwireError('FORBIDDEN', why));
    } else if (packet.cmd !== 'publish' || packet.topic === receipt) {
      turn.finish();
    }
  });
}
