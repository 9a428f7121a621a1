import type { Logger } from 'pino';
import { messageOf } from '../../../protocol/errors.ts';
import type { Key, Lookup, Multiplexer, NewPane, Pane, Sight, Typed } from '../multiplexer.ts';
import { isBareShell, isWrapper } from '../programs.ts';
import type { Row } from './formats.ts';
import { type Foreground, ProcessTable } from './processes.ts';
import { idOf, Screens, type Shown, type Survey } from './screens.ts';
import { TmuxServer } from './server.ts';
import { type Placed, resolveTarget, targetOf } from './targets.ts';

/** tmux names a pane after its script's shell or its wrapper, so only `ps` can tell what runs there. */
const WATCHED_PS_MS = 400;
const OTHER_PS_MS = 2000;
/** `ps` takes longer with each pane, so with many it runs less often for looks that decide nothing. */
const PS_MS_PER_PANE = 10;
/** Longer than the pause before the submit key is repeated (D4). */
const AFTER_KEYS_MS = 3000;

interface Known extends Foreground {
  readonly server: TmuxServer;
  readonly shown: Shown;
  /** What is in the foreground may have changed since `commandLines` was read. */
  readonly doubt: 'none' | 'screen' | 'command';
}

function obstacleOf({ row }: Shown): string | null {
  if (row.pane_in_mode !== '0') return 'The pane is in copy mode or another tmux mode.';
  if (row.pane_input_off === '1') return 'Input to the pane is turned off.';
  if (row.pane_synchronized === '1') return 'synchronize-panes would send keys to other panes too.';
  return null;
}

function foregroundOf({ shown: { row }, commandLines }: Known): Pane['foreground'] {
  if (row.pane_dead === '1') return 'dead';
  return isWrapper(row.pane_current_command) && commandLines.every(isBareShell)
    ? 'shell'
    : 'program';
}

function knownOf(server: TmuxServer, shown: Shown, old: Known | undefined): Known {
  if (old?.shown === shown) return old;
  const command = shown.row.pane_current_command;
  let doubt = old?.shown.row.pane_current_command === command ? old.doubt : 'command';
  if (doubt === 'none' && old?.shown.screen !== shown.screen) doubt = 'screen';
  return { commandLines: [], innerCommandLines: [], ...old, server, shown, doubt };
}

/** A look costs one process per server, one more if a pane has begun to print, and at times one `ps`. */
class Tmux implements Multiplexer {
  readonly scheme = 'tmux';
  private readonly servers: readonly Screens[];
  private known = new Map<string, Known>();
  private readonly keysAtMs = new Map<string, number>();
  private processes: ProcessTable | undefined;
  private processesAtMs = -Infinity;
  private psFailed = false;

  constructor(
    sockets: readonly string[],
    private readonly log: Logger,
  ) {
    this.servers = (sockets.length > 0 ? sockets : [undefined]).map(
      (path) => new Screens(new TmuxServer(path)),
    );
  }

  async look(
    ownedIds: ReadonlySet<string>,
    askedIds: ReadonlySet<string> | null = ownedIds,
  ): Promise<Sight> {
    const freshIds = this.withJustTyped(askedIds);
    const views = await Promise.all(this.servers.map((screens) => screens.survey(freshIds)));
    const known = this.remember(views);
    const listed = new Set(views.flatMap(({ rows }) => rows.map(idOf)));
    const missing = [...ownedIds].some((id) => id.startsWith('tmux/') && !listed.has(id));
    await this.refreshCommandLines(ownedIds, freshIds, missing);

    const panes = new Map<string, Pane>();
    const placed = views.flatMap(({ server, rows }) => this.place(server, rows, panes));
    const failure = views.find((view) => view.failed)?.failed;
    const unread = listed.size > known.size;
    const absence = views.find((view) => view.down)?.down ?? 'tmux has no panes';
    return {
      panes: [...panes.values()],
      resolve: (target, rank): Lookup => {
        const lookup = resolveTarget(target, placed, absence, rank);
        const certain = lookup.result === 'found' ? !unread : !failure && !unread;
        return certain ? lookup : { result: 'unsure', why: failure ?? 'a pane could not be read' };
      },
      find: (id): Lookup => {
        const pane = panes.get(id);
        if (pane) return { result: 'found', pane };
        const gone = !listed.has(id) && this.isGone(id, listed, ownedIds.has(id));
        return gone
          ? { result: 'absent', why: 'The pane has closed.' }
          : { result: 'unsure', why: `tmux cannot be read (${failure ?? absence}).` };
      },
    };
  }

  async paste(pane: Pane, text: string): Promise<Typed> {
    const known = this.known.get(pane.id);
    this.keysAtMs.set(pane.id, performance.now());
    return (
      known?.server.paste(known.shown.row, text) ?? { outcome: 'not_sent', why: 'the pane is gone' }
    );
  }

