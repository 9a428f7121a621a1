import { z } from 'zod';
import { CHORES, choreNewsSchema } from './chores.ts';
import { exitSchema, standingNewsSchema } from './launches.ts';
import { issuedSchema, nameSchema } from './report.ts';
import { beatSchema } from './runs.ts';
import { approvalSchema, statusSchema } from './state.ts';

export const HEARTBEAT_MS = 5000;

/** When a usage limit can be taken to be over. A job gets only one "continue", clocks disagree by a little, and banners drop the seconds. */
export function safelyAfter(resetAtMs: number): number {
  return resetAtMs + (resetAtMs % 60_000 === 0 ? 60_000 : 2000);
}

export const bridgeStatusSchema = z.object({
  online: z.boolean(),
  /** New for each connection, so that the will of an older one can be told apart. */
  connection_id: nameSchema,
  /** New for each start of the process. A claim holds for one start (D1). */
  run: nameSchema,
  started_at: z.string(),
  host: z.string(),
  /** It may start agents and run commands (S7). */
  starts: z.boolean().optional(),
});
export type BridgeStatus = z.infer<typeof bridgeStatusSchema>;

/** Why a pane can or cannot be typed into (D3). */
export const conditionSchema = z.enum([
  'ready',
  'busy',
  'dialog',
  'viewer',
  'usage_limit',
  'draft',
  'unknown',
  'obstructed',
  'shell',
  'gone',
]);
export type Condition = z.infer<typeof conditionSchema>;

export const livenessSchema = z.object({
  agent_id: nameSchema,
  target: z.string(),
  pane: z.string(),
  kind: z.string(),
  folder: z.string().nullable().default(null),
  status: z.enum(['working', 'idle', 'blocked', 'gone', 'unknown']),
  ready: z.boolean(),
  evidence: z.string(),
  job_id: z.string().nullable(),
  bridge: nameSchema,
  /** The name of the standing agent that this is. */
  standing: nameSchema.optional(),
  observed_at: z.string(),
  expires_at: z.string(),
});
export type Liveness = z.infer<typeof livenessSchema>;

/** Leave to type one thing, once, given to one start of one bridge (D1). */
export const typingSchema = z.object({
  id: z.int(),
  kind: z.enum(['prompt', 'fresh', 'continue', 'nudge', 'interrupt']),
  run: nameSchema,
});
export type Typing = z.infer<typeof typingSchema>;

/** What the registry wants of a bridge for one job. It is retained, so it never holds the prompt. */
export const orderSchema = z.object({
  job_id: nameSchema,
  /** Rises when the order changes. Observations name the revision that they answer. */
  revision: z.int(),
  /** The job's place in the order of submission. */
  rank: z.int(),
  attempt: z.int(),
  status: statusSchema,
  final: z.boolean(),
  /** `collect`: the spool only. `watch`: the job holds its pane. */
  task: z.enum(['collect', 'locate', 'watch']),
  target: z.string().nullable(),
  agent: z.string().nullable(),
  pane: z.string().nullable(),
  workdir: z.string().nullable(),
  /** Where earlier attempts ran. Their spools are still collected. */
  earlier_workdirs: z.array(z.string()).optional(),
  /** The job has no credential for this attempt yet. */
  needs_credential: z.boolean(),
  /** For an asker that reaches only the spool. */
  approvals: z.array(approvalSchema),
  fresh: z.boolean(),
  held: z.boolean(),
  typing: typingSchema.nullable(),
  /** A prompt that was typed and is not confirmed yet (D5). */
  unconfirmed: typingSchema.nullable(),
  /** From when a usage-limit banner no longer stands in the way of typing. */
  limit_ends_ms: z.number().nullable(),
  /** A verdict waits for a fresh observation (J6). */
  probe: z.boolean(),
  /** The least time between two observations that only tell of life. */
  pace_ms: z.number(),
  /** The agent that is to run for the job, or to be stopped. It is `up` once the bridge has said so. */
  launch: z.object({ number: z.int(), wanted: z.boolean(), up: z.boolean() }).optional(),
  /** `granted`: the commit that the job's branch may be moved to (M5). */
  chore: z
    .object({ number: z.int(), kind: z.enum(CHORES), granted: z.string().nullable() })
    .optional(),
});
export type Order = z.infer<typeof orderSchema>;

