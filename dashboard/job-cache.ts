import { EventEmitter } from 'node:events';
import type { JobState } from '../protocol/state.ts';
import type { Fleet } from '../views/fleet.ts';
import { surroundingsFrom } from '../views/source.ts';
import type { Source } from './source.ts';

const MAX_JOBS = 20_000;
const EVICTED_AT_ONCE = 1000;
/** Nothing is published when `--keep` deletes a job, so the list is read again now and then. */
const RELIST_MS = 3_600_000;
/** More than any account quotes. */
const DETAIL_LENGTH = 6000;

function slim(state: JobState): JobState {
  const { detail } = state;
  // A copy, because a slice would keep the whole detail in memory.
  const isLong = detail !== null && detail.length > DETAIL_LENGTH;
  return {
    ...state,
    data: null,
    detail: isLong ? [...detail.slice(0, DETAIL_LENGTH)].join('') : detail,
  };
}

/** The state of each recent job, kept current, in the order in which they were submitted. */
export class JobCache {
  /** Tells of each job whose status has changed since the jobs were first read. */
  readonly moves: EventEmitter<{ move: [JobState] }> = new EventEmitter();
  private jobs = new Map<string, JobState>();
  private listing: Promise<void> | undefined;
  private listedAtMs = 0;

  constructor(private readonly source: Source) {
    source.news.on('state', (state) => {
      const before = this.jobs.get(state.job_id);
      if (this.take(state) && before?.status !== state.status) this.moves.emit('move', state);
    });
    source.news.on('reconnect', () => {
      this.listedAtMs = 0;
    });
  }

  async all(): Promise<ReadonlyMap<string, JobState>> {
    if (Date.now() - this.listedAtMs > RELIST_MS) {
      this.listing ??= this.list().finally(() => {
        this.listing = undefined;
      });
      await this.listing;
    }
    return this.jobs;
  }

  async fleet(): Promise<Fleet> {
    const [jobs, around] = await Promise.all([this.all(), surroundingsFrom(this.source.mesh)]);
    return { ...around, jobs, nowMs: Date.now() };
  }

  private async list(): Promise<void> {
    await this.source.listen();
    const unseen = new Set(this.jobs.keys());
    for await (const state of this.source.mesh.list()) {
      unseen.delete(state.job_id);
      this.take(state);
    }
    // News that came during the listing is out of order.
    const kept = [...this.jobs].filter(([id]) => !unseen.has(id));
    this.jobs = new Map(
      kept.sort(([, a], [, b]) => Date.parse(a.created_at) - Date.parse(b.created_at)),
    );
    this.listedAtMs = Date.now();
  }

  private take(state: JobState): boolean {
    const known = this.jobs.get(state.job_id);
    // The id of a deleted job can be used again, and its revisions then start anew.
    if (known?.created_at !== state.created_at) this.jobs.delete(state.job_id);
    else if (known.revision >= state.revision) return false;
    this.jobs.set(state.job_id, slim(state));
    if (!known && this.jobs.size > MAX_JOBS && this.jobs.size % EVICTED_AT_ONCE === 0) {
      const ended = [...this.jobs.values()].filter((job) => job.final);
      ended.sort((a, b) => (a.updated_at < b.updated_at ? -1 : 1));
      for (const { job_id } of ended.slice(0, this.jobs.size - MAX_JOBS)) this.jobs.delete(job_id);
    }
    return true;
  }
}
