import type { Logger } from 'pino';
import { postAnswers } from '../client/spool/answers.ts';
import type { Collector } from '../client/spool/collector.ts';
import { removeJobFiles } from '../client/spool/job-files.ts';
import { openSpool } from '../client/spool/spool.ts';
import type { Order } from '../protocol/bridge.ts';
import { messageOf } from '../protocol/errors.ts';
import { JobWatch } from './job-watch.ts';
import type { Markers } from './panes/markers.ts';

/** The orders that a bridge has, and the spools and markers that go with them. */
export class Orders {
  private readonly all = new Map<string, JobWatch>();
  /** Those that need more than their spool collected, which of thousands may be few. */
  private readonly busy = new Set<JobWatch>();
  /** For each job, how to stop collecting from each of its workdirs. */
  private readonly spools = new Map<string, Map<string, () => void>>();
  /** The jobs whose orders came on this connection. A mesh that lost its store ranks from 1 again. */
  private readonly heard = new Set<string>();

  constructor(
    private readonly collector: Collector,
    private readonly markers: Markers,
    private readonly log: Logger,
  ) {}

  /** In the order of submission, which is the order of each pane's queue (D2). */
  active(): JobWatch[] {
    return [...this.busy].sort((a, b) => a.order.rank - b.order.rank);
  }

  /** Tells whether the order needs a look. */
  take(order: Order): boolean {
    const jobId = order.job_id;
    const old = this.all.get(jobId)?.order;
    // A deleted job had this id, and its order comes late.
    if (old && order.rank < old.rank && this.heard.has(jobId)) return false;
    // A pool may give the job to another pane, in another folder.
    const moved =
      old?.workdir != null && old.workdir !== order.workdir && old.revision < order.revision;
    if (old?.rank !== order.rank) this.drop(jobId);
    else if (moved) this.forget(jobId);
    const job = this.all.get(jobId) ?? new JobWatch(order);
    // A retained order can arrive after a newer one.
    if (order.revision < job.order.revision) return false;
    if (order.attempt !== job.order.attempt) job.forgetAttempt();
    job.order = order;
    this.all.set(jobId, job);
    this.heard.add(jobId);
    const active =
      order.task !== 'collect' ||
      order.probe ||
      order.needs_credential ||
      !!order.launch ||
      !!order.chore;
    this.busy[active ? 'add' : 'delete'](job);
    this.watchSpools(order, [order.workdir ?? [], order.earlier_workdirs ?? []].flat());
    if (order.task !== 'watch' && (old?.task ?? 'watch') === 'watch') job.stops.update(order);
    const answered = order.approvals.length > 0 || (order.final && old?.final === false);
    if (order.workdir !== null && answered) postAnswers(order.workdir, jobId, order);
    if (order.final && !active) this.removeMarkers(job);
    return active;
  }

  reconnected(): void {
    this.heard.clear();
  }

  drop(jobId: string): void {
    this.heard.delete(jobId);
    this.forget(jobId);
    this.watchSpools({ job_id: jobId, final: true }, []);
  }

  private forget(jobId: string): void {
    const job = this.all.get(jobId);
    if (!job) return;
    this.busy.delete(job);
    this.all.delete(jobId);
    this.removeMarkers(job);
  }

  private watchSpools(
    { job_id, final }: Pick<Order, 'job_id' | 'final'>,
    workdirs: string[],
  ): void {
    const spools = this.spools.get(job_id) ?? new Map<string, () => void>();
    for (const [workdir, unwatch] of spools) {
      if (workdirs.includes(workdir)) continue;
      spools.delete(workdir);
      unwatch();
      this.tryTo('close the spool', job_id, () => removeJobFiles(workdir, job_id));
    }
    for (const workdir of workdirs.filter((wanted) => !spools.has(wanted))) {
      spools.set(workdir, this.collector.watch(workdir, job_id));
      if (!final) this.tryTo('make the spool', job_id, () => openSpool(workdir, job_id));
    }
    if (spools.size > 0) this.spools.set(job_id, spools);
    else this.spools.delete(job_id);
  }

  private removeMarkers({ order, used }: JobWatch): void {
    for (const typing of used.splice(0)) {
      this.tryTo('remove a marker', order.job_id, () => this.markers.remove(order, typing));
    }
  }

  private tryTo(what: string, jobId: string, work: () => void): void {
    try {
      work();
    } catch (error) {
      this.log.warn({ job_id: jobId, cause: messageOf(error) }, `could not ${what}`);
    }
  }
}
