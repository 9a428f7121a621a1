import { wordsOf } from '../../protocol/causes.ts';
import type { JournalEntry } from '../../protocol/journal.ts';
import type { Rejection } from '../../protocol/state.ts';
import { adopt } from '../rules/create.ts';
import { type Job, type Now, timestampOf } from '../rules/job.ts';
import { observe } from '../rules/observations.ts';
import { applyReport, distrust, fingerprintOf, refuseReport } from '../rules/reports.ts';
import { leapOf, restore } from '../rules/restore.ts';
import { applyBeat } from '../rules/runs.ts';
import { applyBridgeStatus, applyLiveness } from './bridges.ts';
import { applyCommand } from './commands.ts';
import type { Context } from './context.ts';
import { issue } from './credentials.ts';
import { forEachJob, guard } from './guard.ts';
import { seeReporter } from './members.ts';
import { take } from './take.ts';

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
function adoptWithinQuota(context: Context, jobId: string, now: Now): Job | undefined {
  const { quota, defaults } = context.settings.policy;
  if (context.jobs.adoptedCount < quota) {
    context.fingerprints.begin(jobId);
    return adopt(jobId, ++context.counters.rank, defaults, now);
  }
  const detail = `Reports have already created ${quota} unfinished jobs. End some, submit this one first, or raise --quota.`;
  reject(context, jobId, 'QUOTA_EXCEEDED', detail);
  return undefined;
}

function takeReport(context: Context, { jobId, report, sender }: Entry<'report'>, now: Now): void {
  const job = context.jobs.get(jobId) ?? adoptWithinQuota(context, jobId, now);
  if (!job) return;
  const why = distrust(job, sender);
  if (why) {
    take(context, refuseReport(job, report, why, now), now);
    reject(context, jobId, 'FORBIDDEN', wordsOf(why));
    return;
  }
  seeReporter(context, job, now);
  const fingerprint = fingerprintOf(report);
  const seen = fingerprint !== undefined && context.fingerprints.has(jobId, fingerprint);
  take(context, applyReport(job, report, seen, now), now);
}

/** A report that a rule failed on has been acknowledged, so the history must still have it. */
function keepFailedReport(context: Context, { jobId, report }: Entry<'report'>, now: Now): void {
  const job = context.jobs.get(jobId);
  if (job)
    take(context, refuseReport(job, report, { kind: 'rule_failed', input: 'report' }, now), now);
}

function takeObservations(
  context: Context,
  { bridge, run, items }: Entry<'observations'>,
  now: Now,
): void {
  // One message tells of many jobs, and a fault with one must not hold up the others.
  for (const seen of items) {
    const job = context.jobs.get(seen.job_id);
    if (job?.bridge?.name !== bridge) continue;
    if (seen.kind === 'look' && seen.screen) context.screens.set(job.id, seen.screen);
    const paneHeld = seen.kind === 'located' && context.holds.get(seen.pane) !== undefined;
    const witness = { run, paneHeld, screen: context.screens.get(job.id) };
    guard(context, { input: 'observation', jobId: job.id }, now, () => {
      if (seen.kind !== 'credential') take(context, observe(job, seen, witness, now), now);
      else if (seen.attempt === job.attempt.number) issue(context, job, seen, now);
    });
  }
}

/** The store has gone back to a backup, and the panes and clients have not. */
function takeRestore(context: Context, { exportedAtMs }: Entry<'restored'>, now: Now): void {
  context.counters.historySeq += leapOf(exportedAtMs, now);
  context.counters.rank += leapOf(exportedAtMs, now);
  // The last of each queue first, or each would be given the pane as the one before it left.
  const jobs = context.jobs.live().sort((a, b) => b.attempt.queuePlace - a.attempt.queuePlace);
  forEachJob(context, 'restore', jobs, now, (job) =>
    take(context, restore(job, exportedAtMs, now), now),
  );
  const backup_at = timestampOf({ wallMs: exportedAtMs });
  context.batch.alert('restored', { kind: 'mesh_restored', backup_at }, now);
}

const HANDLERS: {
  [Type in JournalEntry['type']]: (context: Context, entry: Entry<Type>, now: Now) => void;
} = {
  report: takeReport,
  beat: (context, { jobId, beat }, now) => {
    const job = context.jobs.get(jobId);
    if (job?.work.kind === 'headless') take(context, applyBeat(job, beat, now), now);
  },
  command: (context, { command }, now) =>
    context.batch.reply(command.client, command.request_id, applyCommand(context, command, now)),
  observations: takeObservations,
  bridge: (context, { bridge, status }, now) => applyBridgeStatus(context, bridge, status, now),
  liveness: (context, { agentId, liveness }, now) => applyLiveness(context, agentId, liveness, now),
  restored: takeRestore,
};

export function applyEntry(context: Context, entry: JournalEntry, now: Now): void {
  const about = { input: entry.type, jobId: 'jobId' in entry ? entry.jobId : undefined };
  if (guard(context, about, now, () => HANDLERS[entry.type](context, entry as never, now))) return;
  if (entry.type === 'report')
    guard(context, about, now, () => keepFailedReport(context, entry, now));
  if (entry.type !== 'command') return;
  const message = wordsOf({ kind: 'rule_failed', input: `${entry.command.name} command` });
  context.batch.reply(entry.command.client, entry.command.request_id, {
    error: { code: 'INTERNAL', message },
  });
}
