import { jobOfRequest } from '../protocol/approvals.ts';
import type { Command, CommandBody, CommandName } from '../protocol/commands.ts';
import { unknownJob } from '../protocol/errors.ts';
import type { Answer } from '../protocol/queries.ts';
import { grant, issue, revoke } from './apply-credential.ts';
import { heartbeat, register, unregister } from './apply-member.ts';
import { release, reserve } from './apply-reservation.ts';
import { acknowledge, send } from './apply-signal.ts';
import { createJob } from './apply-submit.ts';
import { followUpAll } from './follow-ups.ts';
import type { Done, Ledger } from './ledger.ts';
import { decideRequest } from './rules/approvals.ts';
import { retry } from './rules/attempts.ts';
import { chooseBridge } from './rules/bridges.ts';
import { cancel, resolve, setHeld } from './rules/decisions.ts';
import type { Job, Now } from './rules/job.ts';
import { contentOf, keyIdOf, refuseReuse } from './rules/keys.ts';
import { claimRun } from './rules/runs.ts';
import type { Decision } from './rules/step.ts';

type Handler<Name extends CommandName> = (
  ledger: Ledger,
  body: CommandBody<Name>,
  now: Now,
  command: Command,
) => Done;

/** The jobs that a command names, which must be at hand when it is applied. */
export function jobsNamedBy({ name, body, origin }: Command): string[] {
  if (name === 'submit') return [origin.job_id, ...body.after];
  if ('request_id' in body) return [jobOfRequest(body.request_id)];
  return 'job_id' in body && body.job_id ? [body.job_id] : [];
}

function onJob<Name extends CommandName>(
  rule: (job: Job, body: CommandBody<Name>, now: Now, ledger: Ledger) => Decision,
): Handler<Name> {
  return (ledger, body, now, command) => {
    const [jobId = ''] = jobsNamedBy(command);
    const job = ledger.jobs.get(jobId);
    return job ? rule(job, body, now, ledger) : { refusal: unknownJob(jobId) };
  };
}

function again(job: Job, body: CommandBody<'retry'>, now: Now, ledger: Ledger): Decision {
  // A final job is not told when bridges come and go.
  const chosen = chooseBridge(ledger.bridges.all(), job.state.target, job.host);
  const waitsForOne = job.bridge === null && job.state.target !== null && 'name' in chosen;
  const bridge = waitsForOne ? chosen.name : job.bridge;
  const bridgeOnline = ledger.bridges.get(bridge ?? '')?.status.online === true;
  const missing = job.awaiting.find((id) => !ledger.jobs.get(id));
  if (missing) return { refusal: unknownJob(missing) };
  return retry({ ...job, bridge }, { body, turn: ++ledger.counters.rank, bridgeOnline }, now);
}

function hold(ledger: Ledger, { pane, target, held }: CommandBody<'hold'>, now: Now): Done {
  if (held) ledger.holds.put({ pane, target });
  else ledger.holds.delete(pane);
  for (const { state } of ledger.jobs.live().filter((job) => job.seat?.pane === pane)) {
    const job = ledger.jobs.get(state.job_id);
    if (job) ledger.take(setHeld(job, held, now), now);
  }
  return { result: { target, held } };
}

const HANDLERS: { [Name in CommandName]: Handler<Name> } = {
  submit: (ledger, body, now, { origin }) => createJob(ledger, { body, origin }, now),
  start: onJob(claimRun),
  retry: onJob(again),
  cancel: onJob(cancel),
  resolve: onJob(resolve),
  approve: onJob((job, body, now) => decideRequest(job, body, 'allowed', now)),
  deny: onJob((job, body, now) => decideRequest(job, body, 'denied', now)),
  hold,
  grant,
  revoke,
  register,
  heartbeat,
  unregister,
  reserve,
  release,
  send,
  ack: acknowledge,
};

/** J13: carries out a command once per key. A refusal decides nothing, so it uses up no key. */
export function applyCommand(ledger: Ledger, command: Command, now: Now): Answer {
  const id = keyIdOf(command);
  const known = ledger.keys.get(id);
  // A client sends again while it waits. A copy must not do what its sender was told was refused.
  if (known?.refused?.requestId === command.request_id) return { error: known.refused.refusal };
  if (known && !known.refused) {
    const error = refuseReuse(known, command);
    if (error) return { error };
    return { result: known.jobId === null ? known.result : ledger.jobs.get(known.jobId)?.state };
  }
  const done = HANDLERS[command.name](ledger, command.body as never, now, command);
  const digest = contentOf(command);
  if ('refusal' in done) {
    const refused = { requestId: command.request_id, refusal: done.refusal };
    ledger.putKey({ id, digest, jobId: null, refused }, now);
    return { error: done.refusal };
  }
  if ('result' in done) {
    // Repeating a heartbeat does no harm, and a record of each would fill the store.
    if (command.name !== 'heartbeat')
      ledger.putKey({ id, digest, jobId: null, result: done.result }, now);
    return done;
  }
  const jobId = done.job.state.job_id;
  ledger.putKey({ id, digest, jobId }, now);
  done.job.keys = [...done.job.keys, id];
  const job = ledger.take(done, now);
  if (command.name === 'submit' && command.origin.credential)
    issue(ledger, job, command.origin.credential, now);
  followUpAll(ledger, now);
  return { result: ledger.jobs.get(jobId)?.state };
}
