import stripAnsi from 'strip-ansi';
import { Family, markOf } from '../../client/processes/family.ts';
import { type ProcessTable, readProcessTable } from '../../client/processes/process-table.ts';
import { sweep } from '../../client/processes/sweep.ts';
import { hasCode, messageOf, orUndefined } from '../../protocol/errors.ts';
import type { Exit } from '../../protocol/launches.ts';
import type { PaneWatch } from '../panes/pane-watch.ts';
import type { About, LaunchFolder } from './folder.ts';

const GRACE_MS = 5000;
/** Before its first prompt: how long an agent may show a dialog, or a screen that nothing recognises. */
const DIALOG_MS = 5000;
const UNKNOWN_MS = 60_000;
/** A script that has not begun by then never will, so it is started again. */
const SCRIPT_MS = 15_000;
/** How long a launch that shows nothing holds up the next ones. */
const WARM_UP_MS = 10_000;
const RETRY_MS = 1000;
const MAX_SCREEN_LENGTH = 16 * 1024;

export interface LaunchParts {
  /** The pane whose first process this is, as of the last look. */
  paneOf(pid: number): PaneWatch | undefined;
  /** Resolves after a look that begins after this call. */
  lookAgain(paneId?: string): Promise<unknown>;
  wake(): void;
}

export const STOPPED: Exit = { how: 'stopped', why: 'It was stopped.' };

/** One start of an agent, followed until the last of its processes has gone. */
export class Launch {
  /** Set once no process of it is left. */
  exit: Exit | undefined;
  watch: PaneWatch | undefined;
  about: About | undefined;
  /** The agent has been seen at its prompt. */
  wasReady: boolean;
  /** Its script has run. After that it is never started again. */
  private hasRun: boolean;
  private pids: number[] = [];
  private isBusy = false;
  private begunAtMs = -Infinity;
  private restUntilMs = 0;
  private stuck: { condition: string; sinceMs: number } | undefined;

  constructor(
    readonly folder: LaunchFolder,
    private readonly parts: LaunchParts,
    isKnownToHaveRun = false,
  ) {
    this.hasRun = isKnownToHaveRun || folder.has('pid');
    this.wasReady = folder.has('ready');
    this.about = folder.about;
  }

  /** It counts toward `--max-agents`. */
  get isLive(): boolean {
    return (
      !this.exit && (this.hasRun || this.isBusy || performance.now() - this.begunAtMs < SCRIPT_MS)
    );
  }

  get needsStart(): boolean {
    return !this.exit && !this.isLive;
  }

  get isResting(): boolean {
    return performance.now() < this.restUntilMs;
  }

  /** A program keeps a core busy until it has first drawn or told something. */
  get isWarmingUp(): boolean {
    if (!this.isLive || performance.now() - this.begunAtMs > WARM_UP_MS) return false;
    return this.isHeadless ? !this.folder.has('beats.jsonl') : !this.watch?.pane.screen.trim();
  }

  get isHeadless(): boolean {
    return this.about?.kind === null;
  }

  /** Its script has run, and its pane, if it has one, is in sight. */
  get isUp(): boolean {
    return this.hasRun && (this.isHeadless || this.watch !== undefined);
  }

  owns(pid: number | null): boolean {
    return !this.exit && pid !== null && this.pids.includes(pid);
  }

  /** A failure of `start` is the launch's, unless the mesh is away or has withdrawn the order. */
  begin(start: () => Promise<void>): void {
    this.begunAtMs = performance.now();
    this.whileBusy(async () => {
      try {
        await start();
        this.about = this.folder.about;
        this.begunAtMs = performance.now();
      } catch (error) {
        this.begunAtMs = -Infinity;
        if (hasCode(error, 'CONFLICT') || hasCode(error, 'MESH_UNREACHABLE'))
          this.restUntilMs = performance.now() + RETRY_MS;
        else await this.finish({ how: 'cannot_run', why: messageOf(error) });
      }
    });
  }

  stop(): void {
    this.whileBusy(() => this.finish(STOPPED));
  }

