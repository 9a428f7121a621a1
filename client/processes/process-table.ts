import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { orUndefined } from '../../protocol/errors.ts';

export interface ProcessEntry {
  readonly pid: number;
  readonly parentPid: number;
  /** The leader of its session on Linux, and of its process group where `ps` tells no session. */
  readonly leaderPid: number;
  /** In the system's own unit. Together with `pid` it names one process for good. */
  readonly startedAt: number;
  readonly zombie: boolean;
  /** Whether it started with this `NAME=value` in its environment. */
  hasVariable(assignment: string): boolean;
}

/** One look at the system's processes. */
export interface ProcessTable {
  readonly pids: readonly number[];
  entry(pid: number): ProcessEntry | undefined;
}

/** Empty if the process has gone, or is another user's. */
function readProc(pid: number, file: string): string {
  return orUndefined(() => readFileSync(`/proc/${pid}/${file}`, 'latin1')) ?? '';
}

function procEntry(pid: number): ProcessEntry | undefined {
  const stat = readProc(pid, 'stat');
  if (stat === '') return undefined;
  // The command's name comes first, and may hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return {
    pid,
    parentPid: Number(fields[1]),
    leaderPid: Number(fields[3]),
    startedAt: Number(fields[19]),
    zombie: fields[0] === 'Z',
    hasVariable: (assignment) => readProc(pid, 'environ').split('\0').includes(assignment),
  };
}

function readProcTable(): ProcessTable {
  return { pids: readdirSync('/proc').map(Number).filter(Number.isInteger), entry: procEntry };
}

const PS_LINE = /^ *(\d+) +(\d+) +(\d+) +(\S+) +(\w{3} \w{3} +\d+ [\d:]{8} \d{4}) (.*)$/gm;

/** For systems without `/proc`. `ps` prints the environment after the command. */
export function readPsTable(): ProcessTable {
  const withEnvironment = process.platform === 'darwin' ? '-E' : 'e';
  // One flag for each, since POSIX takes all that follows a "=" for the column's heading.
  const columns = ['pid', 'ppid', 'pgid', 'stat', 'lstart', 'command'].flatMap((name) => [
    '-o',
    `${name}=`,
  ]);
  const listing = execFileSync('/bin/ps', ['-Aww', withEnvironment, ...columns], {
    encoding: 'latin1',
    env: { LC_ALL: 'C', TZ: 'UTC' },
    maxBuffer: 256 * 1024 * 1024,
  });
  const entries = new Map<number, ProcessEntry>();
  for (const [, pid, parentPid, group, state, start, rest = ''] of listing.matchAll(PS_LINE)) {
    entries.set(Number(pid), {
      pid: Number(pid),
      parentPid: Number(parentPid),
      leaderPid: Number(group),
      startedAt: Date.parse(`${start} UTC`),
      zombie: state?.startsWith('Z') === true,
      hasVariable: (assignment) => rest.split(' ').includes(assignment),
    });
  }
  return { pids: [...entries.keys()], entry: (pid) => entries.get(pid) };
}

/** Signal 0 is never delivered. */
export function isAlive(pid: number): boolean {
  return orUndefined(() => process.kill(pid, 0)) ?? false;
}

export const readProcessTable: () => ProcessTable =
  process.platform === 'linux' ? readProcTable : readPsTable;
