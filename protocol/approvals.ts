import { createHash } from 'node:crypto';

// No zod here: `emit` and the hooks load this.

export const APPROVAL_STATUSES = ['open', 'allowed', 'denied', 'expired', 'cancelled'] as const;
export type ApprovalStatus = (typeof APPROVAL_STATUSES)[number];

/** A person has to read all of what they allow. */
export const MAX_QUESTION_LENGTH = 2000;
export const DEFAULT_EXPIRY_MS: number = 30 * 60_000;

export const APPROVAL_EXIT_STATUS: Record<ApprovalStatus, number> = {
  allowed: 0,
  denied: 1,
  expired: 2,
  cancelled: 5,
  open: 7,
};

/** It follows from the key, so that an asker who reaches only the spool knows it too. */
export function requestIdOf(jobId: string, key: string): string {
  return `${jobId}.${createHash('sha256').update(key).digest('hex').slice(0, 10)}`;
}

export function jobOfRequest(requestId: string): string {
  return requestId.replace(/\.[^.]*$/, '');
}
