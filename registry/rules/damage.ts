import type { Limits } from '../../protocol/limits.ts';
import type { HistoryEntry } from '../../protocol/state.ts';
import type { ClosedStatus } from '../../protocol/statuses.ts';
import { asEarlier } from './attempts.ts';
import { dueAtMs } from './clocks.ts';
import { adopt } from './create.ts';
import { decide, type Step } from './decide.ts';
import { checkInvariants } from './invariants.ts';
import type { Job, Now } from './job.ts';
import { bridgesOf, orderOf } from './order.ts';
import { stateOf } from './state.ts';

const LEAP = 1_000_000;

/** Whether all that follows from a job's record can be worked out. It may throw instead. */
export function isSound(job: Job, id: string): boolean {
  for (const step of [checkInvariants, stateOf, orderOf, bridgesOf]) step(job);
  const lists = [job.keys, job.credentials, job.awaiting, job.dependents, job.options.reserve];
  const numbers = [job.rank, job.steps, job.revision];
  return (
    job.id === id &&
    lists.every(Array.isArray) &&
    numbers.every(Number.isFinite) &&
    !Number.isNaN(dueAtMs(job))
  );
}

/**
 * The job that takes the place of a damaged record. It keeps a final status that its history shows.
 * Else it is an error, since nobody knows any more how its work was to be checked.
 */
export function standIn(
  { id, rank, store }: { id: string; rank: number; store: string },
  last: HistoryEntry | undefined,
  defaults: Limits,
  now: Now,
): Step {
  const blank = adopt(id, rank, defaults, now);
  const { attempt: number = 1, revision = 0 } = last ?? {};
  const job: Job = {
    ...blank,
    attempt: { ...blank.attempt, number },
    earlier: Array.from({ length: number - 1 }, () => ({ ...asEarlier(blank), status: 'lost' })),
    usage: Array.from({ length: number }, () => null),
    // The record may have been some steps ahead of its history, and a revision only rises.
    steps: revision + LEAP,
    skippedSteps: LEAP,
  };
  const why = { kind: 'damaged', store, what: 'job', id } as const;
  const { status, reason } = last?.final ? last : { status: 'error', reason: 'damaged' };
  return decide(job, now, [
    { type: 'ended', status: status as ClosedStatus, reason },
    { type: 'described', detail: why },
    { type: 'evidence_taken', kind: 'damaged', why },
    { type: 'noted', kind: 'verdict', why },
  ]);
}
