import { z } from 'zod';

export const DEFAULT_PARALLEL = 4;
/** N4: after this many jobs in a row that could not begin, the rest would not either. */
export const MAX_FAILED_STARTS = 3;

export const groupNameSchema = z.string().min(1).max(200);

/** A limit that is left out stays as it is. */
export const groupLimitsSchema = z.object({
  parallel: z.int().min(1).max(1000).optional(),
  budget_usd: z.number().positive().optional(),
  stop_at_ms: z.number().min(0).max(8.64e15).optional(),
});
export type GroupLimits = z.infer<typeof groupLimitsSchema>;

/** The group of a plan, which paces its jobs. */
export interface Group extends GroupLimits {
  readonly name: string;
  readonly parallel: number;
  /** Where its plan was submitted for, so that two projects do not share a name by chance. */
  readonly folder: string;
  readonly spent_usd: number;
  readonly failed_starts: number;
}
