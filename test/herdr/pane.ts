import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';

export type Status = 'working' | 'blocked' | 'idle' | 'unknown';

/** A program behind a pane, in place of a fixed screen. */
export interface BackingTerminal {
  screen(): string;
  title(): string;
  write(bytes: string): void;
}

export interface PaneOptions {
  name?: string;
  /** The agent that herdr has recognised. `claude` by default; null for none. */
  kind?: string | null;
  cwd?: string;
  screen?: string;
  title?: string;
  status?: Status;
  focused?: boolean;
  /** The foreground command. By default the agent's kind, or else a login shell. */
  argv?: string[];
  /** The pane's first process. The pane closes when it ends. */
  command?: string[];
  terminal?: BackingTerminal;
}

/** What a pane needs of the server that holds it. */
export interface Host {
  readonly modern: boolean;
  nextSeq(): number;
  nextPaneId(workspaceId: string): string;
  emit(event: string, data: Record<string, unknown>): void;
  remove(pane: DoublePane): void;
}

/** One pane of the double. `screen`, `title`, `name` and `argv` may be assigned: herdr announces none. */
export class DoublePane {
  paneId: string;
  terminalId = newTerminalId();
  workspaceId = 'w1';
  name: string | undefined;
  kind: string | null;
  cwd: string;
  screen: string;
  title: string;
  argv: string[];
  terminal: BackingTerminal | undefined;
  status: Status;
  focused: boolean;
  launchPending = false;
  seq = 0;
  /** Every byte that reached the terminal, a string per write. */
  readonly written: string[] = [];
  /** Stands in for the pane's shell, so that its pid is a real one. It ends with this process. */
  process: ChildProcess = spawn('cat', { stdio: ['pipe', 'ignore', 'ignore'] });
  private unseen = false;
  private completionSeq: number | undefined;
  private revision = 0;
  private revised = '';
  private readonly fields = new Map<string, { value: string; untilMs: number }>();
  private readonly host: Host;

  constructor(host: Host, options: PaneOptions) {
    this.host = host;
    if (options.command) {
      this.process.kill();
      this.process = spawn(options.command[0], options.command.slice(1), {
        detached: true,
        stdio: 'ignore',
      });
      this.process.on('exit', () => host.remove(this));
    }
    this.paneId = host.nextPaneId(this.workspaceId);
    this.name = options.name;
    this.kind = options.kind === undefined ? 'claude' : options.kind;
    this.cwd = options.cwd ?? '/';
    this.screen = options.screen ?? '';
    this.title = options.title ?? '';
    this.argv = options.argv ?? [this.kind ?? '-bash'];
    this.terminal = options.terminal;
    this.status = options.status ?? (this.kind ? 'idle' : 'unknown');
    this.focused = options.focused ?? false;
  }

  /** The status as herdr publishes it: `done` is an idle that nobody has seen. */
  get shownStatus() {
    return this.status === 'idle' && this.unseen ? 'done' : this.status;
  }

  get ids() {
    return { pane_id: this.paneId, workspace_id: this.workspaceId };
  }

  /** What the sidebar shows now: `display_agent`, and each token under `$name`. */
  get metadata(): Record<string, string> {
    const live = [...this.fields].filter(([, field]) => field.untilMs > performance.now());
    return Object.fromEntries(live.map(([key, field]) => [key, field.value]));
  }

  setStatus(status: Status) {
    if (status === this.status) return;
    const endedWork = status === 'idle' && this.status !== 'unknown';
    this.status = status;
    this.seq = this.host.nextSeq();
    this.unseen = endedWork && !this.focused;
    this.completionSeq = endedWork ? this.seq : undefined;
    this.announceStatus();
  }

  setFocus(focused: boolean) {
    this.focused = focused;
    if (!focused) return;
    this.host.emit('pane_focused', this.ids);
    if (!this.unseen) return;
    this.unseen = false;
    this.announceStatus();
  }

  /** The agent dies and leaves its shell: a release, then `idle` or `done`. */
  crash() {
    const final_status = this.focused || this.status === 'idle' ? 'idle' : 'done';
    const release = { ...this.ids, agent: this.kind ?? undefined, released: true, final_status };
    this.kind = null;
    this.name = undefined;
    this.argv = ['-bash'];
    this.host.emit('pane_agent_detected', release);
    this.setStatus('idle');
  }

  async close() {
    this.host.remove(this);
    this.host.emit('pane_closed', this.ids);
    await this.kill();
  }

  /** Moves to another workspace, which gives a new pane id and keeps the terminal. */
  move(workspaceId = 'w2') {
    const previous = {
      previous_pane_id: this.paneId,
      previous_workspace_id: this.workspaceId,
      previous_tab_id: `${this.workspaceId}:t1`,
    };
    this.workspaceId = workspaceId;
    this.paneId = this.host.nextPaneId(workspaceId);
    this.host.emit('pane_moved', { ...previous, pane: this.info() });
  }

  async kill() {
    if (this.process.exitCode !== null || this.process.signalCode !== null) return;
    this.process.kill('SIGKILL');
    await once(this.process, 'exit');
  }

  /** What a new server makes of the pane, after a restart or a handoff alike. */
  restore() {
    this.terminalId = newTerminalId();
    this.seq = this.revision = 0;
    this.unseen = false;
    this.completionSeq = undefined;
    this.fields.clear();
    if (this.process.killed) this.process = spawn('cat', { stdio: ['pipe', 'ignore', 'ignore'] });
  }

  write(bytes: string) {
    this.written.push(bytes);
    this.terminal?.write(bytes);
  }

  setField(key: string, value: string | null, ttlMs = Number.POSITIVE_INFINITY) {
    const untilMs = performance.now() + ttlMs;
    if (value) this.fields.set(key, { value: [...value].slice(0, 80).join(''), untilMs });
    else this.fields.delete(key);
  }

  /** herdr's PaneInfo. `undetected`: just after a handoff, before the agent is recognised again. */
  info(undetected = false) {
    const title = this.terminal?.title() ?? this.title;
    const stripped = title.replace(/^[\u2800-\u28ff◐◑◒◓✳] /, '');
    const { display_agent, ...named } = this.metadata;
    const tokens = Object.fromEntries(Object.entries(named).map(([k, v]) => [k.slice(1), v]));
    const revised = JSON.stringify([stripped, tokens]);
    if (revised !== this.revised) this.revision++;
    this.revised = revised;
    return {
      ...this.ids,
      terminal_id: this.terminalId,
      tab_id: `${this.workspaceId}:t1`,
      focused: this.focused,
      agent: undetected ? undefined : (this.kind ?? undefined),
      agent_status: undetected ? 'unknown' : this.shownStatus,
      revision: this.revision,
      cwd: this.cwd,
      foreground_cwd: this.cwd,
      terminal_title: title || undefined,
      terminal_title_stripped: stripped || undefined,
      display_agent,
      tokens: Object.keys(tokens).length > 0 ? tokens : undefined,
    };
  }

  /** herdr's AgentInfo. */
  agentInfo() {
    return {
      ...this.info(),
      name: this.name,
      launch_pending: this.launchPending || undefined,
      state_change_seq: this.seq,
      completion_seq: this.host.modern ? this.completionSeq : undefined,
    };
  }

  announceStatus() {
    const { agent, agent_status, display_agent } = this.info();
    this.host.emit('pane.agent_status_changed', {
      ...this.ids,
      agent,
      agent_status,
      display_agent,
    });
  }
}

function newTerminalId() {
  return `term_${randomUUID().slice(0, 8)}`;
}
