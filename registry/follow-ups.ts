import { commandSchemas } from '../protocol/commands.ts';
import { releaseAll } from './apply-reservation.ts';
import { createJob } from './apply-submit.ts';
import type { Ledger } from './ledger.ts';
import { outputBlob } from './rules/blobs.ts';
import { cancel } from './rules/decisions.ts';
import { addDependent, followPredecessor } from './rules/gates.ts';
import type { Job, Now } from './rules/job.ts';
import { beginLoop, followLeg, type Leg, type LoopStep } from './rules/loop.ts';
import type { Decision, Step } from './rules/step.ts';

function createLeg(ledger: Ledger, parent: Job, leg: Leg, now: Now): Decision {
  const { state, loop, limits } = parent;
  const worker = loop?.worker
    ? { target: loop.worker }
    : { target: state.target, role: state.role };
  const who =
    leg.side === 'worker'
      ? { ...worker, agent: parent.namedAgent, fresh: parent.asked.fresh && loop?.round === 1 }
      : { target: loop?.reviewerTarget, agent: loop?.reviewer };
  const common = {
    group: null,
    workdir: parent.namedWorkdir,
    nudge: parent.asked.nudge,
    complete_on: state.complete_on,
  };
  const given = {
    ...who,
    ...common,
    limits,
    title: `${state.title ?? state.job_id}: ${leg.side} ${loop?.round}`.slice(-200),
    prompt: leg.prompt ?? '-',
  };
  const body = commandSchemas.submit.parse(
    Object.fromEntries(Object.entries(given).filter(([, value]) => value !== null)),
  );
  const origin = { host: parent.host ?? '', folder: parent.folder, job_id: leg.jobId };
  const promptOf = leg.prompt === null ? state.job_id : null;
  return createJob(
    ledger,
    { body, origin, leg: { parent: state.job_id, inputs: leg.inputs, promptOf } },
    now,
  );
}

function takeLoopStep(ledger: Ledger, { step, next }: LoopStep, now: Now): void {
  const parent = ledger.take(step, now);
  if (!next) return;
  const made = createLeg(ledger, parent, next, now);
  const detail = 'refusal' in made ? made.refusal.message : undefined;
  const taken =
    'refusal' in made
      ? cancel(parent, { job_id: parent.state.job_id, detail, interrupt: false }, now)
      : made;
  if ('job' in taken) ledger.take(taken, now);
}

function watchPredecessors(ledger: Ledger, job: Job, now: Now): void {
  const id = job.state.job_id;
  for (const before of job.awaiting.flatMap((other) => ledger.jobs.get(other) ?? [])) {
    if (before.state.final)
      ledger.take(followPredecessor(ledger.jobs.get(id) ?? job, before, now), now);
    else if (!before.dependents.includes(id)) ledger.take(addDependent(before, id, now), now);
  }
}

function wrapUp(ledger: Ledger, job: Job, now: Now): void {
  const { job_id } = job.state;
  if (job.scopes.length > 0) releaseAll(ledger, { owner: null, job_id });
  for (const next of job.dependents.flatMap((id) => ledger.jobs.get(id) ?? [])) {
    if (next.stage === 'after') ledger.take(followPredecessor(next, job, now), now);
  }
  const leg = job.loop?.leg ? ledger.jobs.get(job.loop.leg) : undefined;
  const ended =
    leg &&
    cancel(
      leg,
      { job_id: leg.state.job_id, detail: `Its loop ${job_id} has ended.`, interrupt: true },
      now,
    );
  if (ended && 'job' in ended) ledger.take(ended, now);
}

function followUp(ledger: Ledger, step: Step, now: Now): void {
  const job = ledger.jobs.get(step.job.state.job_id);
  if (!job) return;
  const { final, parent, attempt } = job.state;
  if (final) wrapUp(ledger, job, now);
  else if (job.stage === 'after') watchPredecessors(ledger, job, now);
  else if (job.stage === 'looping' && job.loop?.round === 0)
    takeLoopStep(ledger, beginLoop(job, job.loop, now), now);
  const loop = parent === null ? undefined : ledger.jobs.get(parent);
  if (loop)
    takeLoopStep(ledger, followLeg(loop, step.job, step.blobs[outputBlob(attempt)], now), now);
}

/**
 * What one job's change means for others: paths freed, successors begun, loops moved on. It all
 * goes into the commit that holds the change, so no crash can come between the two.
 */
export function followUpAll(ledger: Ledger, now: Now): void {
  for (let step = ledger.moved.shift(); step; step = ledger.moved.shift())
    followUp(ledger, step, now);
}
