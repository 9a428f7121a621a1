import { setTimeout as sleep } from 'node:timers/promises';
import { NAME_PATTERN, NAME_RULE } from '../protocol/basics.ts';
import { JobwireError } from '../protocol/errors.ts';
import type { JobState } from '../protocol/state.ts';
import { isOpen } from '../protocol/statuses.ts';
import { postAnswers } from './answers.ts';
import { Collector } from './collector.ts';
import type { Connection, Handler } from './connection.ts';
import { notRetained, onAbort, parseTrusted, RETAINED_MS, type Requests } from './requests.ts';

const COLLECT_MS = 200;

export interface WaitOptions {
  /** Sit out provisional statuses. */
  readonly final?: boolean;
  /** Also end when the job is blocked. */
  readonly until?: 'blocked';
  /** Called with each newer state. */
  readonly onState?: (state: JobState) => void;
  /** Ends the wait and leaves the job alone. */
  readonly signal?: AbortSignal;
}

export function endsWait(state: JobState, options: WaitOptions): boolean {
  if (isOpen(state.status)) return state.status === options.until;
  return state.final || !options.final;
}

/** The waits of one connection. They share one collector, as local waiters must collect (P2). */
export class Waiting {
  readonly #connection: Connection;
  readonly #requests: Requests;
  readonly #collector: Collector;
  #timer: NodeJS.Timeout | undefined;

  constructor(connection: Connection, requests: Requests) {
    this.#connection = connection;
    this.#requests = requests;
    this.#collector = new Collector(connection);
  }

  /**
   * P3: resolves with the first state that `ends`. It subscribes and then asks, and asks again
   * after each reconnection, so no outcome can fall between the two.
   */
  async until(
    jobId: string,
    ends: (state: JobState) => boolean,
    options: WaitOptions,
  ): Promise<JobState> {
    if (!NAME_PATTERN.test(jobId)) throw new JobwireError('BAD_USAGE', `A job id is ${NAME_RULE}.`);
    const over = new AbortController();
    try {
      return await new Promise<JobState>((resolve, reject) => {
        for (const signal of [options.signal, this.#connection.closed]) {
          over.signal.addEventListener('abort', onAbort(signal, reject));
        }
        this.#follow(jobId, { ends, resolve, reject, onState: options.onState }, over.signal);
      });
    } finally {
      over.abort();
    }
  }

  #follow(jobId: string, waiter: Waiter, over: AbortSignal): void {
    const connection = this.#connection;
    const atEnd = (undo: () => void): void => over.addEventListener('abort', undo);
    let latest: JobState | undefined;
    let workdir: string | null = null;
    const note = (state: JobState | undefined): void => {
      if (over.aborted || !state || state.revision <= (latest?.revision ?? 0)) return;
      latest = state;
      // A sealed job would refuse what a nameless collector sends, and the file would be gone.
      const trusted = connection.hasToken || !state.sealed;
      if (workdir === null && state.workdir !== null && !state.final && trusted) {
        workdir = state.workdir;
        atEnd(this.#collectFor(workdir, jobId));
      }
      if (workdir !== null && state.approvals.length > 0) postAnswers(workdir, jobId, state);
      waiter.onState?.(state);
    };
    const ask = async (): Promise<void> => {
      if (!connection.hasToken) return;
      note(
        await this.#requests.query('status', { job_id: jobId }, { signal: over, patient: true }),
      );
    };
    // A guess is not passed on while a fact may lie in the spool or the journal.
    const judge = async (): Promise<void> => {
      if (!latest || !waiter.ends(latest)) return;
      if (!latest.final) {
        const collected = await this.#collector.collect().catch(() => undefined);
        if (collected?.has(jobId) && !connection.hasToken)
          await sleep(RETAINED_MS, undefined, { ref: false });
        await ask();
      }
      if (waiter.ends(latest)) waiter.resolve(latest);
    };
    const hear: Handler = (_topic, payload) => {
      note(parseTrusted<JobState>(payload));
      judge().catch(waiter.reject);
    };
    const refresh = (): void => void ask().then(judge).catch(waiter.reject);
    const topic = connection.topics.of('state', jobId);
    atEnd(() => connection.unsubscribe(topic, hear));
    atEnd(connection.onReconnect(refresh));
    void connection.subscribe(topic, hear).then(async () => {
      if (connection.hasToken) return;
      await sleep(RETAINED_MS, undefined, { ref: false });
      if (!latest) waiter.reject(notRetained(jobId));
    });
    refresh();
  }

  #collectFor(workdir: string, jobId: string): () => void {
    const unwatch = this.#collector.watch(workdir, jobId);
    let collecting = false;
    this.#timer ??= setInterval(async () => {
      if (collecting) return;
      collecting = true;
      await this.#collector.collect().catch(() => undefined);
      collecting = false;
    }, COLLECT_MS);
    return () => {
      unwatch();
      if (!this.#collector.isIdle) return;
      clearInterval(this.#timer);
      this.#timer = undefined;
    };
  }
}

interface Waiter {
  readonly ends: (state: JobState) => boolean;
  readonly resolve: (state: JobState) => void;
  readonly reject: (reason: unknown) => void;
  readonly onState: WaitOptions['onState'];
}