/** The rank tells a job from a deleted one with its id. An older bridge leaves it out. */
export const orderedJobSchema = z.object({ job_id: nameSchema, rank: z.int().optional() });
export type OrderedJob = z.infer<typeof orderedJobSchema>;

const about = { ...orderedJobSchema.shape, attempt: z.int(), revision: z.int() };
const ofLaunch = { ...about, launch: z.int() };

export const observationSchema = z.discriminatedUnion('kind', [
  z.object({
    ...about,
    kind: z.literal('located'),
    pane: z.string(),
    workdir: z.string().nullable(),
  }),
  z.object({ ...about, kind: z.literal('not_found'), why: z.string() }),
  issuedSchema.extend({ ...about, kind: z.literal('credential') }),
  /** The spool of a job without a pane was collected. */
  z.object({ ...about, kind: z.literal('collected') }),
  z.object({
    ...about,
    kind: z.literal('look'),
    agent: z.string().nullable(),
    condition: conditionSchema,
    why: z.string(),
    /** D3 allows typing now. */
    typeable: z.boolean(),
    /** The agent is positively seen at its prompt, which a still screen alone does not show. */
    at_prompt: z.boolean(),
    /** The sign of life since the last look, if any (J6). */
    life: z.enum(['working', 'busy_marker', 'output']).nullable(),
    /** New content since the last look (J7). */
    progress: z.boolean(),
    reset_at_ms: z.number().min(0).max(8.64e15).nullable(),
    /** Behind the shell there is a program that is only suspended. */
    suspended: z.boolean().optional(),
    screen: z.string().optional(),
  }),
  z.object({
    ...about,
    kind: z.literal('typed'),
    typing: z.int(),
    outcome: z.enum(['sent', 'not_sent', 'unknown']),
    why: z.string().optional(),
  }),
  z.object({
    ...about,
    kind: z.literal('confirmed'),
    by: z.enum(['working', 'busy_marker', 'screen_moved']),
  }),
  /** The launch waits for the machine, or with `max_agents` for another agent to end. */
  z.object({ ...ofLaunch, kind: z.literal('deferred'), max_agents: z.int().nullable() }),
  z.object({
    ...ofLaunch,
    kind: z.literal('launched'),
    pane: z.object({ id: z.string(), target: z.string() }).nullable(),
  }),
  z.object({ ...about, kind: z.literal('beat'), beat: beatSchema }),
  z.object({ ...about, kind: z.literal('chore'), chore: z.int(), news: choreNewsSchema }),
  exitSchema.extend({ ...ofLaunch, kind: z.literal('exited') }),
]);
export type Observation = z.infer<typeof observationSchema>;
export type ObservationOf<Kind> = Extract<Observation, { kind: Kind }>;

/** An observation without the job that it is about. */
export type Seen = {
  [Kind in Observation['kind']]: Omit<ObservationOf<Kind>, keyof typeof about>;
}[Observation['kind']];

export function observationsFor(order: Order, all: readonly Seen[]): Observation[] {
  const { job_id, rank, attempt, revision } = order;
  return all.map((seen) => ({ job_id, rank, attempt, revision, ...seen }));
}

export const observationsSchema = z.object({
  run: nameSchema,
  items: z.array(observationSchema),
  standing: z.array(standingNewsSchema).optional(),
});

/** A bridge's account of one pane, for `bridge inspect`. */
export interface Inspection {
  readonly target: string;
  readonly pane: string;
  readonly kind: string;
  readonly kind_why: string;
  readonly condition: Condition;
  readonly why: string;
  readonly ready: boolean;
  readonly composer: string | null;
  readonly reset_at: string | null;
  readonly matches: readonly { readonly rule: string; readonly text: string }[];
  readonly profile_problems: readonly string[];
  /** The command that shows the pane to a person on the bridge's host. */
  readonly attach?: readonly string[];
  readonly host?: string;
  readonly screen?: string;
}

export const inspectSchema = z.object({ target: z.string(), agent: z.string().optional() });
