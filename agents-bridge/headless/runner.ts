import type { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { Mesh } from '../../client/mesh.ts';
import type { Session } from '../../client/session.ts';
import { encode } from '../../protocol/basics.ts';
import { formatDuration } from '../../protocol/durations.ts';
import { hasCode, messageOf } from '../../protocol/errors.ts';
import type { Limits } from '../../protocol/limits.ts';
import type { Run } from '../../protocol/runs.ts';
import type { JobState } from '../../protocol/state.ts';
import { isOpen } from '../../protocol/statuses.ts';
import { fetchPrompt } from '../prompt.ts';
import { Attempt } from './attempt.ts';
import { backOffMs, usualBackOffMs } from './back-off.ts';
import { Beats } from './beats.ts';
import { briefingFor } from './briefing.ts';
import { type Conclusion, conclude, type Result } from './conclusion.ts';
import type { RecordedInput } from './recorded-input.ts';

/** How long the last checkpoint waits for a mesh that is away. The result has the spool. */
const FLUSH_MS = 10_000;

export interface RunnerParts {
  readonly session: Session;
  readonly run: Run;
  readonly limits: Limits;
  /** Undefined leaves the command our stdin. */
  readonly input: Pick<RecordedInput, 'replay' | 'canReplay'> | undefined;
  /** Resolves when the command has input that was not stored with it. */
  readonly unstoredInput?: Promise<void>;
  readonly stdout: Writable;
  readonly watchdogArgv: readonly string[];
  tell(line: string): void;
}

/** Whether the mesh has ended this attempt by a decision or its deadline. A report leaves it to finish. */
function isCalledOff(state: JobState, attempt: number): boolean {
  if (state.attempt > attempt && (state.cause === 'check_failed' || state.cause === 'conflict'))
    return false;
  return (
    state.attempt > attempt || state.reason === 'deadline' || state.evidence.kind === 'decision'
  );
}

/** D1: a command that had to be sent again is answered with the job as it is now, which may have moved on. */
function isStillWanted(reply: JobState, attempt: number): boolean {
  return reply.attempt === attempt && !isCalledOff(reply, attempt);
}

/** Runs a headless job's attempts, and reports how they end. */
export class Runner {
  private readonly mesh: Mesh;
  /** Aborts when no further attempt is wanted. */
  private readonly halt = new AbortController();
  private readonly interrupted = new AbortController();
  private attempt: Attempt | undefined;
  private signalled: NodeJS.Signals | undefined;
  private calledOff = false;
  private retrying = false;

  constructor(
    private readonly parts: RunnerParts,
    private state: JobState,
  ) {
    this.mesh = new Mesh(parts.session);
  }

  /** Passes a signal on. One that asks to stop cancels the job, and a second ends the command. */
  signal(name: NodeJS.Signals): void {
    const stops = name === 'SIGINT' || name === 'SIGTERM' || name === 'SIGHUP';
    if (stops && this.signalled) this.attempt?.stop();
    else this.attempt?.signal(name);
    if (!stops) return;
    this.signalled = name;
    this.halt.abort();
    this.interrupted.abort();
  }

  async run(): Promise<void> {
    while ((await this.passGates()) && (await this.runOnce()) && (await this.isSentBack()));
  }

  /** V2: waits for the job's check and landing, and tells whether they have the command go again. */
  private async isSentBack(): Promise<boolean> {
    const { attempt, work, check } = this.state;
    if (!work && !check) return false;
    const isDecided = (state: JobState): boolean =>
      state.attempt > attempt || !isOpen(state.status);
    const state = await this.until(isDecided);
    if (!state || state.attempt === attempt || state.cause === 'retry' || state.final) return false;
    this.state = state;
    this.parts.tell(
      `${state.evidence.kind === 'restart' ? state.evidence.detail : ''} Attempt ${state.attempt} follows.`,
    );
    if (this.parts.input?.canReplay !== false) return true;
    await this.cancel('Its input was too large to be given again.');
    return false;
  }

  /** Undefined if a signal came first, which cancels the job. */
  private async until(passes: (state: JobState) => boolean): Promise<JobState | undefined> {
    const state = await unlessConflict(
      this.parts.session.waiting.until(this.state.job_id, passes, {
        signal: this.interrupted.signal,
      }),
    );
    if (!state) await this.cancel();
    return state;
  }

  /** False if another runner has the attempt (D1), or it has been called off. */
  private async runOnce(): Promise<boolean> {
    const { requests, waiting } = this.parts.session;
    const { job_id, attempt } = this.state;
    const started = await unlessConflict(requests.command('start', { job_id, attempt }, {}));
    if (!started) {
      this.parts.tell(`Job ${job_id} has been started before, so the command is not run again.`);
      return false;
    }
    if (!isStillWanted(started, attempt)) return false;
    const over = new AbortController();
    const calledOff = (state: JobState): boolean =>
      isCalledOff(state, this.state.attempt + Number(this.retrying));
    waiting.until(job_id, calledOff, { signal: over.signal }).then(
      () => {
        this.calledOff = true;
        this.halt.abort();
        this.attempt?.stop();
      },
      () => undefined,
    );
    try {
      for (let retries = 0; await this.runAttempt(retries); retries++);
    } finally {
      over.abort();
    }
    return !this.signalled;
  }

  /** Waits for the jobs that it follows, its paths and its worktree. False if it ended meanwhile. */
  private async passGates(): Promise<boolean> {
    const isGated = ({ status, reason, started_at }: JobState): boolean =>
      isOpen(status) && started_at === null && reason !== null;
    if (!isGated(this.state)) return true;
    this.state = (await this.until((state) => !isGated(state))) ?? this.state;
    return this.state.status === 'pending' && !this.signalled;
  }

  private async cancel(detail = `The runner got ${this.signalled}.`): Promise<void> {
    await unlessConflict(this.mesh.cancel(this.state.job_id, { detail, by: 'its runner' }));
  }

  /** Tells whether another attempt has been begun. */
  private async runAttempt(retries: number): Promise<boolean> {
    const { session, run, limits, input } = this.parts;
    const { connection } = session;
    const topic = connection.topics.of('stream', this.state.job_id);
    const beats = new Beats(
      (beat) => connection.publish(topic, encode(beat)),
      this.state.attempt,
      limits,
    );
    void this.parts.unstoredInput?.then(() => beats.unstoredInput());
    if (retries > 0)
      await sleep(backOffMs(retries), null, { signal: this.halt.signal }).catch(() => null);
    const conclusion = this.halt.signal.aborted ? undefined : await this.conclude(beats);

    const verdict = conclusion?.verdict;
    const succeeded = verdict && 'report' in verdict && verdict.report.event === 'completed';
    const wanted = !this.halt.signal.aborted && retries < run.retries && input?.canReplay !== false;
    const why = wanted ? conclusion?.retryBecause : undefined;
    if (!why && verdict && 'stall' in verdict) beats.stall(verdict.stall);
    await beats.close(why || (verdict && 'stall' in verdict) ? 6 * FLUSH_MS : FLUSH_MS);
    if (why) return this.retry(why, usualBackOffMs(retries + 1));
    if (this.signalled && !succeeded) {
      await this.cancel();
    } else if (verdict && 'report' in verdict && (succeeded || !this.calledOff)) {
      await this.report(verdict.report);
    }
    return false;
  }

  private async conclude(beats: Beats): Promise<Conclusion | undefined> {
    const { session, run, limits, stdout, watchdogArgv } = this.parts;
    const { job_id, attempt, usage } = this.state;
    const folder = this.state.workdir ?? process.cwd();
    const briefing = briefingFor(run.format, await this.briefing(), job_id, folder);
    const { address, topics } = session.connection;
    const env = {
      ...process.env,
      ...{ JOBWIRE_TOKEN: undefined, JOBWIRE_TOKEN_FILE: undefined },
      ...{ JOBWIRE_JOB: job_id, JOBWIRE_ATTEMPT: String(attempt), JOBWIRE_WORKDIR: folder },
      ...{ JOBWIRE_FEEDBACK: undefined, ...briefing.variables },
      ...{ JOBWIRE_URL: address.url, JOBWIRE_PREFIX: topics.prefix },
    };
    const own = this.parts.input?.replay();
    const input = briefing.input ? followedBy(own, briefing.input) : own;
    const command = { cwd: folder, env, watchdogArgv, input };
    const job = {
      jobId: job_id,
      attempt,
      workdir: folder,
      url: address.url,
      prefix: topics.prefix,
    };
    this.attempt = new Attempt({ job, run, limits, spent: usage, beats, stdout, command });
    try {
      const ending = await this.attempt.run();
      // A command that is told to stop may exit 0 with its work unfinished.
      const cutShort = (run.format === 'text' || ending.waited) && this.halt.signal.aborted;
      return cutShort ? undefined : conclude(run, ending);
    } catch (error) {
      const detail = messageOf(error);
      return { verdict: { report: { event: 'error', reason: 'cannot_run', detail } } };
    } finally {
      this.attempt = undefined;
    }
  }

  private async briefing(): Promise<string> {
    const { job_id, attempt, after, cause } = this.state;
    // A mesh that tells no cause is too old to be asked.
    if (cause === undefined || (attempt === 1 && after.length === 0)) return '';
    const { requests } = this.parts.session;
    return fetchPrompt(
      (input) => requests.query('briefing', { job_id, input }, { patient: true }),
      this.state,
    );
  }

  private async retry(why: string, pauseMs: number): Promise<boolean> {
    const { job_id, attempt } = this.state;
    const options = { signal: this.halt.signal, patient: true };
    this.retrying = true;
    const body = { job_id, automatic: { attempt, why } };
    const next = await unlessConflict(this.parts.session.requests.command('retry', body, options));
    this.retrying = false;
    if (!next || !isStillWanted(next, attempt + 1)) return false;
    this.state = next;
    const pause = formatDuration(pauseMs);
    this.parts.tell(
      `Attempt ${attempt} failed, so disregard its output. Trying again in about ${pause}. ${why}`,
    );
    return true;
  }

  private async report(result: Result): Promise<void> {
    const { job_id: jobId, attempt } = this.state;
    const workdir = this.state.workdir ?? undefined;
    const emitted = await this.mesh.emit({ ...result, jobId, attempt, workdir });
    if (emitted.via === 'spool')
      this.parts.tell(`The mesh is away, so the result waits in ${emitted.path}.`);
  }
}

async function* followedBy(
  input: AsyncIterable<Buffer> | undefined,
  text: string,
): AsyncGenerator<Buffer> {
  yield* input ?? [];
  yield Buffer.from(text);
}

async function unlessConflict<Result>(request: Promise<Result>): Promise<Result | undefined> {
  try {
    return await request;
  } catch (error) {
    const aborted = error instanceof Error && error.name === 'AbortError';
    if (aborted || hasCode(error, 'CONFLICT')) return undefined;
    throw error;
  }
}
