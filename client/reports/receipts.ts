import { createHash } from 'node:crypto';
import { isResultEvent, parseJson } from '../../protocol/basics.ts';
import { JobwireError } from '../../protocol/errors.ts';
import type { Topics } from '../../protocol/topics.ts';

export const RECEIPT_MS = 3000;

export function isResult(payload: string | Buffer): boolean {
  return isResultEvent(parseJson<{ event?: unknown }>(payload)?.event);
}

/**
 * Someone else's broker also acknowledges what it then drops or forgets. So there the registry
 * answers each result on this topic once it is journalled, and only that frees its spool file.
 * Undefined for any other message.
 */
export function receiptTopicOf(
  topics: Topics,
  topic: string,
  payload: string | Buffer,
): string | undefined {
  if (!topics.owns(topic) || topics.parse(topic)?.kind !== 'events' || !isResult(payload))
    return undefined;
  const digest = createHash('sha256').update(topic).update(payload).digest('hex');
  return `${topics.prefix}/receipts/${digest.slice(0, 32)}`;
}

export function noReceipt(url: string): JobwireError {
  const message = `No registry confirmed the result that the broker at ${url} took. Check that one runs, and that this client may report and read receipts.`;
  return new JobwireError('MESH_UNREACHABLE', message);
}
