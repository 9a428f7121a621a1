import { z } from 'zod';
import type { Limits } from './limits.ts';
import { nameSchema } from './report.ts';
import type { Run } from './runs.ts';
import type { Usage } from './usage.ts';

// A launch is one start of an agent by a bridge, with all the processes that came of it.

export const DEFAULT_MAX_AGENTS = 64;
export const DEFAULT_RESTARTS = 2;
export const DEFAULT_LIMIT_WAIT_MS: number = 10 * 60_000;

/** Why an agent goes again (J16). */
export const ATTEMPT_CAUSES = [
  'retry',
  'crash',
  'usage_limit',
  'check_failed',
  'conflict',
] as const;
export type AttemptCause = (typeof ATTEMPT_CAUSES)[number];

const word = z
  .string()
  .max(32 * 1024)
  .regex(/^[^\0]*$/, 'holds a NUL character');

/** An agent that can be started: one that jobwire knows by `name`, or a table of `jobwire.toml`. */
export const agentSpecSchema = z.strictObject({
  name: nameSchema,
  /** The program and its first arguments. By default the program that `kind` names. */
  command: z.array(word).min(1).max(1000).optional(),
  args: z.array(word).max(1000).optional(),
  /** The agent CLI or profile that it is. By default `name` if jobwire knows that, else `generic`. */
  kind: nameSchema.optional(),
  /** The command is headless as it stands, and prints this. */
  format: nameSchema.optional(),
});
export type AgentSpec = z.infer<typeof agentSpecSchema>;

export const startSchema = z.object({
  /** The first is preferred, and the others take over at a usage limit (S4). */
  agents: z.array(agentSpecSchema).min(1).max(8),
  headless: z.boolean().default(false),
  /** By default the bridge on the submitter's host. */
  bridge: nameSchema.optional(),
  limit_wait_ms: z.number().positive().max(1e12).default(DEFAULT_LIMIT_WAIT_MS),
});
export type Start = z.infer<typeof startSchema>;

/** What a bridge saw when the last process of a launch had gone. */
export const exitSchema = z.object({
  /**
   * `gone`: without a result. `finished`: its runner gave the outcome. `failed`: in a way that
   * `--retries` is for. `stopped`: on the registry's order.
   */
  how: z.enum(['gone', 'cannot_run', 'finished', 'failed', 'usage_limit', 'stopped']),
  why: z.string(),
  screen: z.string().optional(),
  reset_at_ms: z.number().min(0).max(8.64e15).nullish(),
  /** The agent's own id for its conversation. */
  conversation: z
    .string()
    .regex(/^\w[\w.:-]{0,199}$/)
    .optional()
    .catch(undefined),
});
export type Exit = z.infer<typeof exitSchema>;

/** What a bridge needs for a launch. A command may hold a secret, so no order carries this. */
export interface LaunchPlan {
  readonly agent: AgentSpec;
  readonly workdir: string;
  /** The conversation to resume. */
  readonly conversation: string | null;
  /** Null for a launch in a pane. */
  readonly headless: {
    /** For a job from `jobwire run`. `retries` is how many are left. */
    readonly run: Run | null;
    readonly limits: Limits;
    /** What earlier attempts have used, and how many of them in a row were retried. */
    readonly spent: Usage | null;
    readonly retried: number;
  } | null;
}

/** All the standing agents that a bridge is to keep up (S6). */
export const standingSchema = z.object({
  agents: z.array(z.object({ name: nameSchema, revision: z.int() })),
});
export type Standing = z.infer<typeof standingSchema>;

/** Why a standing agent did not come up, or null once it has. */
export const standingNewsSchema = z.object({
  name: nameSchema,
  revision: z.int(),
  problem: exitSchema.pick({ why: true, screen: true }).nullable(),
});
export type StandingNews = z.infer<typeof standingNewsSchema>;
