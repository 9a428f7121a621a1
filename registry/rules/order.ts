import type { Order, OrderedJob } from '../../protocol/bridge.ts';
import { safelyAfter } from '../../protocol/bridge.ts';
import { splitTarget } from '../../protocol/targets.ts';
import { choreOf } from './chores.ts';
import { hasPrompt, type Job, paneOf, seeksPane, targetOf, unconfirmedClaimOf } from './job.ts';
import { isOpen } from './phases.ts';
import { statusOf } from './state.ts';

const MAX_PACE_MS = 5000;

/** What the job's own bridge is to do for it, or null if no bridge has a part in it. */
export function orderOf(job: Job): Order | null {
  return job.bridge && orderFor(job);
}

function orderFor(job: Job): Order {
  const { assignment, pending, claim } = paneOf(job) ?? {};
  const { usageLimit } = job.attempt;
  const { live } = job.launches;
  const [code, kind] = [job.code, choreOf(job)];
  const { limits, agent = null } = job.options;
  const target = targetOf(job);
  const resetAtMs = usageLimit && !usageLimit.answered ? usageLimit.resetAtMs : null;
  const isAboutToWork =
    isOpen(job) && (assignment?.owned ?? (job.phase === 'handed' || !!live?.wanted));
  // What a new agent shows of a limit is from its old conversation.
  const bannerEndsMs = live && !hasPrompt(job) ? 0 : null;
  return {
    job_id: job.id,
    revision: job.orderRevision,
    rank: job.rank,
    attempt: job.attempt.number,
    status: statusOf(job).status,
    final: job.phase === 'final',
    task: seeksPane(job) ? 'locate' : assignment?.owned ? 'watch' : 'collect',
    target: target && splitTarget(target).local,
    agent,
    pane: assignment?.pane ?? null,
    workdir: job.workdir,
    needs_credential: isAboutToWork && job.workdir !== null && !job.attempt.hasCredential,
    approvals: job.approvals as Order['approvals'],
    fresh: pending?.fresh ?? false,
    held: assignment?.held ?? false,
    typing: claim ?? null,
    unconfirmed: unconfirmedClaimOf(job),
    limit_ends_ms: resetAtMs === null ? bannerEndsMs : safelyAfter(resetAtMs),
    probe: job.probe !== 'none',
    pace_ms: Math.min(MAX_PACE_MS, limits.idle_timeout_ms / 10, limits.stall_timeout_ms / 10),
    chore: kind && code ? { number: code.choreNumber, kind, granted: code.granted } : undefined,
    launch: live
      ? { number: live.number, wanted: live.wanted, up: live.stage === 'up' }
      : undefined,
  };
}

/** The bridges that have an order for the job: its own, and those of its earlier attempts. */
export function bridgesOf({ bridge, earlier }: Job): string[] {
  const all = [bridge?.name, ...earlier.map(({ place }) => place?.bridge)];
  return [...new Set(all)].filter((name) => name !== undefined);
}

/** P2, J12: the agent of an earlier attempt may still report, so its spool is still collected. */
export function orderTo(bridge: string, job: Job): Order {
  const workdirs = job.earlier.flatMap(({ place }) =>
    place?.bridge === bridge ? place.workdir : [],
  );
  const workdir = workdirs.at(-1) ?? null;
  const bystander = { work: { kind: 'handed' }, probe: 'none', code: null, workdir } as const;
  const order =
    job.bridge?.name === bridge
      ? orderFor(job)
      : { ...orderFor({ ...job, ...bystander }), needs_credential: false };
  const others = [...new Set(workdirs)].filter((other) => other !== order.workdir);
  return others.length > 0 ? { ...order, earlier_workdirs: others } : order;
}

/** A bridge that was away may still speak of a deleted job that had the same id. */
export function isAbout(job: Job, { rank = job.rank }: OrderedJob): boolean {
  return rank === job.rank;
}
