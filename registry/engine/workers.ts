import type { Report } from '../../protocol/report.ts';
import type { WorkerStatus } from '../../protocol/workers.ts';
import type { Job } from '../rules/job.ts';
import { isResult } from '../rules/reports.ts';
import {
  isOldWill,
  isRestart,
  sendTo,
  setLink,
  type Worker,
  withoutJob,
  workerRestarted,
} from '../rules/workers.ts';
import type { Context } from './context.ts';
import { newcomer, type StoredMember, seenNow, show } from './members.ts';
import { take } from './take.ts';

/** The job whose present attempt the worker has. */
function jobOf({ jobs }: Context, { job: given }: Worker): Job | undefined {
  const job = jobs.get(given?.id ?? '');
  const isIts = job?.work.kind === 'worker' && job.attempt.number === given?.attempt;
  return isIts && job.phase !== 'final' ? job : undefined;
}

function update(context: Context, member: StoredMember, worker: Worker): void {
  show(context, { ...member, worker }, true);
  const job = jobOf(context, worker);
  if (job && worker.link !== member.worker?.link)
    take(context, setLink(job, worker.link, context.now));
}

function workersOf({ members }: Context): [StoredMember, Worker][] {
  return members.all().flatMap((member) => (member.worker ? [[member, member.worker]] : []));
}

export function applyWorkerStatus(context: Context, name: string, status: WorkerStatus): void {
  const { batch, settings, now } = context;
  const member = context.members.get(name) ?? newcomer(context, name);
  if ('refusal' in member || member.target !== null) {
    const detail =
      'refusal' in member
        ? member.refusal.message
        : `${name} is an agent in a pane. Give the worker another name.`;
    const topic = settings.topics.of('workerStatus', name);
    batch.announce(settings.topics.of('rejected'), { code: 'FORBIDDEN', topic, detail });
    return;
  }
  const known = member.worker;
  if (isOldWill(known, status)) return;
  const goesOn = known && !isRestart(known, status);
  const lost = known && !goesOn && jobOf(context, known);
  if (lost) take(context, workerRestarted(lost, name, now));
  update(
    context,
    { ...seenNow(member, now), role: member.role ?? status.role ?? null },
    {
      link: status.online ? 'online' : 'offline',
      run: status.run ?? (goesOn ? known.run : null),
      job: goesOn ? known.job : null,
    },
  );
}

export function giveToWorker(context: Context, job: Job, member: StoredMember): void {
  const { meshMs } = context.now;
  const dueAtMs = meshMs + job.options.limits.delivery_grace_ms;
  const given = { id: job.id, attempt: job.attempt.number, dueAtMs };
  take(context, sendTo(job, member.name, context.now));
  update(
    context,
    { ...member, assignedAtMs: meshMs },
    { ...(member.worker as Worker), job: given },
  );
}

/** Whether a report is about an attempt that this worker was sent. */
export function wasGiven(context: Context, name: string, jobId: string, report: Report): boolean {
  const job = context.jobs.get(jobId);
  const attempt = report.attempt ?? 1;
  if (attempt !== job?.attempt.number) return job?.earlier[attempt - 1]?.worker === name;
  return job.work.kind === 'worker' && job.work.name === name;
}

/** A first report shows that the worker has its job, and a result that it is free again. */
export function hearWorker(context: Context, job: Job, report: Report): void {
  const number = report.attempt ?? 1;
  const present = job.work.kind === 'worker' ? job.work.name : undefined;
  const name = number === job.attempt.number ? present : job.earlier[number - 1]?.worker;
  const member = name === undefined ? undefined : context.members.get(name);
  const worker = member?.worker;
  if (!member || !worker) return;
  // Any other report is an old one, and no result would follow it to free the worker.
  const awaited = worker.job ?? (worker.link === 'unknown' ? worker.missed : undefined);
  if (awaited?.id !== job.id || awaited.attempt !== number) return;
  if (!isResult(report) && worker.job?.dueAtMs === null) return;
  // One that was slow to answer has been given up on, and has the job after all.
  const link = worker.job ? worker.link : 'online';
  const given = isResult(report) ? null : { ...awaited, dueAtMs: null };
  update(context, member, { link, run: worker.run, job: given });
}

/** A worker that has not answered gets no more jobs until it speaks, or it would swallow the whole pool. */
export function sweepWorkers(context: Context): void {
  for (const [member, worker] of workersOf(context)) {
    if ((worker.job?.dueAtMs ?? Infinity) > context.now.meshMs) continue;
    const link = worker.link === 'online' ? 'unknown' : worker.link;
    update(context, member, withoutJob(worker, link));
  }
}

/** A broker that starts has no clients, and the last one published no wills. */
export function doubtWorkers(context: Context): void {
  for (const [member, worker] of workersOf(context))
    if (worker.link === 'online') update(context, member, { ...worker, link: 'unknown' });
}

/** After a restore, a worker may long since have finished the job that the backup gives it. */
export function forgetWorkersJobs(context: Context): void {
  for (const [member, worker] of workersOf(context)) {
    const job = jobOf(context, worker);
    if (job) take(context, setLink(job, 'unknown', context.now));
    update(context, member, withoutJob(worker, 'unknown'));
  }
}
