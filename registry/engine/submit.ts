import { unknownJob } from '../../protocol/errors.ts';
import { type Retrying, retry } from '../rules/attempts.ts';
import { chooseBridge, chooseStarter } from '../rules/bridges.ts';
import { type Submission, submit } from '../rules/create.ts';
import { conflict, type Decision, decide } from '../rules/decide.ts';
import { type Job, type Now, targetOf } from '../rules/job.ts';
import { digestOfCommand } from '../rules/keys.ts';
import { legIdsOf } from '../rules/loop.ts';
import type { Context } from './context.ts';

type Wanted = Pick<Submission, 'body' | 'origin' | 'leg'>;

function bridgeNamed(context: Context, name: string | null): Job['bridge'] {
  return name === null ? null : { name, online: context.bridges.get(name)?.status.online === true };
}

/** J13: an id that the submitter chose stands for one job, as a key does. */
function submitAgain(known: Job, { body }: Wanted, now: Now): Decision {
  if (body.id === undefined) return conflict(`A job ${known.id} exists already. Submit again.`);
  if (known.origin.digest === digestOfCommand('submit', body)) return decide(known, now);
  const message = `A different job has the id ${known.id}. Choose another id, or see that job with "jobwire status ${known.id}".`;
  return { refusal: { code: 'KEY_CONFLICT', message } };
}

/** Says why a new job cannot have this id, if a loop may yet give it to a leg. */
export function neededByLoop({ jobs }: Context, jobId: string): string | undefined {
  const loop = jobs.get(jobId.replace(/\.[^.]*$/, ''));
  return loop && loop.phase !== 'final' && legIdsOf(loop.id, loop.options).includes(jobId)
    ? `The loop ${loop.id} needs the id ${jobId} for a job of its own. Choose another id.`
    : undefined;
}

/** A leg is made with no read of the store, so its id must be known to be free before its loop begins. */
function takenFromLoop(
  { jobs }: Context,
  jobId: string,
  options: Pick<Job['options'], 'loop'>,
): string | undefined {
  const taken = jobs.getAll(legIdsOf(jobId, options))[0]?.id;
  return (
    taken &&
    `The loop needs the id ${taken} for a job of its own, and another job has it. Submit the loop with another id.`
  );
}

function contradictionIn(
  { start, run, target, role, loop, worktree, check, land, protect, workdir }: Wanted['body'],
  origin: Wanted['origin'],
): string | undefined {
  if (start && (target ?? role)) return 'A job that starts its agent takes no target or role.';
  if ((start || worktree || (check && !target && !role)) && !(workdir ?? origin.folder))
    return 'This job needs a workdir.';
  if (worktree && (loop || !(start || run)))
    return 'Only a job that jobwire starts or runs can have a worktree, and no loop.';
  return (land || protect) && !worktree
    ? 'Landing and protected files need a worktree.'
    : undefined;
}

function bridgeOfTarget(
  { bridges, agents }: Context,
  target: string | null,
  host: string | null,
): ReturnType<typeof chooseBridge> {
  return chooseBridge(bridges.all(), target === null ? [] : agents.all(), target, host);
}

/** S7: a job that has a command run needs a bridge that may do so. */
function chooseFor(
  context: Context,
  options: Omit<Job['options'], 'limits'>,
  host: string | null,
): ReturnType<typeof chooseBridge> {
  const { start, worktree, check, target = null, role } = options;
  const bridges = context.bridges.all();
  if (start || worktree || (check && !target && !role))
    return chooseStarter(bridges, start?.bridge, host);
  const chosen = bridgeOfTarget(context, target, host);
  return check && target && 'name' in chosen && chosen.name
    ? chooseStarter(bridges, chosen.name, host)
    : chosen;
}

/** Makes a job, with the bridge that it needs. */
export function createJob(context: Context, wanted: Wanted): Decision {
  const { body, origin } = wanted;
  if ((body.id ?? origin.job_id) !== origin.job_id)
    return conflict('The job has two ids. Give origin.job_id the same value as id.');
  const known = context.jobs.get(origin.job_id);
  if (known) return submitAgain(known, wanted, context.now);
  const missing = body.after.find((id) => !context.jobs.get(id));
  if (missing) return { refusal: unknownJob(missing) };
  if (body.paced && !(body.start && !body.loop && context.groups.get(body.group ?? '')))
    return conflict(
      'Only a job that starts its agent, and is no loop, can be paced in the group of a plan.',
    );
  const problem =
    takenFromLoop(context, origin.job_id, body) ??
    (wanted.leg ? undefined : neededByLoop(context, origin.job_id)) ??
    contradictionIn(body, origin);
  if (problem) return conflict(problem);
  const chosen = chooseFor(context, body, origin.host);
  const forReviewer = bridgeOfTarget(context, body.loop?.reviewer_target ?? null, origin.host);
  if ('refusal' in chosen) return chosen;
  if ('refusal' in forReviewer) return forReviewer;
  const needsOne = !body.loop && !body.role && (body.target ?? body.workdir ?? origin.folder);
  const bridge = bridgeNamed(context, needsOne ? chosen.name : null);
  context.fingerprints.begin(origin.job_id);
  const { defaults } = context.settings.policy;
  return submit({ ...wanted, rank: ++context.counters.rank, defaults, bridge }, context.now);
}

/** The bridge of a job that has had none so far, if there is one for it now. */
export function firstBridgeFor(context: Context, job: Job): string | null {
  const hasPlace = (targetOf(job) ?? job.workdir) !== null || job.options.worktree;
  if (job.work.kind === 'loop' || job.options.role || !hasPlace) return null;
  const chosen = chooseFor(context, job.options, job.origin.host);
  return 'name' in chosen ? chosen.name : null;
}

export function retryJob(
  context: Context,
  job: Job,
  why: Pick<Retrying, 'automatic' | 'message' | 'predecessor'>,
): Decision {
  const missing = job.awaiting.find((id) => !context.jobs.get(id));
  if (missing) {
    const message = `Job ${job.id} waits for job ${missing}, which has been deleted. Submit a new job.`;
    return { refusal: { code: 'UNKNOWN_JOB', message } };
  }
  const bridge = bridgeNamed(context, job.bridge?.name ?? firstBridgeFor(context, job));
  const decision = retry(job, { ...why, bridge, queuePlace: ++context.counters.rank }, context.now);
  const problem = 'job' in decision && takenFromLoop(context, job.id, job.options);
  return problem ? conflict(problem) : decision;
}
