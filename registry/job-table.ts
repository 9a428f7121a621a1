import { isOpen } from '../protocol/statuses.ts';
import type { Store, WrittenRecord } from '../store/store.ts';
import { dueAtMs } from './rules/clocks.ts';
import type { Job } from './rules/job.ts';
import { isInQueue } from './rules/queue.ts';

export const JOB = 'job';

/** A job as subscribers last saw it and as they must see it now. Undefined is not at all. */
export interface JobChange {
  readonly before: Job | undefined;
  readonly after: Job | undefined;
}

const STANDING = ['attempt', 'status', 'reason', 'final'] as const;

export function hasMoved({ before, after }: JobChange): boolean {
  return STANDING.some((field) => before?.state[field] !== after?.state[field]);
}

export function finalAtMs(job: Job): number | undefined {
  return job.state.final ? Date.parse(job.state.updated_at) : undefined;
}

function include(ids: Set<string>, id: string, belongs: boolean): void {
  if (belongs) ids.add(id);
  else ids.delete(id);
}

/** The live jobs, indexed for the sweep and the queues, and archived ones that a batch needs. */
export class JobTable {
  readonly #live = new Map<string, Job>();
  readonly #borrowed = new Map<string, Job>();
  readonly #before = new Map<string, Job | undefined>();
  readonly #dueAtMs = new Map<string, number>();
  readonly #queues = new Map<string, Set<string>>();
  readonly #adopted = new Set<string>();
  /** In the order in which they became final. */
  readonly #final = new Set<string>();
  readonly #gated = { reserving: new Set<string>(), pooled: new Set<string>() };
  #nextDueAtMs = Infinity;

  async load(store: Store): Promise<void> {
    const jobs = await store.live<Job>(JOB);
    const orderOf = (job: Job): number => finalAtMs(job) ?? job.rank;
    for (const job of jobs.sort((a, b) => orderOf(a) - orderOf(b))) this.#index(job);
  }

  /** Makes archived jobs available until the next `drain`. */
  async borrow(store: Store, ids: Iterable<string>): Promise<void> {
    const missing = [...new Set(ids)].filter((id) => !this.get(id));
    for (const job of await store.get<Job>(JOB, missing)) {
      if (job) this.#borrowed.set(job.state.job_id, job);
    }
  }

  get(id: string): Job | undefined {
    return this.#live.get(id) ?? this.#borrowed.get(id);
  }

  live(): Job[] {
    return [...this.#live.values()];
  }

  get unfinishedCount(): number {
    return this.#live.size - this.#final.size;
  }

  /** Jobs that reports created and that are not final (J14). */
  get adoptedCount(): number {
    return this.#adopted.size;
  }

  get finalCount(): number {
    return this.#final.size;
  }

  oldestFinal(): Job | undefined {
    const [id] = this.#final;
    return id === undefined ? undefined : this.#live.get(id);
  }

  queueOf(pane: string): Job[] {
    return [...(this.#queues.get(pane) ?? [])].flatMap((id) => this.#live.get(id) ?? []);
  }

  /** The open jobs that wait at this gate, in their order. */
  at(gate: 'reserving' | 'pooled'): Job[] {
    return [...this.#gated[gate]]
      .flatMap((id) => this.#live.get(id) ?? [])
      .sort((a, b) => a.turn - b.turn);
  }

  /** No job is due before this. */
  get nextDueAtMs(): number {
    return this.#nextDueAtMs;
  }

  due(meshMs: number): Job[] {
    if (meshMs < this.#nextDueAtMs) return [];
    const due: Job[] = [];
    this.#nextDueAtMs = Infinity;
    for (const [id, atMs] of this.#dueAtMs) {
      const job = atMs <= meshMs ? this.#live.get(id) : undefined;
      if (job) due.push(job);
      this.#nextDueAtMs = Math.min(this.#nextDueAtMs, atMs);
    }
    return due;
  }

  isChanged(id: string): boolean {
    return this.#before.has(id);
  }

  put(job: Job): void {
    const id = job.state.job_id;
    this.#remember(id);
    if (this.#borrowed.has(id) && job.state.final) {
      this.#borrowed.set(id, job);
    } else {
      this.#borrowed.delete(id);
      this.#index(job);
    }
  }

  /** Takes a job out of memory and off the retained topics. It stays in the store. */
  archive(job: Job): void {
    this.forget(job);
    this.#borrowed.set(job.state.job_id, job);
  }

  forget(job: Job): void {
    const id = job.state.job_id;
    this.#remember(id);
    this.#leaveQueue(job);
    for (const index of [this.#live, this.#borrowed, this.#dueAtMs, this.#final]) index.delete(id);
  }

  drain(): { records: WrittenRecord[]; changes: JobChange[] } {
    const records: WrittenRecord[] = [];
    const changes: JobChange[] = [];
    for (const [id, before] of this.#before) {
      const job = this.get(id);
      changes.push({ before, after: this.#live.get(id) });
      if (!job) continue;
      const index = { rank: job.rank, tag: job.state.group };
      const live = this.#live.has(id);
      const was = before && { value: before, live: true, endedAtMs: finalAtMs(before) };
      records.push({ kind: JOB, id, value: job, live, index, endedAtMs: finalAtMs(job), was });
    }
    this.#before.clear();
    this.#borrowed.clear();
    return { records, changes };
  }

  #remember(id: string): void {
    if (!this.#before.has(id)) this.#before.set(id, this.#live.get(id));
  }

  #index(job: Job): void {
    const id = job.state.job_id;
    const old = this.#live.get(id);
    if (old) this.#leaveQueue(old);
    this.#live.set(id, job);
    if (job.seat && isInQueue(job)) {
      this.#queues.set(
        job.seat.pane,
        (this.#queues.get(job.seat.pane) ?? new Set<string>()).add(id),
      );
    }
    const gate = isOpen(job.state.status) ? job.stage : undefined;
    include(this.#gated.reserving, id, gate === 'reserving');
    include(this.#gated.pooled, id, gate === 'pooled');
    const atMs = dueAtMs(job);
    if (atMs === Infinity) this.#dueAtMs.delete(id);
    else this.#dueAtMs.set(id, atMs);
    this.#nextDueAtMs = Math.min(this.#nextDueAtMs, atMs);
    include(this.#final, id, job.state.final);
    include(this.#adopted, id, job.adopted && !job.state.final);
  }

  #leaveQueue({ seat, state }: Job): void {
    const queue = seat && this.#queues.get(seat.pane);
    if (queue?.delete(state.job_id) && queue.size === 0 && seat) this.#queues.delete(seat.pane);
  }
}
