import { MAX_ANSWER_BYTES } from '../../protocol/basics.ts';
import type { CommandBody } from '../../protocol/commands.ts';
import type { Beat } from '../../protocol/runs.ts';
import { recordUsage } from './attempts.ts';
import { checkpointBlob, stderrBlob } from './blobs.ts';
import { hasRunOut } from './clocks.ts';
import { conflict, type Decision, decide, type Events, type Step } from './decide.ts';
import { checkpointsOf, type Job, type Now } from './job.ts';
import { isFinishing } from './phases.ts';
import { reopen, stall } from './verdicts.ts';

const HEARD = { type: 'evidence_taken', kind: 'runner' } as const;

/** D1 for a command: one runner gets to start it. */
export function claimRun(job: Job, { attempt }: CommandBody<'start'>, now: Now): Decision {
  if (job.work.kind !== 'headless' || job.phase !== 'handed' || job.attempt.number !== attempt)
    return conflict(`Attempt ${attempt} of job ${job.id} has been started already, or has ended.`);
  return decide(job, now, [
    [{ type: 'started' }, { type: 'progressed' }, HEARD],
    { type: 'noted', kind: 'delivery', why: { kind: 'command_starting' } },
  ]);
}

function checkpoint(job: Job, text: string | undefined): Events {
  const { number } = job.attempt;
  const { count, bytes: before } = checkpointsOf(job, number);
  const bytes = before + Buffer.byteLength(text ?? '');
  if (!text || bytes > MAX_ANSWER_BYTES || isFinishing(job) || job.outcome?.status === 'completed')
    return null;
  return [
    { type: 'stored', name: checkpointBlob(number, count), text },
    { type: 'checkpointed', checkpoints: { count: count + 1, bytes } },
  ];
}

/** J6, J7: a beat is a sign of life. */
function takeLife(job: Job, beat: Beat): Events {
  const { outcome, attempt } = job;
  const wasOnlyUnheard = outcome?.status === 'lost' || outcome?.reason === 'idle';
  if (
    job.phase === 'final' ||
    isFinishing(job) ||
    (outcome && (!wasOnlyUnheard || hasRunOut(job, 'deadline')))
  )
    return null;
  return [
    outcome && [reopen, HEARD],
    { type: 'clock_reset', clock: 'idle' },
    { type: 'clock_reset', clock: 'heartbeat' },
    beat.progress && [
      attempt.stalled && HEARD,
      { type: 'progressed' },
      { type: 'permission_answered' },
    ],
    beat.stall && stall(beat.stall.reason, beat.stall.why, beat.stall.fails),
  ];
}

export function beatEvents(job: Job, beat: Beat): Events {
  const { work, attempt } = job;
  const isNew =
    work.kind === 'headless' && beat.attempt === attempt.number && beat.seq > work.lastBeat;
  return [
    recordUsage(job, beat.attempt, beat.usage),
    isNew && [
      { type: 'beat_heard', beat },
      checkpoint(job, beat.text),
      !!beat.stderr && { type: 'stored', name: stderrBlob(beat.attempt), text: beat.stderr },
      (heard) => takeLife(heard, beat),
    ],
  ];
}

export function applyBeat(job: Job, beat: Beat, now: Now): Step {
  return decide(job, now, beatEvents(job, beat));
}
