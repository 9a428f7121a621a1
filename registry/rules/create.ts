import { type CommandBody, commandSchemas, type Origin } from '../../protocol/commands.ts';
import type { Limits } from '../../protocol/limits.ts';
import { PROMPT_BLOB, RUN_BLOB } from './blobs.ts';
import { decide, type Step } from './decide.ts';
import { NEW_CODE, NO_REPEATS, newAttempt, newPaneWork, ZERO_CLOCKS } from './events.ts';
import { type Input, type Job, type Now, type Options, timestampOf, type Work } from './job.ts';
import { digestOfCommand } from './keys.ts';

export interface Submission {
  readonly body: CommandBody<'submit'>;
  readonly origin: Origin;
  readonly rank: number;
  readonly defaults: Limits;
  readonly bridge: Job['bridge'];
  /** For a leg of a loop. */
  readonly leg?: { parent: string; promptOf: string | null; inputs: readonly Input[] };
}

function workOf(options: Options, isRun: boolean): Work {
  if (options.loop) {
    const unbegun = { leg: null, waitsOnGuess: false, answer: null, worker: null };
    return { kind: 'loop', round: 0, side: 'worker', ...unbegun };
  }
  const { target, role, start } = options;
  if (target ?? role ?? start?.headless === false) return newPaneWork(options, 0);
  return isRun || start
    ? { kind: 'headless', lastBeat: 0, hadUnstoredInput: false, checkpoints: {} }
    : { kind: 'handed' };
}

function newJob({ body, origin, rank, defaults, bridge, leg }: Submission, now: Now): Job {
  const { prompt: _prompt, run, ...given } = body;
  const options = { ...given, limits: { ...defaults, ...body.limits } };
  const work = workOf(options, run !== undefined);
  const at = timestampOf(now);
  const { host, folder, head } = origin;
  const digest = body.id === undefined ? null : digestOfCommand('submit', body);
  const { parent = null, promptOf = null, inputs = [] } = leg ?? {};
  return {
    id: origin.job_id,
    rank,
    options,
    origin: { at, host, folder, head, digest, parent, promptOf },
    phase: 'after',
    work,
    outcome: null,
    evidence: { kind: 'submitted', at, why: null },
    attempt: newAttempt(1, rank, null),
    earlier: [],
    repeats: NO_REPEATS,
    launches: { count: 0, live: null, agent: null, conversation: null },
    code: work.kind !== 'loop' && (options.worktree || options.check) ? NEW_CODE : null,
    usage: [null],
    awaiting: options.after,
    dependents: [],
    inputs,
    sealed: options.after.length > 0 || leg !== undefined || options.land !== undefined,
    bridge,
    workdir:
      work.kind === 'loop' || options.worktree
        ? null
        : (options.workdir ?? (work.kind === 'pane' && !options.start ? null : folder)),
    approvals: [],
    openRequests: [],
    elapsedMs: ZERO_CLOCKS,
    clockedAtMs: now.meshMs,
    probe: 'none',
    keys: [],
    credentials: [],
    steps: 0,
    skippedSteps: 0,
    revision: 0,
    updatedAt: at,
    orderRevision: 0,
  };
}

export function submit(submission: Submission, now: Now): Step {
  const { body, leg } = submission;
  return decide(newJob(submission, now), now, [
    { type: 'noted', kind: 'submitted' },
    !leg?.promptOf && { type: 'stored', name: PROMPT_BLOB, text: body.prompt },
    body.run && { type: 'stored', name: RUN_BLOB, text: JSON.stringify(body.run) },
  ]);
}

/** J14: the job that a report for an unknown id is then applied to. */
export function adopt(job_id: string, rank: number, defaults: Limits, now: Now): Job {
  const body = commandSchemas.submit.parse({ prompt: '-' });
  const origin = { job_id, host: '', folder: null };
  const job = newJob({ body, origin, rank, defaults, bridge: null }, now);
  return { ...job, phase: 'handed', origin: { ...job.origin, host: null } };
}

export function isAdopted(job: Job): boolean {
  return job.origin.host === null;
}
