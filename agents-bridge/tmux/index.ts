import type { Logger } from 'pino';
import { messageOf } from '../../protocol/errors.ts';
import type { Key, Lookup, Multiplexer, Pane, Sight, Typed } from '../multiplexer.ts';
import { isBareShell, isShellName, ProcessTable } from './processes.ts';
import { type Capture, type Row, TmuxServer } from './server.ts';
import { type Placed, resolveTarget, targetOf } from './targets.ts';

/** tmux names a script's pane after its shell, so only `ps` can tell when the script has ended. */
const WATCHED_PS_MS = 400;
const OTHER_PS_MS = 2000;
/** Behind these a shell may be waiting, where `ps` cannot see it. */
const RELAYS = /^(ssh|mosh|mosh-client|su|sudo|doas|docker|podman|kubectl|tmux|screen|script)$/;

interface Known extends Capture {
  readonly server: TmuxServer;
  readonly row: Row;
  /** Whole seconds, as tmux tells a window's last activity. */
  readonly capturedAtS: number;
  readonly commandLines: readonly string[];
  /** What is in the foreground may have changed since `commandLines` was read. */
  readonly doubt: 'none' | 'screen' | 'command';
}

/** The server's pid and start, and the pane's pid, keep a restart or a respawn from passing for it. */
function idOf(row: Row): string {
  return `tmux/${row.pid}/${row.start_time}/${row.pane_id}/${row.pane_pid}`;
}

