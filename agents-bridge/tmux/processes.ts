import { execFile } from 'node:child_process';
import { basename } from 'node:path';
import { promisify } from 'node:util';

const SHELLS = /^-?(sh|ash|bash|dash|zsh|ksh|mksh|fish|csh|tcsh|nu|elvish|xonsh|pwsh)$/;
const OPTIONS_WITH_VALUE = new Set(['--rcfile', '--init-file', '-o', '-O', '-C', '--init-command']);

export function isShellName(command: string): boolean {
  return SHELLS.test(basename(command));
}

/** A shell that runs a script or a `-c` command is a program. One that does neither runs what is typed. */
export function isBareShell(commandLine: string): boolean {
  const [command = '', ...words] = commandLine.trim().split(/\s+/);
  if (!isShellName(command)) return false;
  return words.every((word, at) => {
    if (OPTIONS_WITH_VALUE.has(words[at - 1] ?? '')) return true;
    return word.startsWith('-') && !/^-[a-z]*c[a-z]*$/.test(word);
  });
}

interface Process {
  readonly pid: number;
  readonly group: number;
  /** The process group in the foreground of its terminal. */
  readonly foreground: number;
  readonly commandLine: string;
}

/** The processes of this machine at one moment. */
export class ProcessTable {
  readonly #processes: readonly Process[];
  readonly #byPid: ReadonlyMap<number, Process>;

  constructor(processes: readonly Process[]) {
    this.#processes = processes;
    this.#byPid = new Map(processes.map((process) => [process.pid, process]));
  }

  static async read(): Promise<ProcessTable> {
    const columns = ['pid=', 'pgid=', 'tpgid=', 'stat=', 'args='].flatMap((name) => ['-o', name]);
    const { stdout } = await promisify(execFile)('ps', ['-A', '-ww', ...columns], {
      maxBuffer: 64 * 1024 * 1024,
      timeout: 5000,
    });
    const rows = stdout.matchAll(/^\s*(\d+)\s+(\d+)\s+(-?\d+)\s+[^Z\s]\S*\s+(.*)$/gm);
    return new ProcessTable(
      Array.from(rows, ([, pid, group, foreground, commandLine = '']) => ({
        pid: Number(pid),
        group: Number(group),
        foreground: Number(foreground),
        commandLine,
      })),
    );
  }

  commandLineOf(pid: number): string | undefined {
    return this.#byPid.get(pid)?.commandLine;
  }

  /** The command lines of whatever reads the terminal of `pid`. */
  foregroundOf(pid: number): string[] {
    const group = this.#byPid.get(pid)?.foreground;
    return this.#processes.flatMap((process) =>
      process.group === group ? process.commandLine : [],
    );
  }
}
