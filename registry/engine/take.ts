import type { Step } from '../rules/decide.ts';
import { counted } from '../rules/groups.ts';
import { assignmentOf, type Job } from '../rules/job.ts';
import { isOpen } from '../rules/phases.ts';
import { advanceQueue } from '../rules/queue.ts';
import type { Context } from './context.ts';

function followInGroup(
  { groups, jobs, batch, now }: Context,
  before: Job | undefined,
  job: Job,
): void {
  const { group: name, paced } = job.options;
  if (name === undefined) return;
  const group = paced && groups.get(name);
  const next = group && counted(group, before, job);
  if (next && next !== group) groups.put(next);
  if (before && isOpen(before) && jobs.groups.of('open', name).size === 0)
    batch.alert('group_ended', { kind: 'group_ended', group: name }, now);
}

function takeOne(context: Context, step: Step): void {
  const { job, history } = step;
  const { jobs, batch, approvals } = context;
  const before = jobs.get(job.id);
  if (before?.phase !== job.phase || before.attempt.number !== job.attempt.number)
    context.undo.push(batch.moves, step);
  if (before?.approvals !== job.approvals) {
    for (const { id } of before?.openRequests ?? []) approvals.delete(id);
    for (const request of job.approvals) if (request.status === 'open') approvals.put(request);
  }
  jobs.put(job);
  batch.addEffects(step, context.now);
  followInGroup(context, before, job);
  if (!assignmentOf(job)?.owned) context.screens.delete(job.id);
  if (before?.phase === 'reserving' && job.phase !== 'reserving') context.hindrances.delete(job.id);
  if (history?.fingerprint) context.fingerprints.add(job.id, history.fingerprint);
}

/** Takes in what a rule decided, and lets the queue of the job's pane move on. */
export function take(context: Context, step: Step): Job {
  const { jobs } = context;
  const before = jobs.get(step.job.id);
  takeOne(context, step);
  // A job that is retried, or follows its target to a new pane, leaves a queue behind.
  const panes = new Set([before && assignmentOf(before)?.pane, assignmentOf(step.job)?.pane]);
  for (const pane of panes) {
    if (pane === undefined) continue;
    for (const next of advanceQueue(jobs.queueOf(pane), context.now)) takeOne(context, next);
  }
  return jobs.get(step.job.id) ?? step.job;
}
