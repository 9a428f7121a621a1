import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { encode } from '../protocol/basics.ts';
import type { Inspection } from '../protocol/bridge.ts';
import type { CommandResults } from '../protocol/commands.ts';
import { JobwireError } from '../protocol/errors.ts';
import type { Output, QueryResults, Task } from '../protocol/queries.ts';
import type { Alert, Approval, HistoryEntry, JobState } from '../protocol/state.ts';
import type { Status } from '../protocol/statuses.ts';
import { splitTarget } from '../protocol/targets.ts';
import { followOutput, type OutputEvent } from './follow-output.ts';
import { Groups } from './groups.ts';
import { newId } from './ids.ts';
import { type EmitOptions, type Emitted, spoolAndSend } from './reports/emit.ts';
import { sendReport } from './reports/send-report.ts';
import type { CommandOptions, Requests } from './requests.ts';
import type { Session } from './session.ts';
import { type SubmitOptions, submitJob } from './submit.ts';
import { Members, pages, Reservations, Signals } from './team/team.ts';
import { Tokens } from './tokens.ts';
import type { Connection } from './transport/connection.ts';
import { endsWait, type Waiting, type WaitOptions } from './waiting.ts';

const FOLLOW_MS = 250;

export interface Abortable {
  readonly signal?: AbortSignal;
}

export interface DecisionOptions extends CommandOptions {
  /** For the agent that asked. */
  readonly reason?: string;
}

export interface SeenOptions extends CommandOptions {
  /** Refuse if the job's status, reason or attempt has changed since this revision. */
  readonly revision?: number;
}

/** A connection to a mesh. It rides out restarts, and keeps the process alive until `close`. */
export class Mesh {
  readonly members: Members;
  readonly groups: Groups;
  readonly reservations: Reservations;
  readonly signals: Signals;
  readonly tokens: Tokens;
  readonly #connection: Connection;
  readonly #requests: Requests;
  readonly #waiting: Waiting;

  /** Use `connect`. */
  constructor({ connection, requests, waiting }: Session) {
    this.#connection = connection;
    this.#requests = requests;
    this.#waiting = waiting;
    this.members = new Members(requests, async (target) => {
      const found = await this.inspect(target);
      return { pane: found.pane, target: `${found.bridge}/${found.target}` };
    });
    this.groups = new Groups(this, requests);
    this.reservations = new Reservations(requests);
    this.signals = new Signals(requests);
    this.tokens = new Tokens(requests);
  }

