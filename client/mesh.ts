import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { encode } from '../protocol/basics.ts';
import type { Inspection } from '../protocol/bridge.ts';
import type { CommandResults } from '../protocol/commands.ts';
import type { Output, QueryResults, Task } from '../protocol/queries.ts';
import type { HistoryEntry, JobState } from '../protocol/state.ts';
import type { Status } from '../protocol/statuses.ts';
import { splitTarget } from '../protocol/targets.ts';
import type { Connection } from './connection.ts';
import { type EmitOptions, type Emitted, spoolAndSend } from './emit.ts';
import { followOutput, type OutputEvent } from './follow-output.ts';
import { newId } from './ids.ts';
import { type CommandOptions, onAbort, type Requests } from './requests.ts';
import type { Session } from './session.ts';
import { unreachable } from './settings.ts';
import { type SubmitOptions, submitJob } from './submit.ts';
import { endsWait, type Waiting, type WaitOptions } from './waiting.ts';

const FOLLOW_MS = 250;
const ACKNOWLEDGE_MS = 5000;

export interface Abortable {
  readonly signal?: AbortSignal;
}

/** A connection to a mesh. It rides out restarts, and keeps the process alive until `close`. */
export class Mesh {
  readonly #connection: Connection;
  readonly #requests: Requests;
  readonly #waiting: Waiting;

  /** Use `connect`. */
  constructor({ connection, requests, waiting }: Session) {
    this.#connection = connection;
    this.#requests = requests;
    this.#waiting = waiting;
  }

  /** Resolves once the job is stored. Use `wait` for its outcome. */
  submit(options: SubmitOptions): Promise<JobState> {
    return submitJob(this.#requests, options);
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

  /** The answer of the latest attempt, or of `attempt`. */
  output(jobId: string, options: { attempt?: number } & Abortable = {}): Promise<Output> {
    return this.#requests.query('output', { job_id: jobId, attempt: options.attempt }, options);
  }

  /** The reply as it is written, until the job is no longer open. */
  followOutput(jobId: string, options: Abortable = {}): AsyncGenerator<OutputEvent> {
    return followOutput(this.#requests, jobId, options.signal);
  }

  /** What the job was given to do. */
  task(jobId: string, options: Abortable = {}): Promise<Task> {
    return this.#requests.query('task', { job_id: jobId }, options);
  }

  /** Starts the next attempt of a job that is not open. A headless one then needs "jobwire retry". */
  retry(jobId: string, options: CommandOptions = {}): Promise<JobState> {
    return this.#requests.command('retry', { job_id: jobId }, options);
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
