import { z } from 'zod';
import { MAX_PROMPT_BYTES } from './basics.ts';
import { limitsSchema } from './limits.ts';
import { nameSchema } from './report.ts';
import { runSchema } from './runs.ts';
import type { JobState } from './state.ts';
import { targetSchema } from './targets.ts';

const label = z.string().min(1).max(200);
const detail = z.string().max(64 * 1024);
const path = z.string().min(1).max(4096);

const promptSchema = z
  .string()
  .refine((text) => /[^\s\p{Cc}]/u.test(text), 'is empty')
  .refine(
    (text) => Buffer.byteLength(text) <= MAX_PROMPT_BYTES,
    `is over ${MAX_PROMPT_BYTES / 1024} KiB: put it in a file and name that file in the prompt`,
  );

/** What differs between two sendings of one command, and so is left out of its identity (J13). */
const originSchema = z.object({
  host: z.string().max(255),
  folder: path.nullable(),
  /** The id for the job, if this command creates one. */
  job_id: nameSchema,
});
export type Origin = z.infer<typeof originSchema>;

/** Commands change state: they are journalled, and carried out once per key. */
export const commandSchemas = {
  submit: z.object({
    prompt: promptSchema,
    target: targetSchema.optional(),
    agent: nameSchema.optional(),
    workdir: path.optional(),
    title: label.optional(),
    group: label.optional(),
    limits: limitsSchema.partial().default({}),
    nudge: z.boolean().default(false),
    fresh: z.boolean().default(false),
    complete_on: z.enum(['report', 'turn-end']).default('report'),
    run: runSchema.optional(),
  }),
  /** A runner's claim on an attempt of a headless job. */
  start: z.object({ job_id: nameSchema, attempt: z.int() }),
  retry: z.object({
    job_id: nameSchema,
    /** From the runner of an open job, whose attempt has failed. */
    automatic: z.object({ attempt: z.int(), why: detail }).optional(),
  }),
  cancel: z.object({
    job_id: nameSchema,
    detail: detail.optional(),
    interrupt: z.boolean().default(true),
  }),
  resolve: z.object({
    job_id: nameSchema,
    status: z.enum(['completed', 'error']),
    detail: detail.optional(),
  }),
  hold: z.object({ pane: z.string().max(8192), target: targetSchema, held: z.boolean() }),
};

export type CommandName = keyof typeof commandSchemas;
export type CommandBody<Name extends CommandName> = z.output<(typeof commandSchemas)[Name]>;
export type CommandInput<Name extends CommandName> = z.input<(typeof commandSchemas)[Name]>;

export interface CommandResults {
  submit: JobState;
  start: JobState;
  retry: JobState;
  cancel: JobState;
  resolve: JobState;
  hold: { target: string; held: boolean };
}

export const commandEnvelopeSchema = z.object({
  request_id: nameSchema,
  key: label,
  origin: originSchema,
  body: z.unknown(),
});

export type Command = {
  [Name in CommandName]: {
    readonly name: Name;
    readonly body: CommandBody<Name>;
    readonly client: string;
    readonly request_id: string;
    readonly key: string;
    readonly origin: Origin;
  };
}[CommandName];
