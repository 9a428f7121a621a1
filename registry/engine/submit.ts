import { unknownJob } from '../../protocol/errors.ts';
import { type Retrying, retry } from '../rules/attempts.ts';
import { chooseBridge, chooseStarter } from '../rules/bridges.ts';
import { type Submission, submit } from '../rules/create.ts';
import { conflict, type Decision, decide } from '../rules/decide.ts';
import { type Job, type Now, targetOf } from '../rules/job.ts';
import { digestOfCommand } from '../rules/keys.ts';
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

/** Makes a job, with the bridge that it needs. */
export function createJob(context: Context, wanted: Wanted): Decision {
  const { body, origin } = wanted;
  if ((body.id ?? origin.job_id) !== origin.job_id)
    return conflict('The job has two ids. Give origin.job_id the same value as id.');
  const known = context.jobs.get(origin.job_id);
  if (known) return submitAgain(known, wanted, context.now);
  const missing = body.after.find((id) => !context.jobs.get(id));
  if (missing) return { refusal: unknownJob(missing) };
  const bridges = context.bridges.all();
  if (body.start && (body.target ?? body.role ?? !(body.workdir ?? origin.folder)))
    return conflict('A job that starts its agent needs a workdir, and takes no target or role.');
  const chosen = body.start
    ? chooseStarter(bridges, body.start.bridge, origin.host)
    : chooseBridge(bridges, body.target ?? null, origin.host);
  const forReviewer = chooseBridge(bridges, body.loop?.reviewer_target ?? null, origin.host);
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
  const target = targetOf(job);
  if (job.work.kind === 'loop' || job.options.role || (target ?? job.workdir) === null) return null;
  const { start } = job.options;
  const chosen = start
    ? chooseStarter(context.bridges.all(), start.bridge, job.origin.host)
    : chooseBridge(context.bridges.all(), target, job.origin.host);
  return 'name' in chosen ? chosen.name : null;
}

export function retryJob(
  context: Context,
  job: Job,
  why: Pick<Retrying, 'automatic' | 'message' | 'predecessor'>,
): Decision {
  const missing = job.awaiting.find((id) => !context.jobs.get(id));
  if (missing) return { refusal: unknownJob(missing) };
  const bridge = bridgeNamed(context, job.bridge?.name ?? firstBridgeFor(context, job));
  return retry(job, { ...why, bridge, queuePlace: ++context.counters.rank }, context.now);
}
