import { z } from 'zod';
import type { Liveness } from './bridge.ts';
import { nameSchema } from './report.ts';
import type { Scope } from './scopes.ts';

export type Presence = 'active' | 'stale' | 'evicted';

/** A row of `agent list`: a pane that a bridge sees, a registered agent, or both. */
export interface AgentInfo extends Omit<Liveness, 'target' | 'pane' | 'kind' | 'bridge'> {
  readonly target: string | null;
  readonly pane: string | null;
  readonly kind: string | null;
  readonly bridge: string | null;
  readonly held: boolean;
  readonly name: string | null;
  readonly role: string | null;
  readonly presence: Presence | null;
  readonly last_seen_at: string | null;
}

export interface Reservation {
  readonly reservation_id: string;
  readonly scope: Scope;
  /** An agent's name, or null if a job holds it. */
  readonly owner: string | null;
  readonly job_id: string | null;
  readonly created_at: string;
  /** Null for a job's, which lasts until the job is final. */
  readonly expires_at: string | null;
}

export const SIGNAL_TYPES = ['handoff', 'blocked', 'incursion', 'resume', 'info'] as const;

export const signalSchema = z.object({
  schema_version: z.literal(1),
  signal_id: nameSchema,
  type: z.enum(SIGNAL_TYPES),
  from: nameSchema,
  to: nameSchema,
  job_id: nameSchema.nullable(),
  detail: z.string().max(8192),
  data: z.unknown(),
  created_at: z.string(),
  acked_at: z.string().nullable(),
});
export type Signal = z.infer<typeof signalSchema>;
