import type { Logger } from 'pino';
import { Changes } from './changes.ts';
import { isHerdrIdentity } from './identity.ts';
import { snapshotResult } from './records.ts';
import { Terminal } from './terminal.ts';
import { call, type Failure } from './wire.ts';

/** herdr may take 100 ms to notice a request, so they overlap; its listen backlog bounds them. */
const PANES_AT_ONCE = 24;
/** herdr lists processes on the thread that draws its UI, so idle panes are asked less often. */
const POLLS_PER_PROCESS_READ = 5;

export interface Timing {
  /** How long one look may wait for herdr. */
  readonly lookMs: number;
  /** How old a listing, or the screen of a pane without a job, may get. */
  readonly pollMs: number;
  /** How long a missing pane or a missing herdr proves nothing. */
  readonly graceMs: number;
  /** How long herdr is asked to wait for a prompt to have an effect. */
  readonly promptWaitMs: number;
  /** How long any other request may take. */
  readonly callMs: number;
  /** How long a sidebar label outlives a bridge that was killed. */
  readonly labelTtlMs: number;
}

/** Keeps a picture of one herdr server up to date. */
export class Survey {
  /** By `terminal_id`. While `failure` is set, these are the last ones known. */
  terminals = new Map<string, Terminal>();
  failure: Failure | null = null;
  /** `null` if herdr has never answered. */
  version: string | null = null;
  /** When herdr last went away, came back or was replaced. */
  changedAtMs = Number.NEGATIVE_INFINITY;
  readonly startedAtMs = performance.now();
  readonly changes = new Changes();
  private listedAtMs = Number.NEGATIVE_INFINITY;
  private probing = false;
  private closed = false;

  constructor(
    readonly socketPath: string,
    readonly timing: Timing,
    private readonly log: Logger,
  ) {}

  /** Reads what is due, and tells whether that included the list of panes. */
  async refresh(freshIds: ReadonlySet<string>): Promise<boolean> {
    if (this.failure?.kind === 'silent') {
      this.probe();
      return false;
    }
    const nowMs = performance.now();
    const hasJob = (terminal: Terminal): boolean => freshIds.has(terminal.id ?? '');
    const due =
      this.changes.take() ||
      this.failure !== null ||
      nowMs - this.listedAtMs >= this.timing.pollMs ||
      [...freshIds].some(isHerdrIdentity);
    if (due) await this.list();
    if (this.failure) return due;
    await this.readTerminals(hasJob, nowMs + this.timing.lookMs);
    // herdr polls each status subscription ten times a second, and panes with a job need none.
    const agents = [...this.terminals.values()].filter((one) => one.record.agent && !hasJob(one));
    const paneIds = agents.map((one) => one.record.pane_id);
    if (!this.closed) this.changes.follow(this.socketPath, paneIds);
    return due;
  }

  /** The terminal behind a `Pane.id`, as last seen. */
  terminalOf(id: string): Terminal | undefined {
    return [...this.terminals.values()].find((terminal) => terminal.id === id);
  }

  close(): void {
    this.closed = true;
    this.changes.close();
  }

  /** A frozen herdr is waited for on the side, so that it delays one look and not all of them. */
  private probe(): void {
    if (this.probing) return;
    this.probing = true;
    void this.list().then(() => {
      this.probing = false;
      this.changes.raise();
    });
  }

  private async list(): Promise<void> {
    const request = { method: 'session.snapshot', params: {}, result: snapshotResult };
    const answer = await call(this.socketPath, request, this.timing.lookMs);
    this.note(answer.kind === 'ok' ? null : answer);
    if (answer.kind !== 'ok') return;
    const earlier = this.terminals;
    const { records, version } = answer.value;
    this.terminals = new Map();
    for (const record of records) {
      const terminal = earlier.get(record.terminal_id) ?? new Terminal(record);
      terminal.update(record);
      this.terminals.set(record.terminal_id, terminal);
    }
    // A handoff can fit between two looks. It shows in that no terminal keeps its id.
    const replaced = earlier.size > 0 && !records.some((one) => earlier.has(one.terminal_id));
    this.listedAtMs = performance.now();
    if (replaced) this.changedAtMs = this.listedAtMs;
    this.version = version;
  }

  private note(failure: Failure | null): void {
    const before = this.failure;
    this.failure = failure;
    if ((before?.kind === 'down') !== (failure?.kind === 'down')) {
      this.changedAtMs = performance.now();
    }
    if (!failure) {
      if (before || !this.version) this.log.info({ socket: this.socketPath }, 'herdr is answering');
      return;
    }
    const neverThere = failure.kind === 'down' && !this.version;
    if (!before && !neverThere) this.log.warn(failure.why);
  }

  private async readTerminals(
    hasJob: (terminal: Terminal) => boolean,
    deadlineMs: number,
  ): Promise<void> {
    const { pollMs } = this.timing;
    const withJob = { screenMs: 0, processesMs: pollMs };
    const without = { screenMs: pollMs, processesMs: pollMs * POLLS_PER_PROCESS_READ };
    // Jobs first, then the longest unread, so that a slow herdr starves no pane.
    const queue = [...this.terminals.values()]
      .sort((a, b) => Number(hasJob(b)) - Number(hasJob(a)) || a.screenAtMs - b.screenAtMs)
      .values();
    const readers = Array.from({ length: PANES_AT_ONCE }, async () => {
      for (const terminal of queue) {
        await terminal.read(this.socketPath, hasJob(terminal) ? withJob : without, deadlineMs);
      }
    });
    await Promise.all(readers);
  }
}
