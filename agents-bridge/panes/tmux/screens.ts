import type { Capture, Row } from './formats.ts';
import type { TmuxServer } from './server.ts';

/** A pane can get another name, command or folder without printing anything. */
const THOROUGH_MS = 5000;

export interface Shown extends Capture {
  readonly row: Row;
  /** Whole seconds, as tmux tells a window's last activity. */
  readonly capturedAtS: number;
}

export interface Survey {
  readonly server: TmuxServer;
  readonly rows: readonly Row[];
  /** By `idOf`. A screen that could not be read is left out: it must not pass for a still one. */
  readonly shown: ReadonlyMap<string, Shown>;
  readonly down?: string;
  readonly failed?: string;
}

/** The server's pid and start, and the pane's pid, keep a restart or a respawn from passing for it. */
export function idOf(row: Row): string {
  return `tmux/${row.pid}/${row.start_time}/${row.pane_id}/${row.pane_pid}`;
}

/** The screens of one server's panes. It reads again those that may have changed. */
export class Screens {
  private shown: ReadonlyMap<string, Shown> = new Map();
  private rows: ReadonlySet<Row> = new Set();
  /** The panes that had changed last time. */
  private restless: readonly string[] = [];
  private lookedAtS = 0;
  private thoroughAtMs = -Infinity;

  constructor(readonly server: TmuxServer) {}

  /** Unless `freshIds` is null, nothing in the rows is taken from an earlier look. */
  async survey(freshIds: ReadonlySet<string> | null): Promise<Survey> {
    const nowS = Math.floor(Date.now() / 1000);
    // Once the clock is set back, the time of a window's last activity proves nothing.
    const setBack = nowS < this.lookedAtS;
    const thorough = freshIds || setBack || performance.now() - this.thoroughAtMs >= THOROUGH_MS;
    if (thorough) this.thoroughAtMs = performance.now();
    const wanted = [...(freshIds ?? [])].flatMap((id) => this.shown.get(id)?.row.pane_id ?? []);
    const listing = await this.server.list(
      [...new Set([...wanted, ...this.restless])],
      thorough ? null : this.lookedAtS,
    );
    const { rows = [], captures = new Map<string, Capture>() } = 'rows' in listing ? listing : {};

    const changed = rows.filter((row) => {
      const since = this.shown.get(idOf(row))?.capturedAtS ?? 0;
      return setBack || !this.rows.has(row) || Number(row.window_activity) >= since;
    });
    const stale = new Set([...changed, ...rows.filter((row) => freshIds?.has(idOf(row)))]);
    const unread = paneIdsOf([...stale]).filter((id) => !captures.has(id));
    for (const [id, capture] of await this.server.capture(unread)) captures.set(id, capture);

    const shown = new Map<string, Shown>();
    for (const row of rows) {
      const capture = captures.get(row.pane_id);
      const old = stale.has(row) ? undefined : this.shown.get(idOf(row));
      const now = capture ? { ...capture, row, capturedAtS: nowS } : old;
      if (now) shown.set(idOf(row), now);
    }
    this.shown = shown;
    this.rows = new Set(rows);
    this.restless = paneIdsOf(changed);
    this.lookedAtS = nowS;
    return { ...listing, server: this.server, rows, shown };
  }
}

function paneIdsOf(rows: readonly Row[]): string[] {
  return [...new Set(rows.map((row) => row.pane_id))];
}
