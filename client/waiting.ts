import { setMaxListeners } from 'node:events';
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
/** A retained state follows the SUBACK at once. Without one the job is old, or unknown. */
const ASK_AFTER_MS = 20;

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
   * P3: resolves with the first state that `ends`. It subscribes, and asks if no state is retained,
   * and again after each reconnection, so no outcome can fall between the two.
   */
  async until(
    jobId: string,
    ends: (state: JobState) => boolean,
    options: WaitOptions,
  ): Promise<JobState> {
    if (!NAME_PATTERN.test(jobId)) throw new JobwireError('BAD_USAGE', `A job id is ${NAME_RULE}.`);
    const span: Span = { over: false, undo: [] };
    try {
      return await new Promise<JobState>((resolve, reject) => {
        span.undo.push(this.#connection.onClose(reject));
        span.undo.push(onAbort(options.signal, reject));
        this.#follow(jobId, { ends, resolve, reject, onState: options.onState }, span);
      });
    } finally {
      span.over = true;
      for (const step of span.undo) step();
    }
  }

  #follow(jobId: string, waiter: Waiter, span: Span): void {
    const connection = this.#connection;
    let latest: JobState | undefined;
    let workdir: string | null = null;
    // The broker may still retain the outcome of an attempt that has been retried since.
    let current = false;
    const note = (state: JobState | undefined): void => {
      if (span.over || !state || state.revision <= (latest?.revision ?? 0)) return;
      latest = state;
      current ||= !state.final;
      // A sealed job would refuse what a nameless collector sends, and the file would be gone.
      const trusted = connection.hasToken || !state.sealed;
      if (workdir === null && state.workdir !== null && !state.final && trusted) {
        workdir = state.workdir;
        span.undo.push(this.#collectFor(workdir, jobId));
      }
      if (workdir !== null && state.approvals.length > 0) postAnswers(workdir, jobId, state);
      waiter.onState?.(state);
    };
    const ask = async (): Promise<void> => {
      note(await this.#ask(jobId, span));
      current = true;
    };
    // A guess is not passed on while a fact may lie in the spool or the journal.
    const judge = async (): Promise<void> => {
      if (!latest || !waiter.ends(latest)) return;
      if (!latest.final) {
        const collected = await this.#collector.collect().catch(() => undefined);
        if (collected?.has(jobId) && !connection.hasToken)
          await sleep(RETAINED_MS, undefined, { ref: false });
        await ask();
      } else if (!current) {
        await ask();
      }
      if (waiter.ends(latest)) waiter.resolve(latest);
    };
    let refreshed: Promise<void> | undefined;
    let queued = false;
    // One under way and one to follow, however often a mesh that cannot answer drops us.
    const refresh = (): void => {
      if (queued) return;
      const run = (): Promise<void> => {
        queued = false;
        return ask().then(judge).catch(waiter.reject);
      };
      queued = true;
      refreshed = refreshed ? refreshed.then(run) : run();
    };
    const hear: Handler = (_topic, payload) => {
      note(parseTrusted<JobState>(payload));
      if (payload.length > 0) judge().catch(waiter.reject);
      else refresh();
    };
    const topic = connection.topics.of('state', jobId);
    span.undo.push(() => connection.unsubscribe(topic, hear), connection.onReconnect(refresh));
    void connection.subscribe(topic, hear).then(() => {
      if (span.over) return;
      const { hasToken } = connection;
      const missing = hasToken ? refresh : () => waiter.reject(notRetained(jobId));
      const timer = setTimeout(() => latest || missing(), hasToken ? ASK_AFTER_MS : RETAINED_MS);
      span.undo.push(() => clearTimeout(timer));
    });
  }

  async #ask(jobId: string, span: Span): Promise<JobState | undefined> {
    if (span.over || !this.#connection.hasToken) return undefined;
    if (!span.asking) {
      const asking = new AbortController();
      setMaxListeners(0, asking.signal);
      span.asking = asking.signal;
      span.undo.push(() => asking.abort());
    }
    return this.#requests.query(
      'status',
      { job_id: jobId },
      { signal: span.asking, patient: true },
    );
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

/** How long one wait lasts, and what is to be undone at its end. */
interface Span {
  over: boolean;
  readonly undo: (() => void)[];
  asking?: AbortSignal;
}
