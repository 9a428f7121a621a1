import { type ProcessEntry, type ProcessTable, readProcessTable } from './process-table.ts';

/** Each run has a variable of its own, so a run inside a run carries both marks. */
export function markOf(runId: string): string {
  return `JOBWIRE_RUN_${runId}`;
}

/**
 * The processes that one run started: those that carry its mark, their children, and whatever is
 * in a session that one of them founded. A member is known by pid and start time, never pid alone.
 */
export class Family {
  private readonly assignment: string;
  /** Start times by pid. */
  private members = new Map<number, number>();
  /** Start times of session leaders, kept after their death for as long as the session lives. */
  private leaders = new Map<number, number>();
  private strangers = new Set<number>();
  private notBefore: number;

  /** `elderPid` is a live process that was there before the run. Nothing older is a member. */
  constructor(
    runId: string,
    elderPid: number,
    private readonly readTable: () => ProcessTable = readProcessTable,
  ) {
    this.assignment = `${markOf(runId)}=1`;
    this.notBefore = readTable().entry(elderPid)?.startedAt ?? 0;
  }

  /** Adds the command itself, which leads a session of its own. */
  adopt(pid: number, startedAt: number): void {
    this.members.set(pid, startedAt);
    this.leaders.set(pid, startedAt);
    this.strangers.clear();
  }

  /** The pids of the live members, from a fresh look at every process. */
  list(): number[] {
    this.strangers.clear();
    return this.update();
  }

  /** Like `list`, but cheap enough to repeat: it skips the strangers of the last look. */
  update(): number[] {
    const table = this.readTable();
    const entries = table.pids
      .filter((pid) => !this.strangers.has(pid))
      .flatMap((pid) => table.entry(pid) ?? [])
      .filter(({ startedAt }) => startedAt >= this.notBefore);
    for (const [pid, startedAt] of this.leaders) {
      // A pid is only given out again once its session is empty.
      if ((table.entry(pid)?.startedAt ?? startedAt) !== startedAt) this.leaders.delete(pid);
    }
    const members = this.membersAmong(entries);
    const liveSessions = new Set(members.map(({ leaderPid }) => leaderPid));
    this.leaders = new Map([...this.leaders].filter(([pid]) => liveSessions.has(pid)));
    this.members = new Map(members.map(({ pid, startedAt }) => [pid, startedAt]));
    this.strangers = new Set(table.pids.filter((pid) => !this.members.has(pid)));
    return members.filter(({ zombie }) => !zombie).map(({ pid }) => pid);
  }

  private membersAmong(entries: readonly ProcessEntry[]): ProcessEntry[] {
    const found = new Map<number, ProcessEntry>();
    let joining = entries.filter(
      (entry) =>
        this.members.get(entry.pid) === entry.startedAt || entry.hasVariable(this.assignment),
    );
    do {
      for (const entry of joining) {
        found.set(entry.pid, entry);
        if (entry.leaderPid === entry.pid) this.leaders.set(entry.pid, entry.startedAt);
      }
      joining = entries.filter(
        ({ pid, parentPid, leaderPid }) =>
          !found.has(pid) && (found.has(parentPid) || this.leaders.has(leaderPid)),
      );
    } while (joining.length > 0);
    return [...found.values()];
  }
}
