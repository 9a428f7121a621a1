import type { Pane } from '../multiplexer.ts';
import { isBareShell } from '../programs.ts';
import { processIdentity, terminalIdentity } from './identity.ts';
import { type PaneRecord, type ProcessInfo, processResult, screenResult } from './records.ts';
import { call } from './wire.ts';

/** What has been read of one of herdr's terminals. */
export class Terminal {
  /** `null` until herdr has said which process the pane holds. */
  id: string | null = null;
  /** Why what is kept here cannot be trusted, until a read succeeds. */
  trouble: string | null = 'the pane has not been read yet';
  screenAtMs = Number.NEGATIVE_INFINITY;
  private screen = '';
  private processes: ProcessInfo['foreground_processes'] = [];
  private processesAtMs = Number.NEGATIVE_INFINITY;
  private pid: number | null = null;

  constructor(public record: PaneRecord) {}

  /** A change in herdr's record outdates what was read under the old one. */
  update(record: PaneRecord): void {
    const keys = ['pane_id', 'agent', 'agent_status', 'state_change_seq'] as const;
    if (keys.some((key) => record[key] !== this.record[key])) {
      this.screenAtMs = this.processesAtMs = Number.NEGATIVE_INFINITY;
    }
    this.record = record;
  }

  /** Reads the parts that are older than their limit. */
  async read(
    socketPath: string,
    maxAge: { readonly screenMs: number; readonly processesMs: number },
    deadlineMs: number,
  ): Promise<void> {
    const nowMs = performance.now();
    const limitMs = deadlineMs - nowMs;
    const screenDue = nowMs - this.screenAtMs >= maxAge.screenMs;
    const processesDue = nowMs - this.processesAtMs >= maxAge.processesMs;
    if ((screenDue || processesDue) && limitMs <= 0) {
      this.trouble = 'herdr answered too slowly for this pane to be read';
      return;
    }
    const [screenTrouble, processTrouble] = await Promise.all([
      screenDue ? this.readScreen(socketPath, limitMs) : null,
      processesDue ? this.readProcesses(socketPath, limitMs) : null,
    ]);
    this.trouble = screenTrouble ?? processTrouble;
  }

  private async readScreen(socketPath: string, limitMs: number): Promise<string | null> {
    // `recent` may page through the agent's UI, and `visible` follows the user's scrolling.
    const params = { pane_id: this.record.pane_id, source: 'detection' };
    const request = { method: 'pane.read', params, result: screenResult };
    const answer = await call(socketPath, request, limitMs);
    if (answer.kind !== 'ok') return answer.why;
    this.screen = answer.value;
    this.screenAtMs = performance.now();
    return null;
  }

  private async readProcesses(socketPath: string, limitMs: number): Promise<string | null> {
    const params = { pane_id: this.record.pane_id };
    const request = { method: 'pane.process_info', params, result: processResult };
    const answer = await call(socketPath, request, limitMs);
    if (answer.kind !== 'ok') return answer.why;
    const pid = answer.value.shell_pid;
    if (pid && pid !== this.pid) {
      const id = await processIdentity(pid);
      if (id === undefined) return `the start time of process ${pid} could not be read`;
      this.id = id ?? this.id;
      this.pid = pid;
    }
    this.id ??= terminalIdentity(this.record.terminal_id);
    this.processes = answer.value.foreground_processes;
    this.processesAtMs = performance.now();
    return null;
  }

  /** The pane, or why nothing can be said of it. `settling`: herdr may not know its agents yet. */
  toPane(nameIsUnique: boolean, settling: boolean): Pane | string {
    const { record, processes } = this;
    if (this.trouble !== null || this.id === null) return this.trouble ?? 'the pane has no id yet';
    if (processes.length === 0 && !record.agent && settling) {
      return 'herdr has just started and may not have recognised the agent yet';
    }
    // herdr shows a crashed agent as idle or done, so the processes have the last word.
    const shell = processes.length > 0 ? processes.every(isShell) : !record.agent;
    const status = record.agent_status === 'done' ? 'idle' : record.agent_status;
    return {
      id: this.id,
      target: `herdr:${nameIsUnique ? record.name : record.pane_id}`,
      folder: record.foreground_cwd ?? record.cwd ?? null,
      pid: this.pid,
      foreground: shell ? 'shell' : 'program',
      obstacle: shell ? null : obstacleIn(record),
      hint: record.agent && !shell ? { kind: record.agent, status } : null,
      title: record.terminal_title ?? '',
      screen: this.screen,
      cursorRow: null,
      commandLines: processes.map((one) => one.cmdline ?? one.argv?.join(' ') ?? one.name),
    };
  }
}

function isShell({ name, argv }: ProcessInfo['foreground_processes'][number]): boolean {
  // A space inside an argument would read as the start of another.
  return isBareShell(
    [name, ...(argv ?? []).slice(1).map((arg) => arg.replace(/\s/g, ''))].join(' '),
  );
}

function obstacleIn(record: PaneRecord): string | null {
  if (record.launch_pending) return 'herdr is still starting the agent';
  return record.agent ? null : 'herdr has not recognised an agent in this pane';
}
