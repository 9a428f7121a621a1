import { jobOfRequest } from '../../protocol/approvals.ts';
import type { Command, CommandBody, CommandName } from '../../protocol/commands.ts';
import { unknownJob } from '../../protocol/errors.ts';
import type { Answer } from '../../protocol/queries.ts';
import { decideRequest } from '../rules/approvals.ts';
import { clean } from '../rules/chores.ts';
import type { Decision } from '../rules/decide.ts';
import { cancel, refuseStale, resolve, setHeld } from '../rules/decisions.ts';
import { evolve } from '../rules/events.ts';
import { assignmentOf, type Job, type Now } from '../rules/job.ts';
import { digestOfCommand, keyIdOf, refuseReuse } from '../rules/keys.ts';
import { legIdsOf } from '../rules/loop.ts';
import { claimRun } from '../rules/runs.ts';
import { sendableStateOf } from '../rules/state.ts';
import type { Context, Done } from './context.ts';
import { grant, issue, revoke } from './credentials.ts';
import { followUpAll } from './follow-ups.ts';
import { openGroup, resumeGroup } from './groups.ts';
import { heartbeat, register, unregister } from './members.ts';
import { release, reserve } from './reservations.ts';
import { acknowledge, send } from './signals.ts';
import { startAgents, stopAgents } from './standing.ts';
import { createJob, retryJob } from './submit.ts';
import { take } from './take.ts';

type Handler<Name extends CommandName> = (
  context: Context,
  body: CommandBody<Name>,
  command: Command,
) => Done;

/** The jobs that a command names, which must be at hand when it is applied. */
export function jobsNamedBy({ name, body, origin }: Command): string[] {
  if (name === 'submit') return [origin.job_id, ...body.after, ...legIdsOf(origin.job_id, body)];
  if ('request_id' in body) return [jobOfRequest(body.request_id)];
  return 'job_id' in body && body.job_id ? [body.job_id] : [];
}

function onJob<Name extends CommandName>(
  rule: (
    job: Job,
    body: CommandBody<Name>,
    now: Now,
    context: Context,
    command: Command,
  ) => Decision,
): Handler<Name> {
  return (context, body, command) => {
    const [jobId = ''] = jobsNamedBy(command);
    const job = context.jobs.get(jobId);
    if (!job) return { refusal: unknownJob(jobId) };
    const seen = 'revision' in command.body ? command.body.revision : undefined;
    return refuseStale(job, seen) ?? rule(job, body, context.now, context, command);
  };
}

function hold(context: Context, { pane, target, held }: CommandBody<'hold'>): Done {
  if (held) context.holds.put({ pane, target });
  else context.holds.delete(pane);
  const there = context.jobs.live().filter((job) => assignmentOf(job)?.pane === pane);
  for (const job of there)
    take(context, setHeld(context.jobs.get(job.id) ?? job, held, context.now));
  return { result: { target, held } };
}

const HANDLERS: { [Name in CommandName]: Handler<Name> } = {
  submit: (context, body, { origin }) => createJob(context, { body, origin }),
  start: onJob(claimRun),
  retry: onJob((job, { automatic, message }, _now, context) =>
    retryJob(context, job, { automatic, message }),
  ),
  cancel: onJob((job, body, now, _context, { origin }) => cancel(job, body, now, origin.by)),
  resolve: onJob(resolve),
  clean: onJob(clean),
  approve: onJob((job, body, now) => decideRequest(job, body, 'allowed', now)),
  deny: onJob((job, body, now) => decideRequest(job, body, 'denied', now)),
  hold,
  grant,
  revoke,
  register: (context, body) => register(context, body),
  heartbeat,
  unregister: (context, body) => unregister(context, body),
  open_group: openGroup,
  resume_group: resumeGroup,
  start_agents: startAgents,
  stop_agents: stopAgents,
  reserve,
  release,
  send,
  ack: acknowledge,
};

function answerWith(context: Context, jobId: string, { name, origin }: Command): Answer {
  const job = context.jobs.get(jobId);
  if (!job) return { error: unknownJob(jobId) };
  // A submitter that names the job's id writes its token anew each time.
  if (name === 'submit' && origin.credential && origin.job_id === jobId && job.phase !== 'final')
    issue(context, job, origin.credential);
  return { result: sendableStateOf(job).state };
}

/** J13: carries out a command once per key. A refusal decides nothing, so it uses up no key. */
export function applyCommand(context: Context, command: Command): Answer {
  const id = keyIdOf(command);
  const known = context.batch.keys.get(id);
  // A client sends again while it waits. A copy must not do what its sender was told was refused.
  if (known?.refused?.requestId === command.request_id) return { error: known.refused.refusal };
  if (known && !known.refused) {
    const error = refuseReuse(known, command);
    if (error) return { error };
    return known.jobId === null
      ? { result: known.result }
      : answerWith(context, known.jobId, command);
  }
  const done = HANDLERS[command.name](context, command.body as never, command);
  const digest = digestOfCommand(command.name, command.body);
  if ('refusal' in done) {
    const refused = { requestId: command.request_id, refusal: done.refusal };
    context.batch.putKey({ id, digest, jobId: null, refused }, context.now);
    return { error: done.refusal };
  }
  if ('result' in done) {
    // Repeating a heartbeat does no harm, and a record of each would fill the store.
    if (command.name !== 'heartbeat')
      context.batch.putKey({ id, digest, jobId: null, result: done.result }, context.now);
    return done;
  }
  const jobId = done.job.id;
  context.batch.putKey({ id, digest, jobId }, context.now);
  take(context, { ...done, job: evolve(done.job, { type: 'key_used', key: id }, '') });
  followUpAll(context);
  return answerWith(context, jobId, command);
}
