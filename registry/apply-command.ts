import type { Command, CommandBody } from '../protocol/commands.ts';
import { unknownJob } from '../protocol/errors.ts';
import type { Answer } from '../protocol/queries.ts';
import type { Ledger } from './ledger.ts';
import { retry } from './rules/attempts.ts';
import { chooseBridge } from './rules/bridges.ts';
import { submit } from './rules/create.ts';
import { cancel, resolve, setHeld } from './rules/decisions.ts';
import type { Job, Now } from './rules/job.ts';
import { contentOf, keyIdOf, refuseReuse } from './rules/keys.ts';
import { claimRun } from './rules/runs.ts';
import type { Decision } from './rules/step.ts';

type Done = Decision | { readonly result: unknown };

function onJob(ledger: Ledger, jobId: string, rule: (job: Job) => Decision): Decision {
  const job = ledger.jobs.get(jobId);
  return job ? rule(job) : { refusal: unknownJob(jobId) };
}

function create(ledger: Ledger, command: Command & { name: 'submit' }, now: Now): Decision {
  const { body, origin } = command;
  if (ledger.jobs.get(origin.job_id)) {
    const message = `A job ${origin.job_id} exists already. Submit again.`;
    return { refusal: { code: 'CONFLICT', message } };
  }
  const chosen = chooseBridge(ledger.bridges.all(), body.target ?? null, origin.host);
  if ('refusal' in chosen) return chosen;
  // A job with neither a pane nor a spool has no use for a bridge.
  const name = (body.target ?? body.workdir ?? origin.folder) ? chosen.name : null;
  const online = name !== null && ledger.bridges.get(name)?.status.online === true;
  const bridge = name === null ? null : { name, online };
  const { defaults } = ledger.policy;
  ledger.fingerprints.begin(origin.job_id);
  return submit({ body, origin, rank: ++ledger.counters.rank, defaults, bridge }, now);
}

function again(ledger: Ledger, job: Job, body: CommandBody<'retry'>, now: Now): Decision {
  // A final job is not told when bridges come and go.
  const chosen = chooseBridge(ledger.bridges.all(), job.state.target, job.host);
  const waitsForOne = job.bridge === null && job.state.target !== null && 'name' in chosen;
  const bridge = waitsForOne ? chosen.name : job.bridge;
  const bridgeOnline = ledger.bridges.get(bridge ?? '')?.status.online === true;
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

function carryOut(ledger: Ledger, command: Command, now: Now): Done {
  switch (command.name) {
    case 'submit':
      return create(ledger, command, now);
    case 'start':
      return onJob(ledger, command.body.job_id, (job) => claimRun(job, command.body, now));
    case 'retry':
      return onJob(ledger, command.body.job_id, (job) => again(ledger, job, command.body, now));
    case 'cancel':
      return onJob(ledger, command.body.job_id, (job) => cancel(job, command.body, now));
    case 'resolve':
      return onJob(ledger, command.body.job_id, (job) => resolve(job, command.body, now));
    case 'hold':
      return hold(ledger, command.body, now);
  }
}

/** J13: carries out a command once per key. A refusal decides nothing, so it uses up no key. */
export function applyCommand(ledger: Ledger, command: Command, now: Now): Answer {
  const id = keyIdOf(command);
  const known = ledger.keys.get(id);
  if (known) {
    const error = refuseReuse(known, command);
    if (error) return { error };
    return { result: known.jobId === null ? known.result : ledger.jobs.get(known.jobId)?.state };
  }
  const done = carryOut(ledger, command, now);
  if ('refusal' in done) return { error: done.refusal };
  const digest = contentOf(command);
  if ('result' in done) {
    ledger.putKey({ id, digest, jobId: null, result: done.result }, now);
    return done;
  }
  ledger.putKey({ id, digest, jobId: done.job.state.job_id }, now);
  const job = { ...done.job, keys: [...done.job.keys, id] };
  return { result: ledger.take({ ...done, job }, now).state };
}
