import { z } from 'zod';

// A chore is one thing that a bridge does with a job's code. Each can be done again with no second effect.

export const CHORES = ['prepare', 'save', 'check', 'land', 'tidy'] as const;
export type ChoreKind = (typeof CHORES)[number];

export const DEFAULT_FIXES = 2;
export const DEFAULT_CHECK_TIMEOUT_MS: number = 30 * 60_000;
/** A state must fit in a message, so it names no more files than this. */
export const MAX_LISTED_FILES = 200;
export const MAX_CHECK_OUTPUT_BYTES: number = 64 * 1024;
/** Work that touches this file always waits for a person (V3). */
export const PROJECT_FILE = 'jobwire.toml';

const command = z
  .string()
  .max(32 * 1024)
  .regex(/^[^\0]*[^\s\0][^\0]*$/, 'is empty, or holds a NUL character');
export const refSchema = z
  .string()
  .regex(/^[^\s\p{Cc}-][^\s\p{Cc}]{0,254}$/u, 'is no name of a branch or commit');
const commit = z.string().regex(/^[0-9a-f]{40,64}$/);

/** The fields of a submission that say what becomes of the job's code. */
export const codeOptions = {
  worktree: z.object({ base: refSchema.optional(), setup: command.optional() }).optional(),
  check: z
    .object({
      command,
      timeout_ms: z
        .number()
        .positive()
        .max(2 ** 31 - 1)
        .default(DEFAULT_CHECK_TIMEOUT_MS),
      /** How many checks of the repository may run at a time. */
      at_once: z.int().min(1).max(64).default(1),
    })
    .optional(),
  protect: z
    .array(z.string().regex(/^[^\0]{1,1000}$/, 'must have 1 to 1,000 characters'))
    .max(100)
    .optional(),
  land: refSchema.optional(),
  fixes: z.int().min(0).max(50).optional(),
};
export type CodeOptions = z.infer<z.ZodObject<typeof codeOptions>>;

export const workSchema = z.object({
  /** The user's checkout, on the bridge's host. */
  repository: z.string(),
  branch: z.string(),
  /** Null until the worktree is made, and until the work is first saved. */
  base: commit.nullable(),
  commit: commit.nullable(),
  files: z.array(z.string()),
  file_count: z.int(),
});
export type SavedWork = z.infer<typeof workSchema>;

export const checkSchema = z.object({
  /** Null until it has run. */
  status: z.enum(['passed', 'failed']).nullable(),
  /** Null without a worktree. */
  commit: commit.nullable(),
  base_failed: z.boolean(),
});
export type Check = z.infer<typeof checkSchema>;

export const landedSchema = z.object({ branch: z.string(), commit: commit.nullable() });

/** What keeps a chore from going on, until it goes away by itself. */
export const obstacleSchema = z.object({
  by: z.enum(['checkout_dirty', 'git_failed']),
  why: z.string(),
});
export type Obstacle = z.infer<typeof obstacleSchema>;

const output = z.string().max(2 * MAX_CHECK_OUTPUT_BYTES);

export const choreNewsSchema = z.discriminatedUnion('is', [
  z.object({ is: z.literal('obstructed'), obstacle: obstacleSchema.nullable() }),
  z.object({ is: z.literal('refused'), why: z.string(), output: output.optional() }),
  z.object({
    is: z.literal('prepared'),
    workdir: z.string(),
    repository: z.string(),
    base: commit,
  }),
  z.object({
    is: z.literal('saved'),
    base: commit,
    commit,
    files: z.array(z.string()).max(MAX_LISTED_FILES),
    file_count: z.int(),
    /** Why this is no finished work (W2). */
    unfinished: z.string().nullable(),
    /** The protected files that it changes, and a digest of those changes (V3). */
    protected: z
      .object({
        files: z.array(z.string()).max(MAX_LISTED_FILES),
        count: z.int(),
        digest: z.string().regex(/^[0-9a-f]{12}$/),
      })
      .nullable(),
  }),
  z.object({
    is: z.literal('checked'),
    commit: commit.nullable(),
    /** How it failed, such as "exited with status 1". */
    failure: z.string().nullable(),
    base_failed: z.boolean(),
    output,
  }),
  z.object({ is: z.literal('conflict'), files: z.array(z.string()).max(MAX_LISTED_FILES), output }),
  z.object({ is: z.literal('unchanged') }),
  /** M5: asks for leave to move the branch to `tip`, and gives that leave back unused. */
  z.object({ is: z.literal('ready'), tip: commit }),
  z.object({ is: z.literal('not_landed'), obstacle: obstacleSchema.optional() }),
  z.object({ is: z.literal('landed'), commit }),
  /** `kept` says why the worktree is still there. */
  z.object({ is: z.literal('tidied'), kept: z.string().nullable() }),
]);
export type ChoreNews = z.infer<typeof choreNewsSchema>;
export type NewsOf<Is> = Extract<ChoreNews, { is: Is }>;

/** What a bridge needs for a chore. A command may hold a secret, so no order carries this. */
export interface ChorePlan extends CodeOptions {
  /** The folder that the job was submitted for, or without a worktree the one that its agent works in. */
  readonly folder: string;
  /** What the user had checked out at that time. */
  readonly head: string | null;
  /** For the messages of its commits. */
  readonly subject: string;
  readonly work: SavedWork | null;
  /** The code of the jobs that it follows. */
  readonly after: readonly {
    readonly jobId: string;
    readonly commit: string;
    readonly landed: string | null;
  }[];
  /** No agent is at work in the worktree, so its index and branch may be changed. */
  readonly isQuiet: boolean;
  /** The worktree is to be given the new tip of the branch (M4). */
  readonly isBehind: boolean;
  /** The commit that the branch may be moved to (M5). */
  readonly granted: string | null;
  readonly hasLanded: boolean;
  /** A person has agreed to lose ignored files. */
  readonly force: boolean;
}

export function branchOf(jobId: string): string {
  return `jobwire/${jobId}`;
}
