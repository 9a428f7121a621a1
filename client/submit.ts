import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { JobwireError } from '../protocol/errors.ts';
import { type LimitOptions, toLimits } from '../protocol/limits.ts';
import type { Run } from '../protocol/runs.ts';
import type { JobState } from '../protocol/state.ts';
import { splitTarget } from '../protocol/targets.ts';
import type { CommandOptions, Requests } from './requests.ts';
import { openSpool } from './spool.ts';

export interface SubmitOptions extends LimitOptions, CommandOptions {
  readonly prompt: string;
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
  /** `turn-end`: the agent's hook completes the job with its last message. */
  readonly completeOn?: JobState['complete_on'];
}

function checkSubmission(options: SubmitOptions, workdir: string | undefined): void {
  const { agentSession, agent, nudge, fresh } = options;
  const refuse = (message: string): never => {
    throw new JobwireError('BAD_USAGE', message);
  };
  if (agentSession && agent === 'human') refuse('A human has no pane. Leave out --agent-session.');
  if (!agentSession && (nudge || fresh))
    refuse('--nudge and --fresh type into a pane. Name one with --agent-session.');
  if (fresh && agent === 'generic')
    refuse('A generic agent has no command for --fresh. Write a profile for it.');
  const elsewhere = agentSession !== undefined && splitTarget(agentSession).bridge !== null;
  if (workdir && !elsewhere && !statSync(workdir, { throwIfNoEntry: false })?.isDirectory()) {
    refuse(`The workdir ${workdir} is not a folder. Create it, or correct --workdir.`);
  }
}

export async function submitJob(
  requests: Requests,
  options: SubmitOptions,
  run?: Run,
): Promise<JobState> {
  const { prompt, agentSession: target, agent, title, group, nudge, fresh } = options;
  const workdir = options.workdir ? resolve(options.workdir) : undefined;
  checkSubmission(options, workdir);
  const folder = options.workdir === null ? null : process.cwd();
  const more = { limits: toLimits(options), complete_on: options.completeOn, run };
  const body = { prompt, target, agent, workdir, title, group, nudge, fresh, ...more };
  const state = await requests.command('submit', body, { ...options, folder });
  try {
    if (!target && state.workdir && !state.final) openSpool(state.workdir, state.job_id);
  } catch {
    // The job exists and takes reports over the network. `emit` says so if it lacks a spool.
  }
  return state;
}
