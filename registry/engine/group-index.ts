import { hasTurn } from '../rules/groups.ts';
import type { Job } from '../rules/job.ts';
import { isOpen } from '../rules/phases.ts';

const KINDS = {
  open: isOpen,
  waiting: (job: Job): boolean => job.phase === 'paced',
  withTurn: hasTurn,
};
type Kind = keyof typeof KINDS;

const NONE: ReadonlySet<string> = new Set();

/** The ids of each group's jobs that are open, that wait for a turn, and that have one. */
export class GroupIndex {
  private readonly ids = new Map<string, Set<string>>();

  of(kind: Kind, group: string): ReadonlySet<string> {
    return this.ids.get(`${kind} ${group}`) ?? NONE;
  }

  update(id: string, group: string | undefined, job: Job | undefined): void {
    if (group === undefined) return;
    for (const [kind, belongs] of Object.entries(KINDS)) {
      const key = `${kind} ${group}`;
      const ids = this.ids.get(key);
      if (job && belongs(job)) this.ids.set(key, (ids ?? new Set<string>()).add(id));
      else if (ids?.delete(id) && ids.size === 0) this.ids.delete(key);
    }
  }
}
