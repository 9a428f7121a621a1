import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { isWrapper } from '../programs.ts';

interface Process {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  /** The process group in the foreground of its terminal. */
  readonly foreground: number;
  readonly commandLine: string;
  readonly isStopped?: boolean;
}

/** What reads a pane's keyboard. */
export interface Foreground {
  readonly commandLines: readonly string[];
  readonly innerCommandLines: readonly string[];
  readonly isSuspended?: boolean;
}

function addTo(lists: Map<number, Process[]>, key: number, process: Process): void {
  const list = lists.get(key);
  if (list) list.push(process);
  else lists.set(key, [process]);
}

/** The processes of this machine at one moment. */
export class ProcessTable {
  private readonly byGroup = new Map<number, Process[]>();
  private readonly byParent = new Map<number, Process[]>();
  private readonly byPid: ReadonlyMap<number, Process>;

  constructor(processes: readonly Process[]) {
    for (const process of processes) {
      addTo(this.byGroup, process.group, process);
      if (process.parent !== process.pid) addTo(this.byParent, process.parent, process);
    }
    this.byPid = new Map(processes.map((process) => [process.pid, process]));
  }

  static async read(): Promise<ProcessTable> {
    const columns = '-o pid= -o ppid= -o pgid= -o tpgid= -o stat= -o args='.split(' ');
    const { stdout } = await promisify(execFile)('ps', ['-A', '-ww', ...columns], {
      maxBuffer: 64 * 1024 * 1024,
      timeout: 5000,
    });
    const rows = stdout.matchAll(/^\s*(\d+)\s+(\d+)\s+(\d+)\s+(-?\d+)\s+([^Z\s])\S*\s+(.*)$/gm);
    const processes = Array.from(rows, (row) => {
      const [pid = 0, parent = 0, group = 0, foreground = 0] = row.slice(1, 5).map(Number);
      return {
        pid,
        parent,
        group,
        foreground,
        isStopped: row[5] === 'T',
        commandLine: row[6] ?? '',
      };
    });
    return new ProcessTable(processes);
  }

  commandLineOf(pid: number): string | undefined {
    return this.byPid.get(pid)?.commandLine;
  }

  /** Whatever reads the terminal of `pid`, seen through wrappers such as `script` and `sudo`. */
  foregroundOf(pid: number): Foreground {
    const group = this.foregroundGroupOf(this.byPid.get(pid));
    const commandLines = group.map(({ commandLine }) => commandLine);
    const inner = this.onInnerTerminal(group);
    const isSuspended = group.some((one) =>
      this.byParent.get(one.pid)?.some(({ isStopped }) => isStopped),
    );
    if (!inner) return { commandLines, innerCommandLines: [], ...(isSuspended && { isSuspended }) };
    const behind = this.foregroundOf(inner.pid);
    return commandLines.every(isWrapper)
      ? behind
      : { commandLines, innerCommandLines: behind.commandLines };
  }

  /** The leader comes first, since process ids wrap around. */
  private foregroundGroupOf(process: Process | undefined): Process[] {
    const group = (process && this.byGroup.get(process.foreground)) ?? [];
    return group.toSorted((a, b) => Number(b.pid === b.group) - Number(a.pid === a.group));
  }

  /** The nearest descendant that has a terminal of its own. */
  private onInnerTerminal(group: readonly Process[]): Process | undefined {
    const family = new Set(group);
    for (const process of family) {
      if (process.foreground > 0 && process.foreground !== group[0]?.foreground) return process;
      for (const child of this.byParent.get(process.pid) ?? []) family.add(child);
    }
    return undefined;
  }
}
