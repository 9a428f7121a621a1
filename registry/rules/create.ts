import { SCHEMA_VERSION } from '../../protocol/basics.ts';
import type { CommandBody, Origin } from '../../protocol/commands.ts';
import type { Limits } from '../../protocol/limits.ts';
import { PROMPT_BLOB, RUN_BLOB } from './blobs.ts';
import { type Job, type Now, zeroClocks } from './job.ts';
import { change, type Step } from './step.ts';

function blankJob(jobId: string, rank: number, limits: Limits, now: Now): Job {
  const at = new Date(now.wallMs).toISOString();
  return {
    state: {
      schema_version: SCHEMA_VERSION,
      job_id: jobId,
      title: null,
      group: null,
      target: null,
      agent: null,
      workdir: null,
      status: 'pending',
      reason: null,
      final: false,
      late: false,
      revised_from: null,
      stalled: false,
      held: false,
      attempt: 1,
      revision: 0,
      detail: null,
      data: null,
      evidence: { kind: 'submitted', at, detail: null },
      reset_at: null,
      complete_on: 'report',
      usage: null,
      attempt_usage: [null],
      created_at: at,
      updated_at: at,
      started_at: null,
      ended_at: null,
    },
    rank,
    turn: rank,
    steps: 0,
    limits,
    adopted: false,
    keys: [],
    elapsedMs: zeroClocks(),
    clockedAtMs: now.meshMs,
    probe: 'none',
    stage: 'handed',
    lastSeq: null,
    lastReportAtMs: 0,
    wantsPermission: null,
    headless: false,
    lastBeat: 0,
    checkpoints: { count: 0, bytes: 0 },
    earlier: [],
    asked: { fresh: false, nudge: false },
    usageLimit: null,
    host: null,
    folder: null,
    namedAgent: null,
    bridge: null,
    bridgeOnline: false,
    orderRevision: 0,
    seat: null,
    typings: 0,
    typing: null,
    typed: null,
    owes: { fresh: false, nudge: false, interrupt: false },
  };
}

/** J14: the job that a report for an unknown id is then applied to. */
export function adopt(jobId: string, rank: number, defaults: Limits, now: Now): Job {
  return { ...blankJob(jobId, rank, defaults, now), adopted: true };
}

export interface Submission {
  readonly body: CommandBody<'submit'>;
  readonly origin: Origin;
  readonly rank: number;
  readonly defaults: Limits;
  readonly bridge: { readonly name: string; readonly online: boolean } | null;
}

export function submit({ body, origin, rank, defaults, bridge }: Submission, now: Now): Step {
  const blank = blankJob(origin.job_id, rank, { ...defaults, ...body.limits }, now);
  const job: Job = {
    ...blank,
    state: {
      ...blank.state,
      title: body.title ?? null,
      group: body.group ?? null,
      target: body.target ?? null,
      agent: body.agent ?? null,
      complete_on: body.complete_on,
      workdir: body.workdir ?? (body.target ? null : origin.folder),
    },
    stage: body.target ? 'locating' : 'handed',
    headless: body.run !== undefined,
    asked: { fresh: body.fresh, nudge: body.nudge },
    host: origin.host,
    folder: origin.folder,
    namedAgent: body.agent ?? null,
    bridge: bridge?.name ?? null,
    bridgeOnline: bridge?.online ?? false,
    owes: { fresh: body.fresh, nudge: body.nudge, interrupt: false },
  };
  return change(job, now, (draft) => {
    draft.note = { kind: 'submitted' };
    draft.blobs[PROMPT_BLOB] = body.prompt;
    if (body.run) draft.blobs[RUN_BLOB] = JSON.stringify(body.run);
  });
}