  /** Finds its pane, and notices its end. `table` is null where that is not due to be read. */
  follow(table: ProcessTable | null): void {
    if (this.isBusy || this.exit) return;
    this.hasRun ||= this.folder.has('pid');
    if (!this.hasRun) return;
    if (this.pids.length === 0) this.pids = this.folder.pids;
    this.watch = this.pids.flatMap((pid) => this.parts.paneOf(pid) ?? [])[0] ?? this.watch;
    const hasEnded =
      this.folder.has('status') ||
      this.folder.has('ending.json') ||
      (table && !this.isAlive(table));
    if (hasEnded) this.whileBusy(async () => this.finish(await this.endingByItself()));
    else if (this.watch && !this.wasReady) this.followStart(this.watch);
  }

  private whileBusy(work: () => Promise<void>): void {
    if (this.isBusy || this.exit) return;
    this.isBusy = true;
    void work()
      .catch(() => undefined)
      .finally(() => {
        this.isBusy = false;
        this.parts.wake();
      });
  }

  /** The mark tells its script from a process that has got the same id, as after a reboot. */
  private isAlive(table: ProcessTable): boolean {
    const [pid] = this.pids;
    const entry = pid === undefined ? undefined : table.entry(pid);
    if (entry && !entry.zombie && entry.hasVariable(`${markOf(this.folder.runId)}=1`)) return true;
    // The script writes its id a moment after it has made the file.
    return pid === undefined && this.family().list().length > 0;
  }

  private family(): Family {
    return new Family(this.folder.runId, 0);
  }

  /** S2: a dialog before the first prompt, such as a login screen, is one that nobody is there to answer. */
  private followStart({ condition, hasComeUp, reading }: PaneWatch): void {
    const nowMs = performance.now();
    if (hasComeUp) {
      this.wasReady = true;
      orUndefined(() => this.folder.write('ready', ''));
      return;
    }
    if (this.stuck?.condition !== condition) this.stuck = { condition, sinceMs: nowMs };
    const isDialog = condition === 'dialog' || condition === 'viewer';
    const isUnknown = condition === 'unknown' && reading.content.some((line) => line.trim());
    if (nowMs - this.stuck.sinceMs < (isDialog ? DIALOG_MS : isUnknown ? UNKNOWN_MS : Infinity))
      return;
    const why = `${this.about?.program} stopped at ${isDialog ? 'a dialog' : 'a screen that is not its prompt'}, such as a login. Run it once by hand to get past that.`;
    this.whileBusy(() => this.finish({ how: 'cannot_run', why, screen: this.screen }));
  }

  private get screen(): string | undefined {
    const text = this.isHeadless ? this.folder.read('log') : this.watch?.pane.screen;
    return (
      stripAnsi(text ?? '')
        .trim()
        .slice(-MAX_SCREEN_LENGTH) || undefined
    );
  }

  private async endingByItself(): Promise<Exit> {
    if (!this.isHeadless) {
      await this.parts.lookAgain(this.watch?.pane.id);
      this.watch ??= this.pids.flatMap((pid) => this.parts.paneOf(pid) ?? [])[0];
    }
    const { status } = this.folder;
    const { screen } = this;
    const { program = 'The agent' } = this.about ?? {};
    if (status === undefined)
      return { how: 'gone', why: `The process of ${program} has gone.`, screen };
    if (status > 128)
      return { how: 'gone', why: `${program} was ended by signal ${status - 128}.`, screen };
    const exited = `${program} exited with status ${status}`;
    if (this.wasReady || this.isHeadless) return { how: 'gone', why: `${exited}.`, screen };
    const notFound = `Cannot run "${program}". Install it on the bridge's PATH, or give its path as the command in jobwire.toml.`;
    return {
      how: 'cannot_run',
      why: status === 126 || status === 127 ? notFound : `${exited} before it showed its prompt.`,
      screen,
    };
  }

  /** S3: the ending is told only when the agent is certainly gone. */
  private async finish(ending: Exit): Promise<void> {
    this.folder.end(ending);
    this.folder.seal();
    const family = this.family();
    const [pid] = this.folder.pids;
    const table = readProcessTable();
    this.pids = this.folder.pids;
    if (pid !== undefined && this.isAlive(table))
      family.adopt(pid, table.entry(pid)?.startedAt ?? 0);
    const survivors = await sweep(family, GRACE_MS);
    // What else survives is another user's, such as a server under sudo, and is no agent.
    if (pid !== undefined && survivors.includes(pid)) return;
    const known = this.folder.ending ?? ending;
    this.exit = { screen: known.how === 'cannot_run' ? this.screen : undefined, ...known };
  }
}
