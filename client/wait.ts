import { setTimeout as sleep } from 'node:timers/promises';
import { parseJson } from '../protocol/basics.ts';
import { errorOf, unknownJob } from '../protocol/errors.ts';
import type { JobState } from '../protocol/state.ts';
import { notRetained, RETAINED_MS, type Requests } from './requests.ts';
import { postAnswers } from './spool/answers.ts';
import type { Connection } from './transport/connection.ts';

/** A retained state follows the SUBACK at once. Without one the job is old, or unknown. */
const ASK_AFTER_MS = 20;

/** What the waits of a connection share. */
export interface WaitParts {
  readonly connection: Connection;
  readonly requests: Requests;
  /** Has the job's spool collected from now on. Gives the undo. */
  watchSpool(workdir: string, jobId: string): () => void;
  /** Gives the jobs that had something in their spools. */
  collect(): Promise<Set<string>>;
}

export interface Waiter {
  /** The job's latest revision that earlier waits have heard on this connection, or 0. */
  readonly heardBefore: number;
  readonly ends: (state: JobState) => boolean;
  readonly resolve: (state: JobState) => void;
  readonly reject: (reason: unknown) => void;
  readonly onState: (state: JobState) => void;
}

/**
 * P3: follows one job to the first state that `ends`. It subscribes, and asks if no state is
 * retained and after each reconnection, so no outcome can fall between the two.
 */
export class Wait {
  readonly #parts: WaitParts;
  readonly #jobId: string;
  readonly #waiter: Waiter;
  readonly #undo: (() => void)[] = [];
  readonly #ended = new AbortController();
  #latest: JobState | undefined;
  /** Until then, a final state may be what the broker retains of an attempt that was retried. */
  #isCurrent = false;
  #workdir: string | null = null;
  #refreshed: Promise<void> = Promise.resolve();
  #isRefreshQueued = false;

  constructor(parts: WaitParts, jobId: string, waiter: Waiter) {
    this.#parts = parts;
    this.#jobId = jobId;
    this.#waiter = waiter;
    const { connection } = parts;
    const topic = connection.topics.of('state', jobId);
    const hear = (_topic: string, payload: Buffer): void => {
      this.#note(parseJson<JobState>(payload));
      if (payload.length > 0) this.#judge().catch(waiter.reject);
      else this.#refresh();
    };
    this.#undo.push(
      () => connection.unsubscribe(topic, hear),
      connection.onReconnect(() => this.#refresh()),
    );
    void connection.subscribe(topic, hear).then(() => this.#expectRetained());
  }

  end(): void {
    this.#ended.abort('The wait is over.');
    for (const step of this.#undo) step();
  }

  #expectRetained(): void {
    if (this.#ended.signal.aborted) return;
    const { hasToken } = this.#parts.connection;
    const check = (): void => {
      if (this.#latest) return;
      if (hasToken) this.#refresh();
      else this.#waiter.reject(notRetained(this.#jobId));
    };
    const timer = setTimeout(check, hasToken ? ASK_AFTER_MS : RETAINED_MS);
    this.#undo.push(() => clearTimeout(timer));
  }

  #note(state: JobState | undefined): void {
    if (this.#ended.signal.aborted || !state || state.revision <= (this.#latest?.revision ?? 0))
      return;
    this.#latest = state;
    // A late copy of what an earlier wait has heard shows nothing of how the job stands now.
    this.#isCurrent ||= !state.final && state.revision > this.#waiter.heardBefore;
    // A sealed job would refuse what a nameless collector sends, and the file would be gone.
    const trusted = this.#parts.connection.hasToken || !state.sealed;
    if (this.#workdir === null && state.workdir !== null && !state.final && trusted) {
      this.#workdir = state.workdir;
      this.#undo.push(this.#parts.watchSpool(state.workdir, this.#jobId));
    }
    if (this.#workdir !== null && state.approvals.length > 0) {
      postAnswers(this.#workdir, this.#jobId, state);
    }
    this.#waiter.onState(state);
  }

  /** A guess is not passed on while a fact may lie in the spool or the journal. */
  async #judge(): Promise<void> {
    const { ends, resolve } = this.#waiter;
    if (!this.#latest || !ends(this.#latest)) return;
    if (!this.#latest.final) {
      const collected = await this.#parts.collect().catch(() => undefined);
      if (collected?.has(this.#jobId) && !this.#parts.connection.hasToken) {
        await sleep(RETAINED_MS, undefined, { ref: false });
      }
      await this.#ask();
    } else if (!this.#isCurrent) {
      await this.#ask();
    }
    if (ends(this.#latest)) resolve(this.#latest);
  }

  /** One is under way and one follows, however often a mesh that cannot answer drops us. */
  #refresh(): void {
    if (this.#isRefreshQueued) return;
    this.#isRefreshQueued = true;
    this.#refreshed = this.#refreshed
      .then(async () => {
        this.#isRefreshQueued = false;
        await this.#ask();
        await this.#judge();
      })
      .catch(this.#waiter.reject);
  }

  async #ask(): Promise<void> {
    const { connection, requests } = this.#parts;
    if (!this.#ended.signal.aborted && connection.hasToken) {
      const options = { signal: this.#ended.signal, patient: true };
      const state = await requests.query('status', { job_id: this.#jobId }, options);
      // `--keep` has deleted our job, and this is a later one with its id.
      if (
        this.#latest &&
        this.#latest.created_at !== state.created_at &&
        state.revision <= this.#latest.revision
      )
        throw errorOf(unknownJob(this.#jobId));
      this.#note(state);
    }
    this.#isCurrent = true;
  }
}
