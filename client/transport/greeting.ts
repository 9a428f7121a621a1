import { PROOF_USER, proofOf } from '../../protocol/credentials.ts';
import { newId } from '../ids.ts';
import type { Address } from '../settings.ts';
import { converse } from './conversation.ts';

export interface Greeting {
  /** It is a jobwire broker, which journals before it acknowledges. */
  readonly ours: boolean;
  /** Whether it has shown that it already has this operator token. */
  has(token: string): boolean;
}

/**
 * Finds out whose broker this is, and shows it nothing. Only an answer counts: a broker that is
 * slow, full or gone is unreachable, and is never taken for someone else's.
 */
export function greet(address: Address, signal: AbortSignal | undefined): Promise<Greeting> {
  const clientId = `proof${newId()}${newId()}`;
  return converse({ address, signal, clientId, username: PROOF_USER }, (packet, exchange) => {
    if (packet.cmd === 'connack' && packet.returnCode === 0) {
      exchange.send({ cmd: 'pingreq' });
    } else if (packet.cmd !== 'publish') {
      exchange.finish({ ours: false, has: () => false });
    } else if (packet.topic === PROOF_USER) {
      const proof = packet.payload.toString();
      exchange.finish({ ours: true, has: (token) => proof === proofOf(token, clientId) });
    }
  });
}
