import { z } from 'zod';
import { nameSchema } from './report.ts';

// A worker is any MQTT client that takes jobs from a pool. It has no pane and no bridge.

/** Its `kind` among the agents. */
export const WORKER = 'worker';

export const workerStatusSchema = z.object({
  online: z.boolean(),
  /** The pool that it joins, unless its name has one already. */
  role: nameSchema.nullish(),
  /** New for each start of its process, which tells a restart from a connection that came back. */
  run: z.string().min(1).max(128).nullish(),
});
export type WorkerStatus = z.infer<typeof workerStatusSchema>;

export const workerJobSchema = z.object({
  job_id: nameSchema,
  attempt: z.int(),
  prompt: z.string(),
  workdir: z.string().nullable(),
  /** What an agent in a pane gets as files, such as the answers of the jobs that this one follows. */
  inputs: z.array(z.object({ label: z.string(), text: z.string(), shortened: z.boolean() })),
  reserved: z.array(z.string()),
});
export type WorkerJob = z.infer<typeof workerJobSchema>;
