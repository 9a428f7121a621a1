import type { Store } from '../../store/store.ts';
import type { Job } from '../rules/job.ts';
import type { Undo } from './undo.ts';

/** A repeat is known as such among this many of a job's latest reports. */
const MAX_PER_JOB = 10_000;
const PAGE = 100;

/** The reports that each job has had (J5). The history holds them; this is its cache. */
export class Fingerprints {
  private readonly byJob = new Map<string, Set<string>>();

  constructor(private readonly undo: Undo) {}

  async load(store: Store, job: Job): Promise<void> {
    const { id } = job;
    if (this.byJob.has(id)) return;
    this.byJob.set(id, new Set());
    // Some steps are not reports, hence the slack.
    let after = Math.max(0, job.steps - job.skippedSteps - 2 * MAX_PER_JOB);
    while (after < job.steps) {
      const entries = await store.jobHistory(id, after, PAGE);
      for (const { fingerprint } of entries) if (fingerprint) this.add(id, fingerprint);
      after = entries.length < PAGE ? job.steps : (entries.at(-1)?.revision ?? job.steps);
    }
  }

  /** For a job that has no history to load. */
  begin(jobId: string): void {
    this.byJob.set(jobId, new Set());
  }

  has(jobId: string, fingerprint: string): boolean {
    return this.byJob.get(jobId)?.has(fingerprint) ?? false;
  }

  add(jobId: string, fingerprint: string): void {
    const known = this.byJob.get(jobId)?.add(fingerprint);
    this.undo.add(() => known?.delete(fingerprint));
    if (known && known.size > MAX_PER_JOB) known.delete(known.values().next().value ?? '');
  }

  drop(jobId: string): void {
    this.byJob.delete(jobId);
  }
}
