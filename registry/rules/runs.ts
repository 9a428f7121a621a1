import { MAX_ANSWER_BYTES } from '../../protocol/basics.ts';
import type { CommandBody } from '../../protocol/commands.ts';
import type { Beat } from '../../protocol/runs.ts';
import { isOpen } from '../../protocol/statuses.ts';
import { recordUsage } from './attempts.ts';
import { checkpointBlob } from './blobs.ts';
import { hasRunOut } from './clocks.ts';
import { stall } from './expiry.ts';
import type { Job, Now } from './job.ts';
import { change, conflict, type Decision, type Draft, type Step } from './step.ts';

/** D1 for a command: one runner gets to start it. */
export function claimRun(job: Job, { attempt }: CommandBody<'start'>, now: Now): Decision {
  const { state } = job;
  if (
    !job.state.headless ||
    job.stage !== 'handed' ||
    state.attempt !== attempt ||
    !isOpen(state.status)
  ) {
    return conflict(
      `Attempt ${attempt} of job ${state.job_id} has been started already, or has ended.`,
    );
  }
  return change(job, now, (draft) => {
    draft.start();
    draft.progress();
    draft.restOn('runner');
    draft.note = { kind: 'delivery', note: 'the command is starting' };
  });
}

function checkpoint(draft: Draft, text: string | undefined): void {
  const { job } = draft;
  if (!text) return;
  const { count } = job.checkpoints;
  const bytes = job.checkpoints.bytes + Buffer.byteLength(text);
  if (bytes > MAX_ANSWER_BYTES) return;
  draft.blobs[checkpointBlob(job.state.attempt, count)] = text;
  job.checkpoints = { count: count + 1, bytes };
}

/** J6, J7: a beat is a sign of life. The runner keeps the stall clock, as it sees the tools run. */
export function applyBeat(job: Job, beat: Beat, now: Now): Step {
  return change(job, now, (draft) => {
    const { state } = draft.job;
    recordUsage(draft, beat.attempt, beat.usage);
    if (beat.attempt !== state.attempt || beat.seq <= job.lastBeat) return;
    draft.job.lastBeat = beat.seq;
    if (state.status !== 'completed') checkpoint(draft, beat.text);
    if (state.final) return;
    if (!isOpen(state.status)) {
      const onlyUnheard = state.status === 'lost' || state.reason === 'idle';
      if (!onlyUnheard || hasRunOut(draft.job, 'deadline')) return;
      draft.reopen();
      draft.restOn('runner');
    }
    draft.job.elapsedMs.idle = 0;
    draft.job.elapsedMs.heartbeat = 0;
    if (beat.progress) {
      if (state.stalled) draft.restOn('runner');
      draft.progress();
      draft.job.wantsPermission = null;
    }
    if (beat.stall) stall(draft, beat.stall);
  });
}
