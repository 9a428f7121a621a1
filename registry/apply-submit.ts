import { unknownJob } from '../protocol/errors.ts';
import type { Ledger } from './ledger.ts';
import { chooseBridge } from './rules/bridges.ts';
import { type Submission, submit } from './rules/create.ts';
import type { Now } from './rules/job.ts';
import { conflict, type Decision } from './rules/step.ts';

/** Makes a job, with the bridge that it needs. */
export function createJob(
  ledger: Ledger,
  wanted: Pick<Submission, 'body' | 'origin' | 'leg'>,
  now: Now,
): Decision {
  const { body, origin } = wanted;
  if (ledger.jobs.get(origin.job_id))
    return conflict(`A job ${origin.job_id} exists already. Submit again.`);
  const missing = body.after.find((id) => !ledger.jobs.get(id));
  if (missing) return { refusal: unknownJob(missing) };
  const bridges = ledger.bridges.all();
  const chosen = chooseBridge(bridges, body.target ?? null, origin.host);
  const forReviewer = chooseBridge(bridges, body.loop?.reviewer_target ?? null, origin.host);
  if ('refusal' in chosen) return chosen;
  if ('refusal' in forReviewer) return forReviewer;
  const needsOne = !body.loop && !body.role && (body.target ?? body.workdir ?? origin.folder);
  const name = needsOne ? chosen.name : null;
  const bridge =
    name === null ? null : { name, online: ledger.bridges.get(name)?.status.online === true };
  ledger.fingerprints.begin(origin.job_id);
  return submit(
    { ...wanted, rank: ++ledger.counters.rank, defaults: ledger.policy.defaults, bridge },
    now,
  );
}
