import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { type CommandInput, commandSchemas } from '../protocol/commands.ts';
import { newToken } from '../protocol/credentials.ts';
import { badUsage, orUndefined } from '../protocol/errors.ts';
import type { AgentSpec } from '../protocol/launches.ts';
import { type LimitOptions, toLimits } from '../protocol/limits.ts';
import { refuseIfBad, validate } from '../protocol/messages.ts';
import type { Run } from '../protocol/runs.ts';
import type { JobState } from '../protocol/state.ts';
import { splitTarget } from '../protocol/targets.ts';
import { type CodeOptions, codeBodyOf } from './code-options.ts';
import { newId } from './ids.ts';
import type { CommandOptions, Requests } from './requests.ts';
import { tokenFileName, writeJobFile } from './spool/job-files.ts';
import { openSpool } from './spool/spool.ts';
import { scopesOf } from './team/scopes.ts';

export interface SubmitOptions extends LimitOptions, CodeOptions, CommandOptions {
  readonly prompt: string;
  /** An id that a person can say. Submitting it again gives the same job, or a refusal if that differs. */
  readonly id?: string;
  /** The pane to type into, such as `tmux:review`. Without one, hand the job over yourself. */
  readonly agentSession?: string;
  /** The kind of agent. It is detected when left out. */
  readonly agent?: string;
  /** Where the spool is: by default the pane's folder, else this process's. Null for no spool. */
  readonly workdir?: string | null;
  readonly title?: string;
  readonly group?: string;
  /** Send one reminder to an agent that is back at its prompt without a report. */
  readonly nudge?: boolean;
  /** Start a new conversation first. */
  readonly fresh?: boolean;
  /** Give it to the next ready agent with this role, in place of `agentSession`. */
  readonly role?: string;
  /** Start when these jobs have completed. */
  readonly after?: readonly string[];
  /** Wait for these paths, and hold them until the job is final. */
  readonly reserve?: readonly string[];
  /** A loop passes the work to a reviewer, and its feedback back, until the verdict is PASS. */
  readonly type?: 'job' | 'loop';
  readonly reviewer?: string;
  readonly reviewerSession?: string;
  readonly maxRounds?: number;
  /** `turn-end`: the agent's hook completes the job with its last message. */
  readonly completeOn?: JobState['complete_on'];
  /** The agent to start for this job, and its fallbacks at a usage limit. A name is an agent that jobwire knows. */
  readonly start?: readonly (string | AgentSpec)[];
  /** Start it without a pane. An agent with a `format` is always started so. */
  readonly headless?: boolean;
  /** The bridge that starts it. By default the one on this host. */
  readonly bridge?: string;
  /** How long a usage limit may last before a fallback takes over. */
  readonly limitWaitMs?: number;
  /** How often an agent that is gone without a result is replaced. */
  readonly restarts?: number;
}

function startOf({
  start,
  headless,
  bridge,
  limitWaitMs,
}: SubmitOptions): CommandInput<'submit'>['start'] {
  const agents = start?.map((agent) => (typeof agent === 'string' ? { name: agent } : agent));
  return (
    agents && {
      agents,
      headless: headless || agents.some(({ format }) => format),
      bridge,
      limit_wait_ms: limitWaitMs,
    }
  );
}

function checkStart(options: SubmitOptions): void {
  const { agentSession, role, agent, fresh, nudge, completeOn, headless, bridge, limitWaitMs } =
    options;
  const start = startOf(options);
  if (!start && (headless || bridge || limitWaitMs))
    throw badUsage('--headless, --bridge and --limit-wait go with --start.');
  if (start && (agentSession || role))
    throw badUsage(
      '--start gives the job an agent of its own. Leave out --agent-session and --role.',
    );
  if (start?.headless === false && (agent || fresh))
    throw badUsage(
      'An agent from --start is new, and its kind is known. Leave out --agent and --fresh.',
    );
  if (start?.headless && (nudge || fresh || completeOn === 'turn-end'))
    throw badUsage(
      'A headless agent ends with its turn. Leave out --nudge, --fresh and --complete-on.',
    );
}

