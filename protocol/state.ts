import { z } from 'zod';
import { APPROVAL_STATUSES } from './approvals.ts';
import type { Cause } from './causes.ts';
import { CHORES, checkSchema, landedSchema, workSchema } from './chores.ts';
import { ATTEMPT_CAUSES } from './launches.ts';
import { reportSchema } from './report.ts';
import { STATUSES } from './statuses.ts';
import { usageSchema } from './usage.ts';

export const statusSchema = z.enum(STATUSES);

/** The facts of the sentence beside it. A later release may add kinds. */
const causeSchema = (z.looseObject({ kind: z.string() }) as z.ZodType<Cause>).optional();

/** What a status rests on. It never holds screen text, which may quote the prompt. */
export const evidenceSchema = z.object({
  kind: z.string(),
  at: z.string(),
  detail: z.string().nullable(),
  cause: causeSchema,
});
export type Evidence = z.infer<typeof evidenceSchema>;

export const approvalSchema = z.object({
  request_id: z.string(),
  job_id: z.string(),
  detail: z.string(),
  status: z.enum(APPROVAL_STATUSES),
  reason: z.string().nullable(),
  created_at: z.string(),
  expires_at: z.string(),
  decided_at: z.string().nullable(),
});
export type Approval = z.infer<typeof approvalSchema>;

export const stateSchema = z.object({
  schema_version: z.literal(1),
  job_id: z.string(),
  title: z.string().nullable(),
  group: z.string().nullable(),
  target: z.string().nullable(),
  agent: z.string().nullable(),
  /** A runner carries it out, and no pane. */
  headless: z.boolean(),
  role: z.string().nullable(),
  /** The loop that this job is a leg of. */
  parent: z.string().nullable(),
  /** The latest leg of this loop. */
  leg: z.string().nullable().optional(),
  after: z.array(z.string()),
  workdir: z.string().nullable(),
  status: statusSchema,
  reason: z.string().nullable(),
  final: z.boolean(),
  late: z.boolean(),
  revised_from: statusSchema.nullable(),
  stalled: z.boolean(),
  held: z.boolean(),
  /** It takes reports only with its own credential or from its spool. */
  sealed: z.boolean(),
  attempt: z.int(),
  /** Why this attempt was begun. Null for the first. */
  cause: z.enum(ATTEMPT_CAUSES).nullable().optional(),
  /** The agents that jobwire may start for it, the preferred one first. */
  start: z.array(z.string()).nullable().optional(),
  /** Each is null unless it was asked for. `worktree` is there while that folder is. */
  work: workSchema
    .extend({ worktree: z.string().nullable(), kept: z.string().nullable() })
    .nullable()
    .optional(),
  check: checkSchema.nullable().optional(),
  landed: landedSchema.nullable().optional(),
  /** The bridge that it is for, once it has one. */
  bridge: z.string().nullable().optional(),
  /** The job that has, or wants first, the paths that this one waits for. */
  holder: z.string().nullable().optional(),
  /** It has ended, and what its command had written is kept. */
  has_output: z.boolean().optional(),
  /** Its agent has said that it is done, and the work is being checked or landed. */
  finishing: z.boolean().optional(),
  /** What its bridge is doing with its code, or is about to. */
  chore: z.enum(CHORES).nullable().optional(),
  revision: z.int(),
  detail: z.string().nullable(),
  data: z.unknown(),
  /** The state was too large for a message, so `detail` is cut and `data` may be left out. */
  shortened: z.boolean().optional(),
  evidence: evidenceSchema,
  /** When the usage limit that blocks the job ends. */
  reset_at: z.string().nullable(),
  /** `turn-end`: the end of the agent's turn completes the job, as the exception to J11. */
  complete_on: z.enum(['report', 'turn-end']),
  approvals: z.array(approvalSchema),
  /** The sum of `attempt_usage`, which has a place for each attempt. */
  usage: usageSchema.nullable(),
  attempt_usage: z.array(usageSchema.nullable()),
  created_at: z.string(),
  updated_at: z.string(),
  started_at: z.string().nullable(),
  ended_at: z.string().nullable(),
});
export type JobState = z.infer<typeof stateSchema>;

export const historyEntrySchema = z.object({
  /** Its place in the history of the whole mesh. */
  seq: z.int(),
  job_id: z.string(),
  /** Its place in the history of the job. A state has the revision of the step that made it. */
  revision: z.int(),
  at: z.string(),
  kind: z.enum(['submitted', 'report', 'delivery', 'observation', 'verdict', 'decision']),
  /** What was made of a report. */
  outcome: z
    .enum(['applied', 'late', 'reopened', 'outdated', 'duplicate', 'refused', 'superseded'])
    .optional(),
  note: z.string().optional(),
  cause: causeSchema,
  report: reportSchema.optional(),
  evidence: evidenceSchema.optional(),
  /** The last screenful of the pane. */
  screen: z.string().optional(),
  /** Tells a repeat of this report from a new one (J5). */
  fingerprint: z.string().optional(),
  /** The job after this step. */
  attempt: z.int(),
  status: statusSchema,
  reason: z.string().nullable(),
  final: z.boolean(),
});
export type HistoryEntry = z.infer<typeof historyEntrySchema>;

export const alertSchema = z.object({
  /** An alert may be published twice around a crash, with the same id. */
  id: z.string(),
  kind: z.string(),
  job_id: z.string().nullable(),
  /** Those of its job. */
  title: z.string().nullable().optional(),
  group: z.string().nullable().optional(),
  detail: z.string(),
  cause: causeSchema,
  at: z.string(),
  /** Rises with each alert of the mesh. */
  seq: z.int(),
  /** For a `gap`: how long the registry was away. */
  duration_ms: z.number().optional(),
});
export type Alert = z.infer<typeof alertSchema>;

export const rejectionSchema = z.object({
  code: z.enum([
    'MALFORMED_JSON',
    'BAD_SCHEMA_VERSION',
    'JOB_ID_MISMATCH',
    'BAD_NAME',
    'INVALID_MESSAGE',
    'TOO_LARGE',
    'FORBIDDEN',
    'QUOTA_EXCEEDED',
  ]),
  topic: z.string(),
  detail: z.string(),
});
export type Rejection = z.infer<typeof rejectionSchema>;
