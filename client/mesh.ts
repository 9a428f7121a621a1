import { statSync } from 'node:fs';
import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { encode } from '../protocol/basics.ts';
import type { Inspection } from '../protocol/bridge.ts';
import type { CommandResults } from '../protocol/commands.ts';
import { JobwireError } from '../protocol/errors.ts';
import { type LimitOptions, toLimits } from '../protocol/limits.ts';
import type { Output, QueryResults } from '../protocol/queries.ts';
import type { HistoryEntry, JobState } from '../protocol/state.ts';
import type { Status } from '../protocol/statuses.ts';
import { splitTarget } from '../protocol/targets.ts';
import { Connection } from './connection.ts';
import { type EmitOptions, type Emitted, spoolAndSend } from './emit.ts';
import { newId } from './ids.ts';
import { type CommandOptions, onAbort, Requests } from './requests.ts';
import { type MeshOptions, unreachable } from './settings.ts';
import { openSpool } from './spool.ts';
import { endsWait, Waiting, type WaitOptions } from './waiting.ts';

const FOLLOW_MS = 250;
const ACKNOWLEDGE_MS = 5000;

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
}

export interface Abortable {
  readonly signal?: AbortSignal;
}

/** A connection to a mesh. It rides out restarts, and keeps the process alive until `close`. */
export class Mesh {
  readonly #connection: Connection;
  readonly #requests: Requests;
  readonly #waiting: Waiting;

  private constructor(connection: Connection) {
    this.#connection = connection;
    this.#requests = new Requests(connection);
    this.#waiting = new Waiting(connection, this.#requests);
  }

  static async connect(options: MeshOptions = {}): Promise<Mesh> {
    return new Mesh(await Connection.open(options));
  }

  /** Resolves once the job is stored. Use `wait` for its outcome. */
  async submit(options: SubmitOptions): Promise<JobState> {
    const { prompt, agentSession: target, agent, title, group, nudge, fresh } = options;
    const workdir = options.workdir ? resolve(options.workdir) : undefined;
    checkSubmission(options, workdir);
    const folder = options.workdir === null ? null : process.cwd();
    const limits = toLimits(options);
    const body = { prompt, target, agent, workdir, title, group, limits, nudge, fresh };
    const state = await this.#requests.command('submit', body, { ...options, folder });
    try {
      if (!target && state.workdir && !state.final) openSpool(state.workdir, state.job_id);
    } catch {
      // The job exists and takes reports over the network. `emit` says so if it lacks a spool.
    }
    return state;
  }

  emit(options: EmitOptions): Promise<Emitted> {
    const { topics, address } = this.#connection;
    return spoolAndSend(options, (payload) => {
      let undo = (): void => undefined;
      let timer: NodeJS.Timeout | undefined;
      return new Promise<void>((done, fail) => {
        undo = onAbort(options.signal, fail);
        timer = setTimeout(() => fail(unreachable(address, 'no answer')), ACKNOWLEDGE_MS);
        this.#connection.publish(topics.of('events', options.jobId), payload).then(done, fail);
      }).finally(() => {
        clearTimeout(timer);
        undo();
      });
    });
  }

  /** Resolves when the job is no longer open, however it ended: look at `status`. */
  wait(jobId: string, options: WaitOptions = {}): Promise<JobState> {
    return this.#waiting.until(jobId, (state) => endsWait(state, options), options);
  }

  status(jobId: string, options: Abortable = {}): Promise<JobState> {
    if (!this.#connection.hasToken) return this.#waiting.until(jobId, () => true, options);
    return this.#requests.query('status', { job_id: jobId }, options);
  }

  /** Every job that matches, oldest first. */
  async *list(
    options: { group?: string; status?: Status } & Abortable = {},
  ): AsyncGenerator<JobState> {
    const { group, status } = options;
    for (let after: number | null = 0; after !== null; ) {
      const page: QueryResults['list'] = await this.#requests.query(
        'list',
        { group, status, after },
        options,
      );
      yield* page.items;
      after = page.next;
    }
  }

  /** The job's history after a revision. With `follow` it goes on until the job is final. */
  async *logs(
    jobId: string,
    options: { after?: number; follow?: boolean } & Abortable = {},
  ): AsyncGenerator<HistoryEntry> {
    const { signal, follow } = options;
    const asking = { signal, patient: follow };
    let after = options.after ?? 0;
    for (let more = true; more; ) {
      // Asked first, so that the entry that made the job final is in the page that follows.
      const over =
        !follow || (await this.#requests.query('status', { job_id: jobId }, asking)).final;
      const page = await this.#requests.query('logs', { job_id: jobId, after }, asking);
      yield* page.items;
      after = page.items.at(-1)?.revision ?? after;
      more = page.next !== null || !over;
      if (more && page.next === null) await sleep(FOLLOW_MS);
    }
  }

  output(jobId: string, options: Abortable = {}): Promise<Output> {
    return this.#requests.query('output', { job_id: jobId }, options);
  }

  /** Ends the job, and interrupts its agent unless `interrupt` is false. */
  cancel(
    jobId: string,
    options: { detail?: string; interrupt?: boolean } & CommandOptions = {},
  ): Promise<JobState> {
    const { detail, interrupt } = options;
    return this.#requests.command('cancel', { job_id: jobId, detail, interrupt }, options);
  }

  /** Decides the outcome of a job that is not final. */
  resolve(
    jobId: string,
    status: 'completed' | 'error',
    options: { detail?: string } & CommandOptions = {},
  ): Promise<JobState> {
    return this.#requests.command(
      'resolve',
      { job_id: jobId, status, detail: options.detail },
      options,
    );
  }

  /** Every agent that a bridge can see. */
  agents(options: Abortable = {}): Promise<QueryResults['agents']> {
    return this.#requests.query('agents', {}, options);
  }

  /** What the bridge makes of a pane just now, and why. */
  async inspect(target: string, options: { agent?: string } & Abortable = {}): Promise<Inspection> {
    const { bridge } = await this.#requests.query('bridge', { target, host: hostname() }, options);
    const { topics, clientId } = this.#connection;
    const request_id = newId();
    const body = { target: splitTarget(target).local, agent: options.agent };
    const topic = topics.of('inspect', bridge, clientId);
    const advice = `Check that the bridge ${bridge} is running.`;
    return this.#requests.send(topic, request_id, encode({ request_id, body }), options, advice);
  }

  /** Stops all typing into a pane, and pauses its job's clocks. */
  hold(target: string, options: CommandOptions = {}): Promise<CommandResults['hold']> {
    return this.#setHeld(target, true, options);
  }

  resume(target: string, options: CommandOptions = {}): Promise<CommandResults['hold']> {
    return this.#setHeld(target, false, options);
  }

  close(): Promise<void> {
    return this.#connection.close();
  }

  async #setHeld(
    target: string,
    held: boolean,
    options: CommandOptions,
  ): Promise<CommandResults['hold']> {
    const { pane } = await this.inspect(target, options);
    return this.#requests.command('hold', { pane, target, held }, options);
  }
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
