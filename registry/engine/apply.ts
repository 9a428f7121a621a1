import { wordsOf } from '../../protocol/causes.ts';
import type { JournalEntry } from '../../protocol/journal.ts';
import { retainedIdOf } from '../../protocol/retained.ts';
import type { Rejection } from '../../protocol/state.ts';
import { adopt } from '../rules/create.ts';
import { type Job, timestampOf } from '../rules/job.ts';
import { doubtSilence, observe } from '../rules/observations.ts';
import { isAbout } from '../rules/order.ts';
import { isOpen } from '../rules/phases.ts';
import { applyReport, distrust, fingerprintOf, refuseReport } from '../rules/reports.ts';
import { leapOf, restore } from '../rules/restore.ts';
import { applyBeat } from '../rules/runs.ts';
import { applyBridgeStatus, applyLiveness } from './bridges.ts';
import { noteLimit } from './capacity.ts';
import { applyCommand } from './commands.ts';
import type { Context } from './context.ts';
import { issue } from './credentials.ts';
import { tellOfDamage } from './damage.ts';
import { forEachJob, guard } from './guard.ts';
import { seeReporter } from './members.ts';
import { applyStandingNews, isForStanding } from './standing.ts';
import { neededByLoop } from './submit.ts';
import { take } from './take.ts';
import {
  applyWorkerStatus,
  doubtWorkers,
  forgetWorkersJobs,
  hearWorker,
  wasGiven,
} from './workers.ts';

type Entry<Type> = Extract<JournalEntry, { type: Type }>;

function reject(
  { batch, settings }: Context,
  jobId: string,
  code: Rejection['code'],
  detail: string,
): void {
  const { topics } = settings;
  batch.announce(topics.of('rejected'), { code, topic: topics.of('events', jobId), detail });
}

/** J14 */
function adoptIfAllowed(context: Context, jobId: string, isForeign: boolean): Job | undefined {
  const problem = isForeign ? wordsOf({ kind: 'not_given' }) : neededByLoop(context, jobId);
  if (problem) {
    reject(context, jobId, 'FORBIDDEN', problem);
    return undefined;
  }
  const { quota, defaults } = context.settings.policy;
  if (context.jobs.adoptedCount < quota) {
    context.fingerprints.begin(jobId);
    return adopt(jobId, ++context.counters.rank, defaults, context.now);
  }
  const detail = `Reports have already created ${quota} unfinished jobs. End some, submit this one first, or raise --quota.`;
  reject(context, jobId, 'QUOTA_EXCEEDED', detail);
  return undefined;
}

function takeReport(context: Context, { jobId, report, sender, worker }: Entry<'report'>): void {
  const isForeign = worker !== undefined && !wasGiven(context, worker, jobId, report);
  const job = context.jobs.get(jobId) ?? adoptIfAllowed(context, jobId, isForeign);
  if (!job) return;
  const why = isForeign ? ({ kind: 'not_given' } as const) : distrust(job, sender);
  if (why) {
    take(context, refuseReport(job, report, why, context.now));
    reject(context, jobId, 'FORBIDDEN', wordsOf(why));
    return;
  }
  seeReporter(context, job);
  hearWorker(context, job, report);
  const fingerprint = fingerprintOf(report);
  const seen = fingerprint !== undefined && context.fingerprints.has(jobId, fingerprint);
  take(context, applyReport(job, report, seen, context.now));
}

/** A report that a rule failed on has been acknowledged, so the history must still have it. */
function keepFailedReport(context: Context, { jobId, report }: Entry<'report'>): void {
  const job = context.jobs.get(jobId);
  if (job)
    take(context, refuseReport(job, report, { kind: 'rule_failed', input: 'report' }, context.now));
}

function takeObservations(context: Context, entry: Entry<'observations'>): void {
  const { bridge, run, items } = entry;
  for (const news of entry.standing ?? []) applyStandingNews(context, bridge, news);
  // One message tells of many jobs, and a fault with one must not hold up the others.
  for (const seen of items) {
    const job = context.jobs.get(seen.job_id);
    if (job?.bridge?.name !== bridge || !isAbout(job, seen)) continue;
    if (seen.kind === 'look' && seen.screen) context.screens.set(job.id, seen.screen);
    const pane = seen.kind === 'located' ? seen.pane : undefined;
    const paneHeld = context.holds.get(pane ?? '') !== undefined;
    const standing =
      (pane !== undefined || seen.kind === 'not_found') && isForStanding(context, job, pane);
    const witness = { run, paneHeld, standing, screen: context.screens.get(job.id) };
    guard(context, { input: 'observation', jobId: job.id }, context.now, () => {
      if (seen.kind !== 'credential')
        noteLimit(context, job, take(context, observe(job, seen, witness, context.now)), seen);
      else if (seen.attempt === job.attempt.number) issue(context, job, seen);
    });
  }
}

/** The store has gone back to a backup, and the panes and clients have not. */
function takeRestore(context: Context, { exportedAtMs }: Entry<'restored'>): void {
  context.counters.historySeq += leapOf(exportedAtMs, context.now);
  context.counters.rank += leapOf(exportedAtMs, context.now);
  // The last of each queue first, or each would be given the pane as the one before it left.
  const jobs = context.jobs.live().sort((a, b) => b.attempt.queuePlace - a.attempt.queuePlace);
  forEachJob(context, 'restore', jobs, context.now, (job) =>
    take(context, restore(job, exportedAtMs, context.now)),
  );
  forgetWorkersJobs(context);
  const backup_at = timestampOf({ wallMs: exportedAtMs });
  context.batch.alert('restored', { kind: 'mesh_restored', backup_at }, context.now);
}

function takeDoubt(context: Context): void {
  forEachJob(context, 'reconnection', context.jobs.live().filter(isOpen), context.now, (job) =>
    take(context, doubtSilence(job, context.now)),
  );
}

const HANDLERS: {
  [Type in JournalEntry['type']]: (context: Context, entry: Entry<Type>) => void;
} = {
  report: takeReport,
  beat: (context, { jobId, beat }) => {
    const job = context.jobs.get(jobId);
    if (job?.work.kind === 'headless') take(context, applyBeat(job, beat, context.now));
  },
  command: (context, { command }) =>
    context.batch.reply(command.client, command.request_id, applyCommand(context, command)),
  observations: takeObservations,
  bridge: (context, { bridge, status }) => applyBridgeStatus(context, bridge, status),
  liveness: (context, { agentId, liveness }) => applyLiveness(context, agentId, liveness),
  worker: (context, { name, status }) => applyWorkerStatus(context, name, status),
  broker_started: doubtWorkers,
  messages_in_doubt: takeDoubt,
  retained: ({ retained }, { topic, message }) =>
    message ? retained.put(message) : retained.delete(retainedIdOf(topic)),
  damaged: tellOfDamage,
  restored: takeRestore,
};

export function applyEntry(context: Context, entry: JournalEntry): void {
  const about = { input: entry.type, jobId: 'jobId' in entry ? entry.jobId : undefined };
  if (guard(context, about, context.now, () => HANDLERS[entry.type](context, entry as never)))
    return;
  if (entry.type === 'report')
    guard(context, about, context.now, () => keepFailedReport(context, entry));
  if (entry.type !== 'command') return;
  const message = wordsOf({ kind: 'rule_failed', input: `${entry.command.name} command` });
  context.batch.reply(entry.command.client, entry.command.request_id, {
    error: { code: 'INTERNAL', message },
  });
}
