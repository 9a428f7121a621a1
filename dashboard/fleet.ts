import { EventEmitter } from 'node:events';
import type { JobState } from '../protocol/state.ts';
import type { JobRow } from './payloads.ts';
import { rowOf } from './row.ts';
import type { Source } from './source.ts';

const MAX_JOBS = 20_000;
const EVICTED_AT_ONCE = 1000;
/** Nothing is published when `--keep` deletes a job, so the list is read again now and then. */
const RELIST_MS = 3_600_000;

/** A row for each recent job, kept current, and what has changed since a reader last looked. */
export class Fleet {
  /** Tells of each job whose status has changed since the fleet was first read. */
  readonly moves: EventEmitter<{ move: [JobState] }> = new EventEmitter();
  private readonly jobs = new Map<string, { row: JobRow; version: number }>();
  private version = 0;
  private removedAtVersion = 0;
  private listing: Promise<void> | undefined;
  private listedAtMs = 0;

  constructor(private readonly source: Source) {
    source.news.on('state', (state) => {
      const before = this.jobs.get(state.job_id)?.row;
      if (this.take(state) && before?.status !== state.status) this.moves.emit('move', state);
    });
    source.news.on('reconnect', () => {
      this.listedAtMs = 0;
    });
  }

  /** Give the `version` of the last answer, or -1 for every job. */
  async since(version: number): Promise<{ version: number; all: boolean; jobs: JobRow[] }> {
    if (Date.now() - this.listedAtMs > RELIST_MS) {
      this.listing ??= this.list().finally(() => {
        this.listing = undefined;
      });
      await this.listing;
    }
    const all = version < this.removedAtVersion;
    const jobs: JobRow[] = [];
    for (const job of this.jobs.values()) if (all || job.version > version) jobs.push(job.row);
    return { version: this.version, all, jobs };
  }

  private async list(): Promise<void> {
    await this.source.listen();
    const unseen = new Set(this.jobs.keys());
    for await (const state of this.source.mesh.list()) {
      unseen.delete(state.job_id);
      this.take(state);
    }
    this.remove([...unseen]);
    this.listedAtMs = Date.now();
  }

  private take(state: JobState): boolean {
    const known = this.jobs.get(state.job_id)?.row;
    // The id of a deleted job can be used again, and its revisions then start anew.
    if (known?.created_at === state.created_at && known.revision >= state.revision) return false;
    this.jobs.set(state.job_id, { row: rowOf(state), version: ++this.version });
    if (!known && this.jobs.size > MAX_JOBS && this.jobs.size % EVICTED_AT_ONCE === 0) {
      const ended = [...this.jobs.values()].map(({ row }) => row).filter((row) => row.final);
      ended.sort((a, b) => (a.updated_at < b.updated_at ? -1 : 1));
      this.remove(ended.slice(0, this.jobs.size - MAX_JOBS).map((row) => row.job_id));
    }
    return true;
  }

  private remove(jobIds: readonly string[]): void {
    for (const jobId of jobIds) this.jobs.delete(jobId);
    if (jobIds.length > 0) this.removedAtVersion = ++this.version;
  }
}
