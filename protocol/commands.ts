import { z } from 'zod';
import { MAX_PROMPT_BYTES } from './basics.ts';
import { codeOptions, refSchema } from './chores.ts';
import { CREDENTIAL_ROLES, type TokenInfo } from './credentials.ts';
import { type Group, groupLimitsSchema, groupNameSchema } from './groups.ts';
import { agentSpecSchema, startSchema } from './launches.ts';
import { limitsSchema } from './limits.ts';
import { issuedSchema, nameSchema } from './report.ts';
import { runSchema } from './runs.ts';
import { scopeSchema } from './scopes.ts';
import type { JobState } from './state.ts';
import { targetSchema } from './targets.ts';
import { type AgentInfo, type Reservation, type Signal, signalSchema } from './team.ts';

const label = z.string().min(1).max(200);
const detail = z.string().max(64 * 1024);
const path = z.string().min(1).max(4096);

const scopes = z.array(scopeSchema).max(100);
const decision = z.object({
  request_id: z.string().max(80),
  reason: z.string().max(2000).optional(),
});

const promptSchema = z
  .string()
  .refine((text) => /[^\s\p{Cc}]/u.test(text), 'is empty')
  .refine(
    (text) => Buffer.byteLength(text) <= MAX_PROMPT_BYTES,
    `is over ${MAX_PROMPT_BYTES / 1024} KiB: put it in a file and name that file in the prompt`,
  );

/** What differs between two sendings of one command, and so is left out of its identity (J13). */
/** The revision that the sender saw. The command is refused if the job has moved on since. */
const seen = z.int().optional();

const originSchema = z.object({
  host: z.string().max(255),
  /** Who sends it, in their own words. */
  by: z.string().max(400).optional(),
  folder: path.nullable(),
  /** The id for the job, if this command creates one. */
  job_id: nameSchema,
  /** The credential that the submitter has made for a job without a pane. */
  credential: issuedSchema.optional(),
  /** The branch or commit that is checked out in the job's repository. */
  head: refSchema.optional(),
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
    role: nameSchema.optional(),
    after: z.array(nameSchema).max(100).default([]),
    reserve: scopes.default([]),
    loop: z
      .object({
        reviewer: nameSchema.optional(),
        reviewer_target: targetSchema.optional(),
        max_rounds: z.int().min(1).max(50).default(3),
      })
      .optional(),
    /** The job's id, if the submitter chooses it. Its legs' ids must fit too. */
    id: nameSchema.max(60, 'may have up to 60 characters. Choose a shorter one.').optional(),
    start: startSchema.optional(),
    /** By default 2 where jobwire started the agent, else 0 (S3). */
    restarts: z.int().min(0).max(50).optional(),
    ...codeOptions,
    /** It takes its turn within the limits of its group. */
    paced: z.literal(true).optional(),
  }),
  /** Makes the group of a plan. With `if_new`, one that exists keeps its limits. */
  open_group: groupLimitsSchema.extend({
    name: groupNameSchema,
    folder: path,
    if_new: z.boolean().default(false),
  }),
  /** N4. A limit that the group has reached is lifted, unless a new one is given. */
  resume_group: groupLimitsSchema.extend({ name: groupNameSchema }),
  /** A runner's claim on an attempt of a headless job. */
  start: z.object({ job_id: nameSchema, attempt: z.int() }),
  retry: z.object({
    job_id: nameSchema,
    /** From the runner of an open job, whose attempt has failed. */
    automatic: z.object({ attempt: z.int(), why: detail }).optional(),
    /** A person's words for the agent. */
    message: detail.optional(),
    revision: seen,
  }),
  cancel: z.object({
    job_id: nameSchema,
    detail: detail.optional(),
    interrupt: z.boolean().default(true),
    revision: seen,
  }),
  resolve: z.object({
    job_id: nameSchema,
    status: z.enum(['completed', 'error']),
    detail: detail.optional(),
  }),
  /** Removes the worktree of a final job. With `force`, ignored files that are too large to save go too. */
  clean: z.object({ job_id: nameSchema, force: z.boolean().default(false) }),
  hold: z.object({ pane: z.string().max(8192), target: targetSchema, held: z.boolean() }),
  approve: decision,
  deny: decision,
  grant: issuedSchema
    .extend({
      role: z.enum(CREDENTIAL_ROLES),
      name: nameSchema.optional(),
      job_id: nameSchema.optional(),
      panes: z.array(targetSchema).min(1).max(200).optional(),
      project: z
        .object({ workdir: path, digests: z.array(z.string().max(64)).max(1000) })
        .optional(),
    })
    .refine(
      ({ role, panes, project }) => role === 'orchestrator' || (panes ?? project) === undefined,
      '--pane goes with --role orchestrator.',
    )
    .refine(
      ({ role, job_id }) => (role === 'job') === (job_id !== undefined),
      '--job goes with --role job, and only with that.',
    )
    .refine(
      ({ role, name }) => role !== 'bridge' || name !== undefined,
      "A bridge's token needs --name: the name that the bridge goes by.",
    )
    .refine(
      ({ role, name }) => role !== 'worker' || name !== undefined,
      "A worker's token needs --name: the name that the worker goes by.",
    ),
  revoke: z.object({ id: nameSchema }),
  register: z.object({
    name: nameSchema,
    role: nameSchema.optional(),
    target: targetSchema.optional(),
    pane: z.string().max(8192).optional(),
  }),
  start_agents: z.object({
    name: z
      .string()
      .regex(/^[A-Za-z0-9][\w-]{0,59}$/, 'must be up to 60 letters, digits, "_" or "-"'),
    agent: agentSpecSchema,
    count: z.int().min(1).max(200).default(1),
    role: nameSchema.optional(),
    workdir: path,
    bridge: nameSchema.optional(),
  }),
  stop_agents: z.object({ name: nameSchema }),
  heartbeat: z.object({ name: nameSchema }),
  unregister: z.object({ name: nameSchema }),
  reserve: z.object({
    agent: nameSchema,
    scopes: scopes.min(1),
    ttl_ms: z
      .number()
      .positive()
      .max(30 * 24 * 3_600_000)
      .default(2 * 3_600_000),
    takeover_stale: z.boolean().default(false),
  }),
  release: z.object({ agent: nameSchema, scopes }),
  send: signalSchema.pick({ type: true, from: true, to: true, detail: true }).extend({
    job_id: nameSchema.optional(),
    data: z
      .unknown()
      .refine(
        (data) => JSON.stringify(data ?? null).length <= 8192,
        'is over 8 KiB: send the path of a file',
      )
      .optional(),
  }),
  ack: z.object({ signal_id: nameSchema, agent: nameSchema }),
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
  clean: JobState;
  open_group: Group;
  resume_group: Group;
  approve: JobState;
  deny: JobState;
  grant: TokenInfo;
  revoke: TokenInfo;
  register: AgentInfo;
  start_agents: { names: string[] };
  stop_agents: { names: string[] };
  heartbeat: AgentInfo;
  unregister: { name: string };
  reserve: Reservation[];
  release: Reservation[];
  send: Signal;
  ack: Signal;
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