  async press(pane: Pane, key: Key): Promise<boolean> {
    const known = this.known.get(pane.id);
    this.keysAtMs.set(pane.id, performance.now());
    return known?.server.press(known.shown.row, key) ?? false;
  }

  /** In the first of the servers. */
  open(pane: NewPane): ReturnType<Multiplexer['open']> {
    return (this.servers[0] as Screens).server.open(pane);
  }

  attachCommand(pane: Pane): string[] | undefined {
    const known = this.known.get(pane.id);
    return known?.server.attachCommand(known.shown.row);
  }

  async close(): Promise<void> {
    this.known.clear();
  }

  /** More keys may follow, on the strength of any look. */
  private withJustTyped(freshIds: ReadonlySet<string> | null): ReadonlySet<string> | null {
    for (const [id, atMs] of this.keysAtMs) {
      if (performance.now() - atMs > AFTER_KEYS_MS) this.keysAtMs.delete(id);
    }
    if (this.keysAtMs.size === 0) return freshIds;
    return new Set([...(freshIds ?? []), ...this.keysAtMs.keys()]);
  }

  private remember(views: readonly Survey[]): Map<string, Known> {
    const known = new Map<string, Known>();
    for (const { server, shown } of views) {
      for (const [id, one] of shown) known.set(id, knownOf(server, one, this.known.get(id)));
    }
    this.known = known;
    return known;
  }

  private async refreshCommandLines(
    ownedIds: ReadonlySet<string>,
    freshIds: ReadonlySet<string> | null,
    missing: boolean,
  ): Promise<void> {
    const ageMs = performance.now() - this.processesAtMs;
    const ownedMs = Math.max(WATCHED_PS_MS, this.known.size * PS_MS_PER_PANE);
    const isDue = ([id, { doubt, shown }]: [string, Known]): boolean => {
      if (doubt !== 'screen') return doubt === 'command';
      if (freshIds?.has(id)) return ageMs > WATCHED_PS_MS;
      const isWatched = ownedIds.has(id) && isWrapper(shown.row.pane_current_command);
      return ageMs > OTHER_PS_MS || (isWatched && ageMs > ownedMs);
    };
    if (!(missing && ageMs > WATCHED_PS_MS) && ![...this.known].some(isDue)) return;
    this.processesAtMs = performance.now();
    this.processes = await ProcessTable.read().catch((error: unknown) => {
      if (!this.psFailed)
        this.log.error({ cause: messageOf(error) }, 'ps failed; scripts will be taken for shells');
      this.psFailed = true;
      return undefined;
    });
    for (const [id, known] of this.known) {
      if (known.doubt === 'none') continue;
      const { commandLines, innerCommandLines, isSuspended } =
        this.processes?.foregroundOf(Number(known.shown.row.pane_pid)) ?? known;
      // A process that was ending just then leaves no line, so look again.
      const doubt =
        commandLines.length === 0 && known.shown.row.pane_dead !== '1' ? 'screen' : 'none';
      this.known.set(id, { ...known, commandLines, innerCommandLines, isSuspended, doubt });
    }
  }

  private place(server: TmuxServer, rows: readonly Row[], panes: Map<string, Pane>): Placed[] {
    const label = this.servers.length > 1 ? server.label : null;
    const sizes = new Map<string, number>();
    for (const row of rows) sizes.set(row.session_id, (sizes.get(row.session_id) ?? 0) + 1);
    return rows.flatMap((row) => {
      const id = idOf(row);
      const known = this.known.get(id);
      if (!known) return [];
      const pane = panes.get(id) ?? {
        id,
        target: targetOf(row, sizes.get(row.session_id) === 1, label),
        folder: row.pane_current_path || null,
        pid: Number(row.pane_pid),
        isSuspended: known.isSuspended,
        foreground: foregroundOf(known),
        obstacle: obstacleOf(known.shown),
        hint: null,
        title: row.pane_title,
        screen: known.shown.screen,
        cursorRow: known.shown.cursorRow,
        cursorColumn: known.shown.cursorColumn,
        commandLines: known.commandLines,
        innerCommandLines: known.innerCommandLines,
      };
      panes.set(id, pane);
      return { server: server.label, row, pane };
    });
  }

  /** A socket that does not answer proves nothing: cleaners of /tmp remove those of live servers. */
  private isGone(id: string, listed: ReadonlySet<string>, watched: boolean): boolean {
    const [, pid, startTime] = id.split('/');
    if ([...listed].some((other) => other.startsWith(`tmux/${pid}/${startTime}/`))) return true;
    if (!watched) return true;
    return (
      this.processes !== undefined && !this.processes.commandLineOf(Number(pid))?.includes('tmux')
    );
  }
}

/** With no sockets it uses the server that `tmux` itself would. */
export function createTmux(options: { sockets: readonly string[]; log: Logger }): Multiplexer {
  return new Tmux(options.sockets, options.log);
}
