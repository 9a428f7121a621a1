import { z } from 'zod';
import { orderedJobSchema } from './bridge.ts';
import type { ChorePlan } from './chores.ts';
import type { TokenInfo } from './credentials.ts';
import type { Refusal } from './errors.ts';
import type { LaunchPlan } from './launches.ts';
import type { Limits } from './limits.ts';
import { nameSchema } from './report.ts';
import type { Run } from './runs.ts';
import {
  type Alert,
  type Approval,
  type HistoryEntry,
  type JobState,
  statusSchema,
} from './state.ts';
import { targetSchema } from './targets.ts';
import type { AgentInfo, Reservation, Signal } from './team.ts';

const after = z.int().nonnegative().default(0);

/** Queries change nothing. Each sees every message that was acknowledged before it was sent. */
export const querySchemas = {
  status: z.object({ job_id: nameSchema }),
  list: z.object({ group: z.string().optional(), status: statusSchema.optional(), after }),
  logs: z.object({ job_id: nameSchema, after }),
  output: z.object({ job_id: nameSchema, attempt: z.int().positive().optional(), after }),
  /** What the job's check last printed. */
  check_output: z.object({ job_id: nameSchema, attempt: z.int().positive().optional() }),
  /** For the runner of a command: why it goes again, and the files that go with that. */
  briefing: z.object({ job_id: nameSchema, input: z.int().optional() }),
  /** What the job was given to do. */
  task: z.object({ job_id: nameSchema }),
  /** The history of the whole mesh, after a `seq`. */
  history: z.object({ after: after.nullable() }),
  /** `after` is a `seq`, which is also about the time in microseconds. */
  alerts: z.object({ after }),
  /** How each of their prompts begins, for a search. */
  prompts: z.object({ job_ids: z.array(nameSchema).max(100) }),
  agents: z.object({}),
  bridges: z.object({}),
  approvals: z.object({}),
  reservations: z.object({ after }),
  inbox: z.object({ agent: nameSchema, after }),
  tokens: z.object({}),
  /** Which bridge would look up this target. */
  bridge: z.object({ target: targetSchema, host: z.string() }),
  /** A bridge's last question before it types: does my claim still stand? */
  claim: orderedJobSchema.extend({ typing: z.int(), run: nameSchema, input: z.int().optional() }),
  /** The same before it starts an agent for a job, or a standing one. */
  launch: orderedJobSchema.extend({ number: z.int(), input: z.int().optional() }),
  chore: orderedJobSchema.extend({ number: z.int() }),
  standing: z.object({ name: nameSchema, revision: z.int() }),
};

export type QueryName = keyof typeof querySchemas;
export type QueryBody<Name extends QueryName> = z.output<(typeof querySchemas)[Name]>;
export type QueryInput<Name extends QueryName> = z.input<(typeof querySchemas)[Name]>;

/** `next` is the `after` of the next page, or null on the last. */
export interface Page<Item> {
  readonly items: Item[];
  readonly next: number | null;
}

export interface Output {
  readonly job_id: string;
  readonly attempt: number;
  readonly status: JobState['status'];
  /** The answer, or null while there is none. */
  readonly text: string | null;
  /** Without an answer: what a headless job has written so far. It is never the answer. */
  readonly partial: string | null;
  /** The end of what a headless job has written to stderr. */
  readonly stderr?: string;
  /** The attempt has ended, so `partial` is all that there will be. */
  readonly interrupted: boolean;
  /** The `after` that gives only what is written from now on. */
  readonly next: number;
}

export interface BridgeInfo {
  readonly name: string;
  readonly host: string;
  readonly online: boolean;
}

export interface Task {
  readonly prompt: string | null;
  /** For a headless job: its command, and where it ran. */
  readonly run: (Run & { readonly host: string | null; readonly folder: string | null }) | null;
  readonly limits: Limits;
  /** The command has had input that `run` lacks. */
  readonly unstored_input?: boolean;
}

/** `text` is the prompt, or the `input` that was asked for. `inputs` are the labels of them all. */
export interface Prompt {
  readonly text: string;
  readonly inputs: readonly string[];
  readonly reserved: readonly string[];
}

export interface QueryResults {
  status: JobState;
  list: Page<JobState>;
  logs: Page<HistoryEntry>;
  output: Output;
  task: Task;
  /** With `after` null it gives no items, and only the `last` seq so far. */
  history: Page<HistoryEntry> & { last: number };
  alerts: Page<Alert>;
  prompts: string[];
  agents: AgentInfo[];
  bridges: BridgeInfo[];
  approvals: Approval[];
  reservations: Page<Reservation>;
  inbox: Page<Signal>;
  tokens: TokenInfo[];
  bridge: { bridge: string };
  claim: Prompt;
  launch: LaunchPlan & { prompt: Prompt };
  standing: LaunchPlan;
  chore: ChorePlan;
  check_output: { job_id: string; attempt: number; text: string };
  briefing: Prompt;
}

export const queryEnvelopeSchema = z.object({ request_id: nameSchema, body: z.unknown() });

export type Answer<Result = unknown> = { readonly result: Result } | { readonly error: Refusal };
export type Reply = Answer & { readonly request_id: string };
