import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { basename } from 'node:path';
import { errnoOf } from '../../protocol/errors.ts';
import type { Key, Typed } from '../multiplexer.ts';

const TIMEOUT_MS = 2000;

const FIELDS = [
  'pid',
  'start_time',
  'pane_id',
  'pane_pid',
  'session_name',
  'session_id',
  'window_index',
  'window_name',
  'window_id',
  'window_active',
  'window_activity',
  'pane_index',
  'pane_active',
  'pane_dead',
  'pane_in_mode',
  'pane_input_off',
  'pane_synchronized',
  'pane_current_command',
  'pane_current_path',
  'pane_title',
] as const;

/** One line of `list-panes`. A pane of a linked window has one for each of its sessions. */
export type Row = Readonly<Record<(typeof FIELDS)[number], string>>;

export interface Capture {
  readonly screen: string;
  readonly cursorRow: number;
  readonly cursorColumn: number;
}

/** `down`: certainly no server at this socket. `failed`: there may be one. */
export type Listing =
  { readonly rows: Row[] } | { readonly down: string } | { readonly failed: string };

const KEY_NAMES: Record<Key, string> = { enter: 'Enter', escape: 'Escape', 'ctrl+c': 'C-c' };

interface Result {
  readonly stdout: string;
  /** Why it failed, and whether tmux had the chance to act. */
  readonly failure?: { readonly why: string; readonly noServer: boolean };
}

/** One tmux server. Nothing that a user wrote is ever part of a tmux command. */
export class TmuxServer {
  /** What a target calls it, as in `tmux:LABEL/session`. */
  readonly label: string;
  readonly #socket: string | undefined;
  /** No pane can print this, so it separates what panes print. */
  readonly #mark = `<${randomUUID().slice(0, 13)}>`;

  constructor(socket: string | undefined) {
    this.#socket = socket;
    this.label = socket === undefined ? 'default' : basename(socket);
  }

  async list(): Promise<Listing> {
    const format = FIELDS.map((field) => `#{${field}}${this.#mark}`).join('');
    const { stdout, failure } = await this.#run(['list-panes', '-a', '-F', format]);
    if (failure) return failure.noServer ? { down: failure.why } : { failed: failure.why };
    const rows = stdout
      .split(`${this.#mark}\n`)
      .slice(0, -1)
      .map((line) => {
        const values = line.split(this.#mark);
        return Object.fromEntries(FIELDS.map((field, at) => [field, values[at] ?? ''])) as Row;
      });
    return { rows };
  }

  /** Reads any number of panes with one process. A pane that has just closed is left out. */
  async capture(paneIds: readonly string[]): Promise<Map<string, Capture>> {
    const captures = new Map<string, Capture>();
    if (paneIds.length === 0) return captures;
    const mark = this.#mark;
    const script = paneIds.map(
      (id) =>
        `capture-pane -p -t ${id} ; display-message -p -t ${id} '${mark}#{pane_id} #{cursor_y} #{cursor_x}${mark}'\n`,
    );
    const { stdout } = await this.#run(['source-file', '-'], script.join(''));
    for (const block of stdout.split(`${mark}\n`)) {
      const [screen = '', place] = block.split(mark);
      const [id, row, column] = place?.split(' ') ?? [];
      if (id)
        captures.set(id, {
          screen: screen.replace(/\n$/, ''),
          cursorRow: Number(row),
          cursorColumn: Number(column),
        });
    }
    return captures;
  }

  async paste(row: Row, text: string): Promise<Typed> {
    const buffer = `jobwire-${randomUUID()}`;
    const loaded = await this.#run(['load-buffer', '-b', buffer, '-'], text);
    if (loaded.failure) return { outcome: 'not_sent', why: loaded.failure.why };
    const paste = `paste-buffer -d -p -r -b ${buffer} -t ${row.pane_id}`;
    const { stdout, failure } = await this.#ifUnchanged(row, paste);
    if (stdout.includes('yes')) return { outcome: 'sent', submitted: false, sawWorking: false };
    await this.#run(['delete-buffer', '-b', buffer]);
    if (stdout.includes('no')) return { outcome: 'not_sent', why: 'the pane changed' };
    return { outcome: 'unknown', why: failure?.why ?? 'tmux did not answer' };
  }

  async press(row: Row, key: Key): Promise<boolean> {
    const { stdout } = await this.#ifUnchanged(
      row,
      `send-keys -t ${row.pane_id} ${KEY_NAMES[key]}`,
    );
    return stdout.includes('yes');
  }

  /** Checked by tmux itself in the same instant: a restarted server numbers its panes anew (D2). */
  #ifUnchanged(row: Row, command: string): Promise<Result> {
    const actual =
      '#{pid}.#{start_time}.#{pane_pid}.#{pane_dead}#{pane_in_mode}#{pane_input_off}#{pane_synchronized}';
    const test = `#{==:${actual},${row.pid}.${row.start_time}.${row.pane_pid}.0000}`;
    const branches = [`${command} ; display-message -p yes`, 'display-message -p no'];
    return this.#run(['if-shell', '-F', '-t', row.pane_id, test, ...branches]);
  }

  #run(words: readonly string[], input: string = ''): Promise<Result> {
    const socket = this.#socket === undefined ? [] : ['-S', this.#socket];
    const limits = {
      timeout: TIMEOUT_MS,
      killSignal: 'SIGKILL',
      maxBuffer: 64 * 1024 * 1024,
    } as const;
    return new Promise((resolve) => {
      // Without -u, tmux prints "_" for what is not ASCII unless the locale is UTF-8.
      const child = execFile(
        'tmux',
        ['-u', ...socket, ...words],
        limits,
        (error, stdout, stderr) => {
          if (!error) return resolve({ stdout });
          const missing = errnoOf(error) === 'ENOENT';
          const why = missing ? 'tmux is not installed' : stderr.trim() || 'tmux did not answer';
          const noServer = missing || /^no server running|No such file or directory/.test(why);
          resolve({ stdout, failure: { why, noServer } });
        },
      );
      child.stdin?.on('error', () => undefined).end(input);
    });
  }
}
