import { NAME_PATTERN, NAME_RULE } from '../protocol/basics.ts';
import { setWithin } from '../protocol/bounded-map.ts';
import { badUsage } from '../protocol/errors.ts';
import type { JobState } from '../protocol/state.ts';
import { isOpen } from '../protocol/statuses.ts';
import { onAbort, withCleanUp } from './promises.ts';
import type { Requests } from './requests.ts';
import { Collector } from './spool/collector.ts';
import type { Connection } from './transport/connection.ts';
import { Wait, type WaitParts } from './wait.ts';

const COLLECT_MS = 200;
const REMEMBERED_JOBS = 10_000;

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
  readonly #parts: WaitParts;
  readonly #collector: Collector;
  /** The latest revision of each job that was waited for, the least recent first. */
  readonly #heard = new Map<string, number>();
  #timer: NodeJS.Timeout | undefined;

  constructor(connection: Connection, requests: Requests) {
    this.#collector = new Collector(connection);
    this.#parts = {
      connection,
      requests,
      watchSpool: (workdir, jobId) => this.#watchSpool(workdir, jobId),
      collect: () => this.#collector.collect(),
    };
  }

  /** Resolves with the first state that `ends`. */
  async until(
    jobId: string,
    ends: (state: JobState) => boolean,
    { signal, onState }: WaitOptions,
  ): Promise<JobState> {
    if (!NAME_PATTERN.test(jobId)) throw badUsage(`A job id is ${NAME_RULE}.`);
    return withCleanUp((resolve, reject, later) => {
      later(this.#parts.connection.onClose(reject));
      later(onAbort(signal, reject));
      const wait = new Wait(this.#parts, jobId, {
        ...{ ends, resolve, reject },
        heardBefore: this.#heard.get(jobId) ?? 0,
        onState: (state) => {
          this.#remember(state);
          onState?.(state);
        },
      });
      later(() => wait.end());
    });
  }

  #remember({ job_id, revision }: JobState): void {
    const latest = Math.max(revision, this.#heard.get(job_id) ?? 0);
    this.#heard.delete(job_id);
    setWithin(REMEMBERED_JOBS, this.#heard, job_id, latest);
  }

  #watchSpool(workdir: string, jobId: string): () => void {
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