function obstacleOf({ row, screen }: Known): string | null {
  if (row.pane_in_mode !== '0') return 'The pane is in copy mode or another tmux mode.';
  if (row.pane_input_off === '1') return 'Input to the pane is turned off.';
  if (row.pane_synchronized === '1') return 'synchronize-panes would send keys to other panes too.';
  const prompt = RELAYS.test(row.pane_current_command) && /([$#]|\s%)$/.test(screen.trimEnd());
  return prompt ? `A shell prompt shows behind ${row.pane_current_command}.` : null;
}

function foregroundOf({ row, commandLines }: Known): Pane['foreground'] {
  if (row.pane_dead === '1') return 'dead';
  return isShellName(row.pane_current_command) && commandLines.every(isBareShell)
    ? 'shell'
    : 'program';
}

/** A look costs one process per server, one more if any pane has printed, and at times one `ps`. */
class Tmux implements Multiplexer {
  readonly scheme = 'tmux';
  readonly #servers: readonly TmuxServer[];
  readonly #log: Logger;
  #known = new Map<string, Known>();
  #processes: ProcessTable | undefined;
  #processesAtMs = -Infinity;
  #psFailed = false;

  constructor(sockets: readonly string[], log: Logger) {
    this.#servers = (sockets.length > 0 ? sockets : [undefined]).map(
      (path) => new TmuxServer(path),
    );
    this.#log = log;
  }

  async look(freshIds: ReadonlySet<string>): Promise<Sight> {
    const known = new Map<string, Known>();
    const views = await Promise.all(
      this.#servers.map((server) => this.#read(server, freshIds, known)),
    );
    this.#known = known;
    const listed = new Set(views.flatMap(({ rows }) => rows.map(idOf)));
    const missing = [...freshIds].some((id) => id.startsWith('tmux/') && !listed.has(id));
    await this.#refreshCommandLines(freshIds, missing);

    const panes = new Map<string, Pane>();
    const placed = views.flatMap(({ server, rows }) => this.#place(server, rows, panes));
    const failure = views.find((view) => view.failed)?.failed;
    const unread = listed.size > known.size;
    const absence = views.find((view) => view.down)?.down ?? 'tmux has no panes';
    return {
      panes: [...panes.values()],
      resolve: (target): Lookup => {
        const lookup = resolveTarget(target, placed, absence);
        const certain = lookup.result === 'found' ? !unread : !failure && !unread;
        return certain ? lookup : { result: 'unsure', why: failure ?? 'a pane could not be read' };
      },
      find: (id): Lookup => {
        const pane = panes.get(id);
        if (pane) return { result: 'found', pane };
        const gone = !listed.has(id) && this.#isGone(id, listed, freshIds.has(id));
        return gone
          ? { result: 'absent', why: 'The pane has closed.' }
          : { result: 'unsure', why: `tmux cannot be read (${failure ?? absence}).` };
      },
    };
  }

  async paste(pane: Pane, text: string): Promise<Typed> {
    const known = this.#known.get(pane.id);
    return known?.server.paste(known.row, text) ?? { outcome: 'not_sent', why: 'the pane is gone' };
  }

  async press(pane: Pane, key: Key): Promise<boolean> {
    const known = this.#known.get(pane.id);
    return known?.server.press(known.row, key) ?? false;
  }

  async close(): Promise<void> {
    this.#known.clear();
  }

  async #read(
    server: TmuxServer,
    freshIds: ReadonlySet<string>,
    known: Map<string, Known>,
  ): Promise<{ server: TmuxServer; rows: Row[]; down?: string; failed?: string }> {
    const capturedAtS = Math.floor(Date.now() / 1000);
    const listing = await server.list();
    if (!('rows' in listing)) return { server, rows: [], ...listing };
    const stale = listing.rows.filter((row) => {
      const since = this.#known.get(idOf(row))?.capturedAtS ?? 0;
      return freshIds.has(idOf(row)) || Number(row.window_activity) >= since;
    });
    const captures = await server.capture([...new Set(stale.map((row) => row.pane_id))]);
    for (const row of listing.rows) {
      const old = this.#known.get(idOf(row));
      const capture = captures.get(row.pane_id);
      // A screen that could not be read must not pass for a still one.
      const shown = stale.includes(row) ? capture && { ...capture, capturedAtS } : old;
      if (!shown) continue;
      let doubt =
        old?.row.pane_current_command === row.pane_current_command ? old.doubt : 'command';
      if (
        doubt === 'none' &&
        old?.screen !== shown.screen &&
        isShellName(row.pane_current_command)
      ) {
        doubt = 'screen';
      }
      known.set(idOf(row), { ...shown, server, row, commandLines: old?.commandLines ?? [], doubt });
    }
    return { server, rows: listing.rows };
  }

  async #refreshCommandLines(freshIds: ReadonlySet<string>, missing: boolean): Promise<void> {
    const ageMs = performance.now() - this.#processesAtMs;
    const isDue = ([id, { doubt }]: [string, Known]): boolean =>
      doubt === 'command' ||
      (doubt === 'screen' && ageMs > (freshIds.has(id) ? WATCHED_PS_MS : OTHER_PS_MS));
    if (!(missing && ageMs > WATCHED_PS_MS) && ![...this.#known].some(isDue)) return;
    this.#processesAtMs = performance.now();
    this.#processes = await ProcessTable.read().catch((error: unknown) => {
      if (!this.#psFailed)
        this.#log.error({ cause: messageOf(error) }, 'ps failed; scripts will be taken for shells');
      this.#psFailed = true;
      return undefined;
    });
    for (const [id, known] of this.#known) {
      if (known.doubt === 'none') continue;
      const commandLines =
        this.#processes?.foregroundOf(Number(known.row.pane_pid)) ?? known.commandLines;
      // A process that was ending just then leaves no line, so look again.
      const doubt = commandLines.length === 0 && known.row.pane_dead !== '1' ? 'screen' : 'none';
      this.#known.set(id, { ...known, commandLines, doubt });
    }
  }

  #place(server: TmuxServer, rows: readonly Row[], panes: Map<string, Pane>): Placed[] {
    const sizes = new Map<string, number>();
    for (const row of rows) sizes.set(row.session_id, (sizes.get(row.session_id) ?? 0) + 1);
    return rows.flatMap((row) => {
      const id = idOf(row);
      const known = this.#known.get(id);
      if (!known) return [];
      const pane = panes.get(id) ?? {
        id,
        target: targetOf(
          row,
          sizes.get(row.session_id) === 1,
          this.#servers.length > 1 ? server.label : null,
        ),
        folder: row.pane_current_path || null,
        foreground: foregroundOf(known),
        obstacle: obstacleOf(known),
        hint: null,
        title: row.pane_title,
        screen: known.screen,
        cursorRow: known.cursorRow,
        cursorColumn: known.cursorColumn,
        commandLines: known.commandLines,
      };
      panes.set(id, pane);
      return { server: server.label, row, pane };
    });
  }

  /** A socket that does not answer proves nothing: cleaners of /tmp remove those of live servers. */
  #isGone(id: string, listed: ReadonlySet<string>, watched: boolean): boolean {
    const [, pid, startTime] = id.split('/');
    if ([...listed].some((other) => other.startsWith(`tmux/${pid}/${startTime}/`))) return true;
    if (!watched) return true;
    return (
      this.#processes !== undefined && !this.#processes.commandLineOf(Number(pid))?.includes('tmux')
    );
  }
}

/** With no sockets it uses the server that `tmux` itself would. */
export function createTmux(options: { sockets: readonly string[]; log: Logger }): Multiplexer {
  return new Tmux(options.sockets, options.log);
}
