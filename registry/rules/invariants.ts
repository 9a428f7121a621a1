import { assignmentOf, hasPrompt, type Job, paneOf } from './job.ts';
import { isFinishing, isOpen, isUndelivered, type Phase } from './phases.ts';

const PANE_PHASES: readonly Phase[] = ['pool', 'locating', 'queued', 'waiting', 'typed'];
const ASSIGNED_PHASES: readonly Phase[] = ['queued', 'waiting', 'typed'];

const INVARIANTS: readonly [string, (job: Job) => boolean][] = [
  ['a job has an outcome exactly when it is closed', (job) => isOpen(job) === !job.outcome],
  [
    'a job at a gate or in a queue has not had its prompt (J15)',
    (job) => !isUndelivered(job) || !hasPrompt(job),
  ],
  ['a job that is sent has a worker', (job) => job.phase !== 'sent' || job.work.kind === 'worker'],
  ['a working job has started', (job) => job.phase !== 'working' || !!job.attempt.startedAt],
  [
    'only a job for a pane waits for one',
    (job) => job.work.kind === 'pane' || !PANE_PHASES.includes(job.phase),
  ],
  [
    'a job in a queue has a pane',
    (job) => !!assignmentOf(job) || !ASSIGNED_PHASES.includes(job.phase),
  ],
  [
    'only the owner of a pane may type there (D2)',
    (job) => !paneOf(job)?.claim || !!assignmentOf(job)?.owned,
  ],
  [
    'only the present attempt has an agent that is wanted (S3)',
    ({ launches: { live }, attempt }) => !live?.wanted || live.attempt === attempt.number,
  ],
  ['only a job with code finishes', (job) => !isFinishing(job) || !!job.code?.claim],
  [
    'a completed job has passed its check, and has landed (V1, M1)',
    ({ outcome, options, code }) =>
      outcome?.status !== 'completed' ||
      !code ||
      ((!options.check || code.check?.status === 'passed') && (!options.land || !!code.landed)),
  ],
  [
    'only a landing job may move a branch (M5)',
    (job) => !job.code?.granted || job.phase === 'landing',
  ],
  ['a starting job has a launch', (job) => job.phase !== 'starting' || !!job.launches.live],
  ['a final job has no open request', (job) => job.phase !== 'final' || !job.openRequests.length],
  [
    'every attempt is on record',
    ({ attempt, earlier, usage }) =>
      earlier.length + 1 === attempt.number && usage.length === attempt.number,
  ],
];

/** A broken one is a bug in a rule. The decision is then not committed. */
export function checkInvariants(job: Job): void {
  const broken = INVARIANTS.find(([, holds]) => !holds(job));
  if (broken) throw new Error(`Job ${job.id} (${job.phase}) breaks the rule that ${broken[0]}.`);
}
