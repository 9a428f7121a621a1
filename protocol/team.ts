import { z } from 'zod';
import { livenessSchema } from './bridge.ts';
import { standingNewsSchema } from './launches.ts';
import { nameSchema } from './report.ts';
import type { Scope } from './scopes.ts';

const presenceSchema = z.enum(['active', 'stale', 'evicted']);
export type Presence = z.infer<typeof presenceSchema>;

const textOrNull = z.string().nullable();

/** A row of `agent list`: a pane that a bridge sees, a registered agent, or both. */
export const agentInfoSchema = livenessSchema.extend({
  target: textOrNull,
  pane: textOrNull,
  kind: textOrNull,
  bridge: textOrNull,
  held: z.boolean(),
  name: textOrNull,
  role: textOrNull,
  presence: presenceSchema.nullable(),
  last_seen_at: textOrNull,
  /** Why a standing agent does not come up. It is listed, and never published. */
  problem: standingNewsSchema.shape.problem.optional(),
});
export type AgentInfo = z.infer<typeof agentInfoSchema>;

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
