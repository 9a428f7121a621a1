import { SCHEMA_VERSION } from '../../protocol/basics.ts';
import type { CommandBody, Origin } from '../../protocol/commands.ts';
import type { Limits } from '../../protocol/limits.ts';
import type { JobState } from '../../protocol/state.ts';
import { PROMPT_BLOB, RUN_BLOB } from './blobs.ts';
import { stageAfter } from './gates.ts';
import { type Job, type Loop, type Now, zeroClocks } from './job.ts';
import { change, type Step, timestampOf } from './step.ts';

function blankState(jobId: string, at: string): JobState {
  return {
    schema_version: SCHEMA_VERSION,
    job_id: jobId,
    title: null,
    group: null,
    target: null,
    agent: null,
    headless: false,
    role: null,
    parent: null,
    after: [],
    workdir: null,
    status: 'pending',
    reason: null,
    final: false,
    late: false,
    revised_from: null,
    stalled: false,
    held: false,
    sealed: false,
    attempt: 1,
    revision: 0,
    detail: null,
    data: null,
    evidence: { kind: 'submitted', at, detail: null },
    reset_at: null,
    complete_on: 'report',
    approvals: [],
    usage: null,
    attempt_usage: [null],
    created_at: at,
    updated_at: at,
    started_at: null,
    ended_at: null,
  };
}

function blankJob(jobId: string, rank: number, limits: Limits, now: Now): Job {
  return {
    state: blankState(jobId, timestampOf(now)),
    rank,
    turn: rank,
    steps: 0,
    skippedSteps: 0,
    limits,
    adopted: false,
    keys: [],
    credentials: [],
    hasCredential: false,
    elapsedMs: zeroClocks(),
    clockedAtMs: now.meshMs,
    probe: 'none',
    stage: 'handed',
    lastSeq: null,
    lastReportAtMs: 0,
    wantsPermission: null,
    asks: [],
    usageLimit: null,
    lastBeat: 0,
    checkpoints: { count: 0, bytes: 0 },
    earlier: [],
    awaiting: [],
    dependents: [],
    inputs: [],
    scopes: [],
    poolEmpty: false,
    loop: null,
    promptOf: null,
    host: null,
    folder: null,
    namedAgent: null,
    namedWorkdir: null,
    bridge: null,
    bridgeOnline: false,
    orderRevision: 0,
    seat: null,
    typings: 0,
    typing: null,
    typed: null,
    asked: { fresh: false, nudge: false },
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
  /** For a leg of a loop. */
  readonly leg?: Pick<Job, 'inputs' | 'promptOf'> & { readonly parent: string };
}

function loopOf({ loop }: CommandBody<'submit'>): Loop | null {
  if (!loop) return null;
  const { reviewer = null, reviewer_target: reviewerTarget = null, max_rounds: maxRounds } = loop;
  const unbegun = {
    round: 0,
    leg: null,
    side: 'worker',
    waitsOnGuess: false,
    answer: null,
    worker: null,
  } as const;
  return { reviewer, reviewerTarget, maxRounds, ...unbegun };
}

export function submit({ body, origin, rank, defaults, bridge, leg }: Submission, now: Now): Step {
  const job = blankJob(origin.job_id, rank, { ...defaults, ...body.limits }, now);
  const {
    title = null,
    group = null,
    target = null,
    agent = null,
    role = null,
    after,
    complete_on,
  } = body;
  const hasPane = target !== null || role !== null;
  const workdir = body.loop ? null : (body.workdir ?? (hasPane ? null : origin.folder));
  const sealed = after.length > 0 || leg !== undefined;
  const asked = { fresh: body.fresh, nudge: body.nudge };
  Object.assign(job.state, {
    title,
    group,
    target,
    agent,
    role,
    after,
    complete_on,
    workdir,
    sealed,
    headless: body.run !== undefined,
    parent: leg?.parent ?? null,
  } satisfies Partial<JobState>);
  Object.assign(job, {
    awaiting: after,
    inputs: leg?.inputs ?? [],
    promptOf: leg?.promptOf ?? null,
    scopes: body.reserve,
    loop: loopOf(body),
    host: origin.host,
    folder: origin.folder,
    namedAgent: agent,
    namedWorkdir: body.workdir ?? null,
    bridge: bridge?.name ?? null,
    bridgeOnline: bridge?.online ?? false,
    asked,
    owes: { ...asked, interrupt: false },
  } satisfies Partial<Job>);
  job.stage = stageAfter('start', job);
  return change(job, now, (draft) => {
    draft.note = { kind: 'submitted' };
    if (job.promptOf === null) draft.blobs[PROMPT_BLOB] = body.prompt;
    if (body.run) draft.blobs[RUN_BLOB] = JSON.stringify(body.run);
  });
}
