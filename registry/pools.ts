import type { Liveness } from '../protocol/bridge.ts';
import { isProvisional } from '../protocol/statuses.ts';
import { livePaneOf, presenceNow } from './apply-member.ts';
import type { Ledger } from './ledger.ts';
import { assign, setPoolEmpty } from './rules/gates.ts';
import type { Now } from './rules/job.ts';

function isFree(ledger: Ledger, { pane, ready }: Liveness): boolean {
  const done = ledger.jobs.queueOf(pane).every((job) => isProvisional(job.state) && job.seat?.free);
  return ready && done && ledger.holds.get(pane) === undefined;
}

/** Gives each waiting job, in order, to the ready agent of its role that has waited longest. */
export function dispatchPools(ledger: Ledger, now: Now): void {
  const byRole = new Map<
    string | null,
    { free: { name: string; pane: Liveness }[]; empty: boolean }
  >();
  for (const job of ledger.jobs.at('pooled')) {
    const { role } = job.state;
    let pool = byRole.get(role);
    if (!pool) {
      const members = ledger.members
        .all()
        .filter((member) => member.role === role && member.target !== null);
      const free = members
        .sort((a, b) => a.assignedAtMs - b.assignedAtMs)
        .flatMap((member) => {
          const pane = livePaneOf(ledger, member);
          return pane && isFree(ledger, pane) ? { name: member.name, pane } : [];
        });
      pool = {
        free,
        empty: members.every(({ name }) => presenceNow(ledger, name, now) === 'evicted'),
      };
      byRole.set(role, pool);
    }
    // Two names may stand for one pane.
    pool.free = pool.free.filter(({ pane }) => isFree(ledger, pane));
    const next = pool.free.shift();
    const member = next && ledger.members.get(next.name);
    if (member) {
      ledger.members.put({ ...member, assignedAtMs: now.meshMs });
      ledger.take(assign(job, next.name, next.pane, now), now);
    } else if (pool.empty !== job.poolEmpty) {
      ledger.take(setPoolEmpty(job, pool.empty, now), now);
    }
  }
}