  /** Resolves once the job is stored. Use `wait` for its outcome. */
  submit(options: SubmitOptions): Promise<JobState> {
    return submitJob(this.#requests, options);
  }

  emit(options: EmitOptions): Promise<Emitted> {
    return spoolAndSend(options, (payload) => sendReport(this.#connection, options, payload));
  }

  /** Resolves when the job is no longer open, however it ended: look at `status`. */
  wait(jobId: string, options: WaitOptions = {}): Promise<JobState> {
    return this.#waiting.until(jobId, (state) => endsWait(state, options), options);
  }

  /** Resolves with the first state of the job that passes. */
  waitUntil(
    jobId: string,
    passes: (state: JobState) => boolean,
    options: Abortable = {},
  ): Promise<JobState> {
    return this.#waiting.until(jobId, passes, options);
  }

  status(jobId: string, options: Abortable = {}): Promise<JobState> {
    if (!this.#connection.hasToken) return this.#waiting.until(jobId, () => true, options);
    return this.#requests.query('status', { job_id: jobId }, options);
  }

  /** Every job that matches, oldest first. */
  list(options: { group?: string; status?: Status } & Abortable = {}): AsyncGenerator<JobState> {
    const { group, status } = options;
    return pages((after) => this.#requests.query('list', { group, status, after }, options));
  }

  /** A page of the whole mesh's history after a `seq`. With null it gives only the `last` seq. */
  history(after: number | null, options: Abortable = {}): Promise<QueryResults['history']> {
    return this.#requests.query('history', { after }, options);
  }

  /** The stored alerts after a `seq`, or since a time. */
  alerts(options: { after?: number; sinceMs?: number } & Abortable = {}): AsyncGenerator<Alert> {
    const start = options.after ?? Math.max(0, Math.floor(options.sinceMs ?? 0) * 1000 - 1);
    return pages((after) => this.#requests.query('alerts', { after }, options), start);
  }

  /** The requests that wait for a decision, oldest first. */
  approvals(options: Abortable = {}): Promise<Approval[]> {
    return this.#requests.query('approvals', {}, options);
  }

  approve(requestId: string, options: DecisionOptions = {}): Promise<Approval> {
    return this.#decide('approve', requestId, options);
  }

  deny(requestId: string, options: DecisionOptions = {}): Promise<Approval> {
    return this.#decide('deny', requestId, options);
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

  /** What the job's check last printed, or what it printed for `attempt`. */
  checkOutput(
    jobId: string,
    options: { attempt?: number } & Abortable = {},
  ): Promise<QueryResults['check_output']> {
    return this.#requests.query(
      'check_output',
      { job_id: jobId, attempt: options.attempt },
      options,
    );
  }

  /** Removes the worktree of a final job, once all in it is saved. If it stays, `work.kept` says why. */
  async clean(
    jobId: string,
    options: { force?: boolean } & CommandOptions = {},
  ): Promise<JobState> {
    const asked = await this.#requests.command(
      'clean',
      { job_id: jobId, force: options.force },
      options,
    );
    return this.waitUntil(
      jobId,
      ({ revision, chore }) => revision >= asked.revision && !chore,
      options,
    );
  }

  /** The reply as it is written, until the job is no longer open. */
  followOutput(jobId: string, options: Abortable = {}): AsyncGenerator<OutputEvent> {
    return followOutput(this.#requests, jobId, options.signal);
  }

  /** What the job was given to do. */
  task(jobId: string, options: Abortable = {}): Promise<Task> {
    return this.#requests.query('task', { job_id: jobId }, options);
  }

  /** Starts the next attempt of a job that is not open. One from a "jobwire run" that was not detached then needs "jobwire retry". */
  retry(jobId: string, options: { message?: string } & SeenOptions = {}): Promise<JobState> {
    return this.#requests.command(
      'retry',
      { job_id: jobId, message: options.message, revision: options.revision },
      options,
    );
  }

  /** Ends the job, and interrupts its agent unless `interrupt` is false. `by` is for its history, and by default this user. */
  cancel(
    jobId: string,
    options: { detail?: string; interrupt?: boolean; by?: string } & SeenOptions = {},
  ): Promise<JobState> {
    const {
      detail,
      interrupt,
      revision,
      by = `${process.env.USER ?? 'somebody'} on ${hostname()}`,
    } = options;
    return this.#requests.command(
      'cancel',
      { job_id: jobId, detail, interrupt, revision },
      { ...options, origin: { by } },
    );
  }

  /** Decides the outcome of a job that is not final. */
  resolve(
    jobId: string,
    status: 'completed' | 'error',
    options: { detail?: string } & CommandOptions = {},
  ): Promise<JobState> {
    const { detail } = options;
    return this.#requests.command('resolve', { job_id: jobId, status, detail }, options);
  }

  /** Every agent that a bridge can see. */
  agents(options: Abortable = {}): Promise<QueryResults['agents']> {
    return this.#requests.query('agents', {}, options);
  }

  /** Every bridge that the mesh knows, online or not. */
  bridges(options: Abortable = {}): Promise<QueryResults['bridges']> {
    return this.#requests.query('bridges', {}, options);
  }

  /** What the bridge makes of a pane just now, and why. */
  async inspect(
    target: string,
    options: { agent?: string } & Abortable = {},
  ): Promise<Inspection & { bridge: string }> {
    const { bridge } = await this.#requests.query('bridge', { target, host: hostname() }, options);
    const { topics, clientId } = this.#connection;
    const request_id = newId();
    const body = { target: splitTarget(target).local, agent: options.agent };
    const topic = topics.of('inspect', bridge, clientId);
    const advice = `Check that the bridge ${bridge} is running.`;
    const payload = encode({ request_id, body });
    const seen = await this.#requests.send<Inspection>(topic, request_id, payload, options, advice);
    return { ...seen, bridge };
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

  async #decide(
    name: 'approve' | 'deny',
    request_id: string,
    options: DecisionOptions,
  ): Promise<Approval> {
    const body = { request_id, reason: options.reason };
    const { approvals } = await this.#requests.command(name, body, options);
    const request = approvals.find((known) => known.request_id === request_id);
    if (request) return request;
    const message = `Request ${request_id} was decided long ago. "jobwire logs" has it.`;
    throw new JobwireError('CONFLICT', message);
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