function checkSubmission(options: SubmitOptions, workdir: string | undefined): void {
  const { agentSession, agent, nudge, fresh, role, type, reviewer, reviewerSession, maxRounds } =
    options;
  checkStart(options);
  if (type === 'loop' && (options.worktree || options.land))
    throw badUsage('A loop has no worktree. Leave out --worktree and --land.');
  if (agentSession && role) throw badUsage('Give either --role or --agent-session.');
  if (type === 'loop' && !reviewerSession && reviewer !== 'human')
    throw badUsage('A loop needs --reviewer-session, or --reviewer human.');
  if (type !== 'loop' && (reviewer ?? reviewerSession ?? maxRounds) !== undefined)
    throw badUsage('A reviewer and rounds go with --type loop.');
  if (agentSession && agent === 'human')
    throw badUsage('A human has no pane. Leave out --agent-session.');
  if (!agentSession && !role && !options.start && (nudge || fresh))
    throw badUsage('--nudge and --fresh type into a pane. Name one with --agent-session.');
  if (fresh && agent === 'generic')
    throw badUsage('A generic agent has no command for --fresh. Write a profile for it.');
  const elsewhere = options.bridge ?? splitTarget(agentSession ?? '').bridge;
  if (workdir && !elsewhere && !statSync(workdir, { throwIfNoEntry: false })?.isDirectory()) {
    throw badUsage(`The workdir ${workdir} is not a folder. Create it, or correct --workdir.`);
  }
}

/** The command's body. A new option is named here, in its schema, and in its flag. */
function bodyOf(options: SubmitOptions, workdir: string | undefined): CommandInput<'submit'> {
  const { id, prompt, agent, title, group, nudge, fresh, role, reviewer } = options;
  const loop = {
    reviewer,
    reviewer_target: options.reviewerSession,
    max_rounds: options.maxRounds,
  };
  return {
    id,
    prompt,
    agent,
    workdir,
    title,
    group,
    nudge,
    fresh,
    role,
    target: options.agentSession,
    limits: toLimits(options),
    complete_on: options.completeOn,
    after: [...new Set(options.after)],
    reserve: scopesOf(options.reserve ?? [], workdir ?? '.'),
    start: startOf(options),
    restarts: options.restarts,
    loop: options.type === 'loop' ? loop : undefined,
  };
}

function workdirOf({ workdir }: SubmitOptions): string | undefined {
  return workdir ? resolve(workdir) : undefined;
}

/** The command that would submit this job. It throws for options that the mesh would refuse. */
export function submissionOf(options: SubmitOptions, run?: Run): CommandInput<'submit'> {
  const workdir = workdirOf(options);
  checkSubmission(options, workdir);
  // Nobody sees a headless agent stall, so by default that ends its attempt.
  const onStall = options.onStall ?? (run || startOf(options)?.headless ? 'fail' : undefined);
  const body = {
    ...bodyOf({ ...options, onStall }, workdir),
    ...codeBodyOf(options, !!(run ?? options.start)),
    run,
  };
  refuseIfBad(validate(commandSchemas.submit, body));
  return body;
}

/** Refuses a repository that would spoil the job, and gives what is checked out there. On another host the bridge looks for itself. */
export async function headFor(
  body: CommandInput<'submit'>,
  jobId: string,
): Promise<string | undefined> {
  if (!body.worktree || body.start?.bridge) return undefined;
  const [{ Git }, { checkFitness, headOf }] = await Promise.all([
    import('./git/git.ts'),
    import('./git/fitness.ts'),
  ]);
  const git = new Git(body.workdir ?? process.cwd());
  await checkFitness(git, jobId, body, null);
  return headOf(git);
}

export async function submitJob(
  requests: Requests,
  options: SubmitOptions,
  run?: Run,
): Promise<JobState> {
  const { key, signal } = options;
  const body = submissionOf(options, run);
  const folder = options.workdir === null ? null : (orUndefined(process.cwd) ?? null);
  const paneless =
    !body.target &&
    !body.role &&
    !body.loop &&
    !body.start &&
    !body.worktree &&
    (body.workdir ?? folder) !== null;
  const issued = paneless ? newToken() : undefined;
  const jobId = options.id ?? newId();
  const credential = issued && { id: issued.id, digest: issued.digest };
  const origin = { folder, job_id: jobId, credential, head: await headFor(body, jobId) };
  const state = await requests.command('submit', body, { key, signal, origin });
  try {
    if (issued && state.workdir && !state.final) {
      openSpool(state.workdir, state.job_id);
      // A job that this key made before has its credential already, and ours is not known.
      if (state.job_id === jobId)
        writeJobFile(state.workdir, tokenFileName(jobId, state.attempt), issued.token);
    }
  } catch {
    // The job exists and takes reports over the network. `emit` says so if it lacks a spool.
  }
  return state;
}
