import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { badUsage, hasCode, JobwireError, messageOf } from '../protocol/errors.ts';
import { type Group, type GroupLimits, groupLimitsSchema } from '../protocol/groups.ts';
import { refuseIfBad, validate } from '../protocol/messages.ts';
import type { JobState } from '../protocol/state.ts';
import { isOpen, runsInShell } from '../protocol/statuses.ts';
import type { Abortable, Mesh } from './mesh.ts';
import type { Requests } from './requests.ts';
import { headFor, type SubmitOptions, submissionOf } from './submit.ts';
import { collect } from './team/team.ts';
import { type ManyOptions, waitForMany } from './wait-many.ts';

/** The mesh takes a client's commands in order, so many can be on their way at once. */
const AT_ONCE = 100;
const CANCEL_TRIES = 50;

export interface GroupOptions extends Abortable {
  /** How many of its agents work at a time. */
  readonly parallel?: number;
  /** The group starts nothing more once its agents have told of this many US dollars, or after this time. */
  readonly budgetUsd?: number;
  readonly stopAt?: Date;
}

export interface RetryOptions extends Abortable {
  /** Hears why a job that should be retried was not. The others are retried all the same. */
  readonly onRefusal?: (error: JobwireError) => void;
}

export type PacedJob = SubmitOptions & { readonly id: string };

/** It throws for limits that the mesh would refuse. */
export function limitsOf({ parallel, budgetUsd, stopAt }: GroupOptions): GroupLimits {
  const limits = { parallel, budget_usd: budgetUsd, stop_at_ms: stopAt?.getTime() };
  refuseIfBad(validate(groupLimitsSchema, limits));
  return limits;
}

/** Gives the new states, and the refusals by job. A job may have moved on or been deleted since it was listed. */
async function commandEach(
  states: readonly JobState[],
  command: (jobId: string) => Promise<JobState>,
): Promise<{ changed: JobState[]; refusals: Map<string, JobwireError> }> {
  const changed: JobState[] = [];
  const refusals = new Map<string, JobwireError>();
  for (const { job_id } of states) {
    try {
      changed.push(await command(job_id));
    } catch (error) {
      if (!hasCode(error, 'CONFLICT') && !hasCode(error, 'UNKNOWN_JOB')) throw error;
      refusals.set(job_id, error);
    }
  }
  return { changed, refusals };
}

/** What can be done with all the jobs of a group. */
export class Groups {
  readonly #mesh: Mesh;
  readonly #requests: Requests;

  constructor(mesh: Mesh, requests: Requests) {
    this.#mesh = mesh;
    this.#requests = requests;
  }

  /** Oldest first. A group with none is an error, since its name is likely mistyped. */
  async jobs(group: string, { signal }: Abortable = {}): Promise<JobState[]> {
    const states = await collect(this.#mesh.list({ group, signal }));
    if (states.length > 0) return states;
    throw new JobwireError(
      'UNKNOWN_JOB',
      `No job is in the group "${group}". "jobwire list" shows the groups.`,
    );
  }

  /** Submits jobs that take turns, each after those that it follows. If any is at fault, none is submitted (N2). */
  async submit(
    name: string,
    folder: string,
    jobs: readonly PacedJob[],
    options: GroupOptions & { ifNew?: boolean } = {},
  ): Promise<JobState[]> {
    const { signal } = options;
    const bodies = jobs.map((job) => {
      try {
        return { ...submissionOf({ ...job, group: name }), id: job.id, paced: true as const };
      } catch (error) {
        throw badUsage(`Job ${job.id}: ${messageOf(error)}`);
      }
    });
    const head = bodies[0] && (await headFor(bodies[0], bodies[0].id));
    await this.#requests.command(
      'open_group',
      { name, folder: resolve(folder), if_new: options.ifNew, ...limitsOf(options) },
      { signal },
    );
    const states: JobState[] = [];
    for (let at = 0; at < bodies.length; at += AT_ONCE) {
      const sending = bodies.slice(at, at + AT_ONCE).map((body) =>
        this.#requests.command('submit', body, {
          signal,
          origin: { folder: resolve(folder), job_id: body.id, head },
        }),
      );
      states.push(...(await Promise.all(sending)));
    }
    return states;
  }

  /** Resolves when no job of the group is open, those added meanwhile included, or when it has halted. */
  wait(group: string, options: ManyOptions = {}): Promise<JobState[]> {
    return waitForMany(
      this.#mesh,
      async () => (await this.jobs(group, options)).map(({ job_id }) => job_id),
      options,
    );
  }

  /** The last first, so that no waiting job gets the place of one that was just cancelled. Gives those that it ended. */
  async cancel(
    group: string,
    options: { detail?: string; interrupt?: boolean } & Abortable = {},
  ): Promise<JobState[]> {
    const { detail, interrupt, signal } = options;
    const cancel = (jobId: string): Promise<JobState> =>
      this.#mesh.cancel(jobId, { detail, interrupt, signal });
    const ended: JobState[] = [];
    let states = await this.jobs(group, options);
    for (let tries = 0; tries < CANCEL_TRIES; tries++) {
      const left = states.filter(({ final }) => !final).reverse();
      if (left.length === 0) return ended.reverse();
      if (tries > 0) await sleep(200);
      for (const state of (await commandEach(left, cancel)).changed) ended.push(state);
      states = await collect(this.#mesh.list({ group, signal }));
    }
    throw new JobwireError(
      'CONFLICT',
      `A job of the group ${group} is being landed, and its bridge has not said how that went. See "jobwire list --group ${group}".`,
    );
  }

  /** Retries each job that has ended without completing. A command that ran in somebody's shell is left out. */
  retry(group: string, options: { message?: string } & RetryOptions = {}): Promise<JobState[]> {
    return this.#retry(group, ({ status }) => !isOpen(status) && status !== 'completed', options);
  }

  /** N4: carries on a group that has halted. The jobs that could not begin are tried again. */
  async resume(group: string, options: GroupOptions & RetryOptions = {}): Promise<Group> {
    const resumed = await this.#requests.command(
      'resume_group',
      { name: group, ...limitsOf(options) },
      { signal: options.signal },
    );
    await this.#retry(group, ({ reason }) => reason === 'cannot_run', options);
    return resumed;
  }

  async #retry(
    group: string,
    needsRetry: (state: JobState) => boolean,
    { message, signal, onRefusal }: { message?: string } & RetryOptions,
  ): Promise<JobState[]> {
    // Nobody would run the next attempt of a command from somebody's shell.
    const isMeant = (state: JobState): boolean => needsRetry(state) && !runsInShell(state);
    const meant = (await this.jobs(group, { signal })).filter(isMeant);
    const { changed, refusals } = await commandEach(meant, (jobId) =>
      this.#mesh.retry(jobId, { message, signal }),
    );
    if (refusals.size === 0) return changed;
    // Only a job that still needs its retry is worth a word.
    for await (const state of this.#mesh.list({ group, signal })) {
      const refusal = refusals.get(state.job_id);
      if (refusal && isMeant(state)) onRefusal?.(refusal);
    }
    return changed;
  }
}
