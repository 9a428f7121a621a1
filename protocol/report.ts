import { z } from 'zod';
import { EVENTS, HOOKS, NAME_PATTERN, NAME_RULE } from './basics.ts';
import { usageSchema } from './usage.ts';

export const nameSchema = z.string().regex(NAME_PATTERN, `must be ${NAME_RULE}`);

/** What the mesh keeps of a token. */
export const issuedSchema = z.object({
  id: z.string().regex(/^[0-9a-f]{12}$/),
  digest: z.string().regex(/^[0-9a-f]{64}$/),
});

/** Other languages write an absent field as null, so every optional field takes both. */
export const reportSchema = z.object({
  event: z.enum(EVENTS),
  job_id: z.string().nullish(),
  id: z.union([z.string().min(1).max(128), z.number()]).nullish(),
  seq: z.number().nullish(),
  attempt: z.int().positive().nullish(),
  timestamp: z.union([z.string().max(128), z.number()]).nullish(),
  detail: z.string().nullish(),
  data: z.unknown().optional(),
  /** The answer, when it is too long for `detail`. It is kept outside the state record. */
  result: z.string().nullish(),
  /** On a result, the job's `reason`. Like the next two, it is dropped if it has another form. */
  reason: z
    .string()
    .regex(/^[a-z_]{1,32}$/)
    .optional()
    .catch(undefined),
  usage: usageSchema.optional().catch(undefined),
  /** Sent by the agent's hook and not by its model. */
  hook: z.enum(HOOKS).optional().catch(undefined),
  /** With `permission_required`: opens a request that a person decides. The same key is the same request. */
  ask: z
    .object({
      key: z.string().min(1).max(200),
      expires_ms: z.number().positive().max(1e12).optional(),
    })
    .optional(),
  /** Set by a collector: how long the report lay in a spool. */
  spool_age_ms: z.number().nonnegative().nullish(),
});

export type Report = z.infer<typeof reportSchema>;
