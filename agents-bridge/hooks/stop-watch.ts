import { newId } from '../../client/ids.ts';
import { writeToSpool } from '../../client/spool/spool.ts';
import { encode } from '../../protocol/basics.ts';
import type { Order } from '../../protocol/bridge.ts';
import type { PaneWatch } from '../panes/pane-watch.ts';
import { PendingStop, TURN_ENDED } from './pending-stop.ts';

/** Agents flash their prompt between two steps of a turn. */
const REST_MS = 2000;

/** The bridge's part in J11: passes a pending stop on once the agent's pane has come to rest. */
export class StopWatch {
  private last = { atMs: 0, lifeCount: 0, sinceMs: 0 };

  /** Without `watch` there is no pane to wait for, and the hook must leave no more for the bridge. */
  update({ job_id, workdir }: Order, watch?: PaneWatch): void {
    if (workdir === null) return;
    const pending = new PendingStop(workdir, job_id);
    if (!watch && !pending.isWatched) return;
    try {
      pending.isWatched = watch !== undefined;
      const atMs = pending.read()?.atMs;
      if (atMs === undefined || (watch && !this.rests(watch, atMs))) return;
      const stop = pending.standing();
      if (stop) {
        const id = newId();
        const { attempt, result } = stop;
        writeToSpool(workdir, job_id, id, encode({ ...TURN_ENDED, job_id, id, attempt, result }));
      }
      pending.drop();
    } catch {
      // A workdir that takes no file has been logged. A pending stop stays for the next look.
    }
  }

  private rests({ activity, lifeCount }: PaneWatch, atMs: number): boolean {
    // A report must be ahead of the look that finds the agent gone.
    if (activity === 'gone' || activity === 'shell') return true;
    const last = this.last;
    const nowMs = performance.now();
    // herdr shows life at a ready prompt too, if any shell runs in the background.
    const moves = activity === 'busy' || (activity !== 'ready' && lifeCount !== last.lifeCount);
    // A viewer hides what the agent does.
    const anew = moves || activity === 'viewer' || atMs !== last.atMs;
    this.last = { atMs, lifeCount, sinceMs: anew ? nowMs : last.sinceMs };
    return nowMs - this.last.sinceMs >= REST_MS;
  }
}
