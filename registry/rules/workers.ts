import type { WorkerStatus } from '../../protocol/workers.ts';
import { hasRunOut } from './clocks.ts';
import { decide, type Step } from './decide.ts';
import type { Job, Now, WorkerLink } from './job.ts';
import { isOpen } from './phases.ts';
import { agentGone } from './restarts.ts';
import { reopen } from './verdicts.ts';

/** What is known of a member that takes its jobs over MQTT. */
export interface Worker {
  readonly link: WorkerLink;
  readonly run: string | null;
  /** The job that it has, until it gives a result for that. A cancel does not stop its work. */
  readonly job: GivenJob | null;
  /** The job that it was taken not to have, until it speaks again. */
  readonly missed?: GivenJob;
}

export interface GivenJob {
  readonly id: string;
  readonly attempt: number;
  /** When it is taken not to have got the job. Null once it has reported on it. */
  readonly dueAtMs: number | null;
}

/** The will of an earlier run says nothing about the present one. */
export function isOldWill(known: Worker | undefined, { online, run }: WorkerStatus): boolean {
  return !online && (!known || (run ?? known.run) !== known.run);
}

/** Without a `run`, a worker that comes back after its will is taken to have been restarted. */
export function isRestart(known: Worker, { online, run }: WorkerStatus): boolean {
  return online && (run ? run !== known.run : known.link === 'offline');
}

/** The job is remembered, because a report on it may yet show that the worker has it. */
export function withoutJob(worker: Worker, link: WorkerLink): Worker {
  return { ...worker, link, job: null, missed: worker.job ?? worker.missed };
}

/** A check runs on a bridge, in the agent's folder, and a worker has neither. */
export function suitsWorker(job: Job): boolean {
  return job.code === null;
}

export function sendTo(job: Job, name: string, now: Now): Step {
  return decide(job, now, [
    { type: 'sent', name },
    { type: 'evidence_taken', kind: 'sent' },
    { type: 'noted', kind: 'delivery', why: { kind: 'given', agent: name } },
  ]);
}

export function setLink(job: Job, link: WorkerLink, now: Now): Step {
  // J3: the same run is back, so it has been at work all along.
  const isBack =
    link === 'online' && job.outcome?.reason === 'worker_gone' && !hasRunOut(job, 'deadline');
  return decide(
    job,
    now,
    { type: 'worker_linked', link },
    isBack && !!job.attempt.startedAt && reopen,
  );
}

export function workerRestarted(job: Job, name: string, now: Now): Step {
  const seen = `The worker ${name} was started anew.`;
  return decide(job, now, isOpen(job) && agentGone(job, 'worker_gone', seen));
}
