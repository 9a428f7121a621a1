import type { JournalEntry } from '../protocol/journal.ts';
import type { Rejection } from '../protocol/state.ts';
import type { Store } from '../store/store.ts';
import { applyBridgeStatus, applyLiveness } from './apply-bridge.ts';
import { applyCommand, jobsNamedBy } from './apply-command.ts';
import { issue } from './apply-credential.ts';
import { seeReporter } from './apply-member.ts';
import { applyRestore } from './apply-restore.ts';
import { followUpAll } from './follow-ups.ts';
import type { Ledger } from './ledger.ts';
import { KINDS } from './records.ts';
import { adopt } from './rules/create.ts';
import type { Job, Now } from './rules/job.ts';
import { type KeyRecord, keyIdOf } from './rules/keys.ts';
import { observe } from './rules/observations.ts';
import { applyReport, distrust, fingerprintOf, refuseReport } from './rules/reports.ts';
import { applyBeat } from './rules/runs.ts';

/** Reads what these entries need and memory does not hold, so that applying them never waits. */
export async function prefetch(
  ledger: Ledger,
  store: Store,
  entries: readonly JournalEntry[],
): Promise<void> {
  const commands = entries.flatMap((entry) => (entry.type === 'command' ? [entry.command] : []));
  const reports = entries.filter((entry) => entry.type === 'report');
  const [keys] = await Promise.all([
    store.get<KeyRecord>(KINDS.key, commands.map(keyIdOf)),
    ledger.jobs.borrow(store, [
      ...reports.map((entry) => entry.jobId),
      ...commands.flatMap(jobsNamedBy),
    ]),
  ]);
  for (const key of keys) if (key) ledger.keys.set(key.id, key);
  await ledger.jobs.borrow(store, [
    ...keys.flatMap((key) => key?.jobId ?? []),
    ...commands.flatMap(jobsNamedBy).flatMap((id) => ledger.jobs.get(id)?.awaiting ?? []),
  ]);
  const marked = reports.filter(({ report }) => report.id != null || report.seq != null);
  for (const jobId of new Set(marked.map((entry) => entry.jobId))) {
    const job = ledger.jobs.get(jobId);
    if (job) await ledger.fingerprints.load(store, job);
  }
}

/** J14 */
function adoptWithinQuota(ledger: Ledger, jobId: string, now: Now): Job | undefined {
  const { quota, defaults } = ledger.policy;
  if (ledger.jobs.adoptedCount < quota) {
    ledger.fingerprints.begin(jobId);
    return adopt(jobId, ++ledger.counters.rank, defaults, now);
  }
  ledger.announce(ledger.topics.of('rejected'), {
    code: 'QUOTA_EXCEEDED',
    topic: ledger.topics.of('events', jobId),
    detail: `Reports have already created ${quota} unfinished jobs. End some, submit this one first, or raise --quota.`,
  } satisfies Rejection);
  return undefined;
}

function takeReport(
  ledger: Ledger,
  { jobId, report, sender }: JournalEntry & { type: 'report' },
  now: Now,
): void {
  const job = ledger.jobs.get(jobId) ?? adoptWithinQuota(ledger, jobId, now);
  if (!job) return;
  const detail = distrust(job, sender);
  if (detail) {
    ledger.take(refuseReport(job, report, detail, now), now);
    const topic = ledger.topics.of('events', jobId);
    ledger.announce(ledger.topics.of('rejected'), {
      code: 'FORBIDDEN',
      topic,
      detail,
    } satisfies Rejection);
    return;
  }
  seeReporter(ledger, job, now);
  const fingerprint = fingerprintOf(report);
  const seen = fingerprint !== undefined && ledger.fingerprints.has(jobId, fingerprint);
  ledger.take(applyReport(job, report, seen, now), now);
}

function takeObservations(
  ledger: Ledger,
  { bridge, run, items }: JournalEntry & { type: 'observations' },
  now: Now,
): void {
  for (const seen of items) {
    const job = ledger.jobs.get(seen.job_id);
    if (job?.bridge !== bridge) continue;
    if (seen.kind === 'credential') {
      if (seen.attempt === job.state.attempt) issue(ledger, job, seen, now);
      continue;
    }
    if (seen.kind === 'look' && seen.screen) ledger.screens.set(seen.job_id, seen.screen);
    const paneHeld = seen.kind === 'located' && ledger.holds.get(seen.pane) !== undefined;
    const screen = ledger.screens.get(seen.job_id);
    ledger.take(observe(job, seen, { run, paneHeld, screen }, now), now);
  }
}

export function applyEntry(ledger: Ledger, entry: JournalEntry, now: Now): void {
  switch (entry.type) {
    case 'report':
      takeReport(ledger, entry, now);
      break;
    case 'beat': {
      const job = ledger.jobs.get(entry.jobId);
      if (job?.state.headless) ledger.take(applyBeat(job, entry.beat, now), now);
      break;
    }
    case 'command': {
      const { command } = entry;
      ledger.reply(command.client, command.request_id, applyCommand(ledger, command, now));
      break;
    }
    case 'observations':
      takeObservations(ledger, entry, now);
      break;
    case 'bridge':
      applyBridgeStatus(ledger, entry.bridge, entry.status, now);
      break;
    case 'restored':
      applyRestore(ledger, entry.exportedAtMs, now);
      break;
    case 'liveness':
      applyLiveness(ledger, entry.agentId, entry.liveness, now);
      break;
  }
  followUpAll(ledger, now);
}
