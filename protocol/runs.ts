import { z } from 'zod';
import { nameSchema } from './report.ts';
import { usageSchema } from './usage.ts';

const positive = z.number().positive();

/** All that is needed to run a headless job again. */
export const runSchema = z.object({
  argv: z.array(z.string()).min(1),
  /** How its output is read: `text`, `acp`, `anthropic-sse`, or the name of an agent CLI. */
  format: nameSchema,
  /** What the command gets on stdin, if that was known at the start. */
  input: z.string().optional(),
  retries: z.int().nonnegative().default(0),
  accept_partial: z.boolean().default(false),
  first_output_timeout_ms: positive.optional(),
  max_tokens: positive.optional(),
  max_cost_usd: positive.optional(),
});
export type Run = z.infer<typeof runSchema>;

/** A runner's heartbeat, with whatever is new since the last. */
export const beatSchema = z.object({
  attempt: z.int().positive(),
  /** Rises within an attempt, so that a beat that is sent twice counts once. */
  seq: z.int().positive(),
  progress: z.boolean(),
  /** A checkpoint: what the reply has grown by. */
  text: z.string().optional(),
  /** The end of all that the command has written to stderr, if there is more of it. */
  stderr: z.string().optional(),
  usage: usageSchema.optional(),
  /** The command has had input that `run.input` lacks, so it cannot be run again as it was. */
  unstored_input: z.boolean().optional(),
  stall: z
    .object({ reason: z.enum(['stalled', 'first_output']), why: z.string(), fails: z.boolean() })
    .optional(),
});
export type Beat = z.infer<typeof beatSchema>;
