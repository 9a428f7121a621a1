import { execFile } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { promisify } from 'node:util';

// No id of herdr's will do for D2: a move changes `pane_id`, a restart reuses it, and a live
// handoff changes `terminal_id` just as a restart does. The pane's first process lives exactly as
// long as the terminal, and its start time tells it from a later one with the same pid.

const PS_LIMIT_MS = 500;

/** The id of a pane whose process cannot be seen. It does not outlive a handoff. */
export function terminalIdentity(terminalId: string): string {
  return `herdr/terminal/${terminalId}`;
}

export function isHerdrIdentity(id: string): boolean {
  return id.startsWith('herdr/');
}

/** The pid in an id, if the id rests on a process. */
export function pidOf(id: string): number | null {
  const digits = /^herdr\/process\/(\d+)\//.exec(id)?.[1];
  return digits ? Number(digits) : null;
}

/** The id that rests on process `pid`: `null` if there is none, `undefined` if asking failed. */
export async function processIdentity(pid: number): Promise<string | null | undefined> {
  try {
    const start = await (process.platform === 'linux' ? startFromProc(pid) : startFromPs(pid));
    return start === null ? null : `herdr/process/${pid}/${start}`;
  } catch {
    return undefined;
  }
}

/** Not `ps` here: its start times on Linux move whenever the wall clock is set. */
async function startFromProc(pid: number): Promise<string | null> {
  const bootId = await readFile('/proc/sys/kernel/random/boot_id', 'utf8');
  const stat = await readFile(`/proc/${pid}/stat`, 'utf8').catch((error: NodeJS.ErrnoException) =>
    error.code === 'ENOENT' || error.code === 'ESRCH' ? null : Promise.reject(error),
  );
  if (stat === null) return null;
  // The command name before these fields may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields[0] === 'Z' ? null : `${bootId.slice(0, 8)}-${fields[19]}`;
}

async function startFromPs(pid: number): Promise<string | null> {
  const options = { env: { LC_ALL: 'C', TZ: 'UTC' }, timeout: PS_LIMIT_MS };
  try {
    const ps = await promisify(execFile)('/bin/ps', ['-o', 'lstart=', '-p', `${pid}`], options);
    return ps.stdout.trim().replaceAll(/\W+/g, '-');
  } catch (error) {
    const { code, stderr } = error as { code?: unknown; stderr?: string };
    if (code === 1 && !stderr) return null;
    throw error;
  }
}

/** Learns which panes' processes have ended: the one proof that needs no answer from herdr. */
export class EndedProcesses {
  private checks = new Map<string, { ended: boolean; atMs: number }>();
  private asked = new Set<string>();

  /** False while unknown. An id that was asked about is checked by the next `update`. */
  has(id: string): boolean {
    this.asked.add(id);
    return this.checks.get(id)?.ended ?? false;
  }

  async update(missingIds: readonly string[], maxAgeMs: number): Promise<void> {
    const ids = new Set([...missingIds, ...this.asked]);
    const earlier = this.checks;
    const checks: typeof earlier = new Map();
    this.asked = new Set();
    await Promise.all(
      [...ids].map(async (id) => {
        const pid = pidOf(id);
        const last = earlier.get(id);
        const atMs = performance.now();
        if (last && (last.ended || atMs - last.atMs < maxAgeMs)) checks.set(id, last);
        else if (pid !== null) {
          const current = await processIdentity(pid);
          checks.set(id, { ended: current !== undefined && current !== id, atMs });
        }
      }),
    );
    this.checks = checks;
  }
}
