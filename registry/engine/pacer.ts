import { hasMoved, type JobChange } from './job-table.ts';

/** With this many jobs changing at once, the registry is what others wait for. */
const BUSY_CHANGES = 16;
const PACE_MS = 100;

function canWait(change: JobChange): boolean {
  const { before, after } = change;
  if (!after || after.outcome || hasMoved(change)) return false;
  return after.orderRevision === before?.orderRevision;
}

/** Under load an open job's mere news is published ten times a second. A new status never waits. */
export class Pacer {
  readonly #held = new Map<string | undefined, JobChange>();
  #releasedAtMs = 0;

  /** Gives the changes to publish now. */
  pace(changes: readonly JobChange[], wallMs: number): JobChange[] {
    const due: JobChange[] = [];
    for (const change of changes) {
      const id = (change.after ?? change.before)?.id;
      const held = this.#held.get(id);
      const whole = held ? { before: held.before, after: change.after } : change;
      if (canWait(whole)) {
        this.#held.set(id, whole);
      } else {
        this.#held.delete(id);
        due.push(whole);
      }
    }
    const isBusy = changes.length >= BUSY_CHANGES;
    if (isBusy && Math.abs(wallMs - this.#releasedAtMs) < PACE_MS) return due;
    const all = [...due, ...this.#held.values()];
    this.#held.clear();
    this.#releasedAtMs = wallMs;
    return all;
  }
}
