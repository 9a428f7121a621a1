import { JOB, type Store, type StoredRecord } from '../../store/store.ts';
import { dueAtMs } from '../rules/clocks.ts';
import { isAdopted } from '../rules/create.ts';
import { isSound } from '../rules/damage.ts';
import { hasPrompt, isAtRest, type Job } from '../rules/job.ts';
import { queueOf } from '../rules/queue.ts';
import { statusOf } from '../rules/state.ts';
import { GroupIndex } from './group-index.ts';
import type { Undo } from './undo.ts';

/** A job as subscribers last saw it and as they must see it now. Undefined is not at all. */
export interface JobChange {
  readonly before: Job | undefined;
  readonly after: Job | undefined;
}

export function hasMoved({ before, after }: JobChange): boolean {
  if (!before || !after) return before !== after;
  const [was, is] = [statusOf(before), statusOf(after)];
  const isSame = was.status === is.status && was.reason === is.reason;
  return !isSame || before.phase !== after.phase || before.attempt.number !== after.attempt.number;
}

export function finalAtMs(job: Job): number | undefined {
  return isAtRest(job) ? Date.parse(job.updatedAt) : undefined;
}

function include(ids: Set<string>, id: string, belongs: boolean): void {
  if (belongs) ids.add(id);
  else ids.delete(id);
}

/** The live jobs, indexed for the sweep and the queues, and archived ones that a batch needs. */
export class JobTable {
  private readonly jobs = new Map<string, Job>();
  private readonly borrowed = new Map<string, Job>();
  /** The changed jobs, each as it was live at the last commit, if it was. */
  private readonly before = new Map<string, Job | null>();
  private readonly dueAtMs = new Map<string, number>();
  private readonly queues = new Map<string, Set<string>>();
  private readonly adopted = new Set<string>();
  /** `final` is in the order in which they became so. */
  private readonly inPhase = {
    reserving: new Set<string>(),
    pool: new Set<string>(),
    capacity: new Set<string>(),
    final: new Set<string>(),
  };
  readonly groups = new GroupIndex();
  private readonly limited = new Set<string>();
  /** Rises when a job begins or ceases to wait for paths. */
  reservingVersion = 0;
  /** No job is due before this. */
  nextDueAtMs = Infinity;

  constructor(private readonly undo: Undo) {}

  async load(store: Store): Promise<void> {
    const jobs = await store.live(JOB, isSound);
    const orderOf = (job: Job): number => finalAtMs(job) ?? job.rank;
    for (const job of jobs.sort((a, b) => orderOf(a) - orderOf(b))) this.index(job.id, job);
  }

  /** Makes archived jobs available until the next `drain`. */
  async borrow(store: Store, ids: Iterable<string>): Promise<void> {
    const missing = [...new Set(ids)].filter((id) => !this.get(id));
    const found = await store.get(JOB, missing, isSound);
    for (const job of found) if (job) this.borrowed.set(job.id, job);
  }

  get(id: string): Job | undefined {
    return this.jobs.get(id) ?? this.borrowed.get(id);
  }

  /** Those of these jobs that are at hand. */
  getAll(ids: Iterable<string>): Job[] {
    return [...ids].flatMap((id) => this.get(id) ?? []);
  }

  live(): Job[] {
    return [...this.jobs.values()];
  }

  get unfinishedCount(): number {
    return this.jobs.size - this.finalCount;
  }

  /** Jobs that reports created and that are not final (J14). */
  get adoptedCount(): number {
    return this.adopted.size;
  }

  get finalCount(): number {
    return this.inPhase.final.size;
  }

  oldestFinal(): Job | undefined {
    const [id = ''] = this.inPhase.final;
    return this.jobs.get(id);
  }

  queueOf(pane: string): Job[] {
    return this.getAll(this.queues.get(pane) ?? []);
  }

  /** The jobs that wait at this gate, in their order. */
  at(gate: 'reserving' | 'pool' | 'capacity'): Job[] {
    return this.getAll(this.inPhase[gate]).sort(
      (a, b) => a.attempt.queuePlace - b.attempt.queuePlace,
    );
  }

  /** The jobs whose agents reached a usage limit at work. */
  atUsageLimit(): Job[] {
    return this.getAll(this.limited);
  }

  due(meshMs: number): Job[] {
    if (meshMs < this.nextDueAtMs) return [];
    const due: string[] = [];
    this.nextDueAtMs = Infinity;
    for (const [id, atMs] of this.dueAtMs) {
      if (atMs <= meshMs) due.push(id);
      this.nextDueAtMs = Math.min(this.nextDueAtMs, atMs);
    }
    return this.getAll(due);
  }

  isChanged(id: string): boolean {
    return this.before.has(id);
  }

  put(job: Job): void {
    if (this.borrowed.has(job.id) && isAtRest(job)) this.archive(job);
    else this.write(job.id, job, undefined);
  }

  /** Takes a job out of memory and off the retained topics. It stays in the store. */
  archive(job: Job): void {
    this.write(job.id, undefined, job);
  }

  forget({ id }: Job): void {
    this.write(id, undefined, undefined);
  }

  drain(): { records: (StoredRecord & { value: Job })[]; changes: JobChange[] } {
    const changes = [...this.before].map(([id, was]) => {
      return { id, before: was ?? undefined, after: this.jobs.get(id) };
    });
    const records = changes.flatMap(({ id, after }) => {
      const job = this.get(id);
      if (!job) return [];
      const index = { rank: job.rank, tag: job.options.group ?? null };
      return { kind: JOB, id, value: job, live: !!after, index, endedAtMs: finalAtMs(job) };
    });
    this.before.clear();
    this.borrowed.clear();
    return { records, changes };
  }

  private write(id: string, live: Job | undefined, borrowed: Job | undefined): void {
    const old = this.jobs.get(id);
    if (!this.isChanged(id)) this.undo.set(this.before, id, old ?? null);
    this.undo.set(this.borrowed, id, borrowed);
    this.undo.add(() => this.index(id, old));
    this.index(id, live);
  }

  private index(id: string, job: Job | undefined): void {
    const old = this.jobs.get(id);
    const [left, joined] = [old && queueOf(old), job && queueOf(job)];
    const atMs = job ? dueAtMs(job) : Infinity;
    if (job) this.jobs.set(id, job);
    else this.jobs.delete(id);
    if (left && this.queues.get(left)?.delete(id) && this.queues.get(left)?.size === 0)
      this.queues.delete(left);
    if (joined) this.queues.set(joined, (this.queues.get(joined) ?? new Set<string>()).add(id));
    if (atMs === Infinity) this.dueAtMs.delete(id);
    else this.dueAtMs.set(id, atMs);
    this.nextDueAtMs = Math.min(this.nextDueAtMs, atMs);
    if ((old?.phase === 'reserving') !== (job?.phase === 'reserving')) this.reservingVersion++;
    for (const phase of ['reserving', 'pool', 'capacity'] as const)
      include(this.inPhase[phase], id, job?.phase === phase);
    include(this.inPhase.final, id, !!job && isAtRest(job));
    this.groups.update(id, (job ?? old)?.options.group, job);
    include(this.limited, id, !!job?.attempt.usageLimit && hasPrompt(job));
    include(this.adopted, id, !!job && isAdopted(job) && job.phase !== 'final');
  }
}
