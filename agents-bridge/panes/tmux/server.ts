import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { resolve as absolute, basename } from 'node:path';
import { inheritedVariables } from '../../../client/processes/environment.ts';
import { errnoOf } from '../../../protocol/errors.ts';
import type { Key, Multiplexer, NewPane, Typed } from '../multiplexer.ts';
import { type Capture, Formats, type Row } from './formats.ts';
import { lineOf, Script } from './script.ts';

const TIMEOUT_MS = 2000;
/** A server that has to start first reads the user's configuration, and may run plugins. */
const OPEN_TIMEOUT_MS = 20_000;
/** Wide enough for a command of the note to be read at a glance. */
const [COLUMNS, ROWS] = ['160', '50'];
const NOT_INSTALLED = 'tmux is not installed';
const ROUND_MS = 250;
/** tmux takes a command line of up to 16 kB. */
const MAX_CAPTURES_WITH_LISTING = 80;

/** `down`: certainly no server at this socket. `failed`: there may be one. */
export type Listing =
  | { readonly rows: Row[]; readonly captures: Map<string, Capture> }
  | { readonly down: string }
  | { readonly failed: string };

const KEYS: Record<Key, string> = { enter: 'Enter', escape: 'Escape', 'ctrl+c': 'C-c', i: 'i' };

interface RunOptions {
  readonly env?: NodeJS.ProcessEnv;
  readonly cwd?: string;
  readonly timeoutMs?: number;
}

interface Result {
  readonly stdout: string;
  /** Why it failed, and whether tmux had the chance to act. */
  readonly failure?: { readonly why: string; readonly noServer: boolean };
}

/** One tmux server. Nothing that a user wrote is ever part of a tmux command. */
export class TmuxServer {
  /** What a target calls it, as in `tmux:LABEL/session`. */
  readonly label: string;
  private readonly formats = new Formats();
  /** Until this socket appears, starting tmux again would only get the same answer. */
  private missing: { path: string; down: string } | undefined;

  private readonly socket: string | undefined;
  private readonly keys = new Script((text) => this.run(['source-file', '-'], text));
  /** A server that this starts keeps its environment, and hands it on to every pane. */
  private readonly openings = new Script((text) =>
    this.run(['start-server', ';', 'source-file', '-'], text, {
      env: inheritedVariables(),
      cwd: '/',
      timeoutMs: OPEN_TIMEOUT_MS,
    }),
  );

  constructor(socket: string | undefined) {
    this.socket = socket && absolute(socket);
    this.label = socket === undefined ? 'default' : basename(socket);
  }

  /**
   * With many panes a tmux process costs more than what it does, so this one also captures
   * `likelyIds`, as far as it gets. With `quietSinceS`, a pane that has not printed since then is
   * taken to have the same names, command and folder as before.
   */
  async list(
    likelyIds: readonly string[] = [],
    quietSinceS: number | null = null,
  ): Promise<Listing> {
    if (this.missing && !existsSync(this.missing.path)) return { down: this.missing.down };
    const formats = this.formats;
    const capturing = likelyIds
      .slice(0, MAX_CAPTURES_WITH_LISTING)
      .flatMap((id) => formats.captureCommands(id).flatMap((words) => [';', ...words]));
    const words = [...formats.listCommands(quietSinceS), ...capturing];
    const { stdout, failure } = await this.run(words);
    const parts = formats.cut(stdout);
    if (!parts) {
      const why = failure?.why ?? 'tmux did not answer';
      const path = /^error connecting to ([\w./-]+) \(No such file/.exec(why)?.[1];
      this.missing = path ? { path, down: why } : undefined;
      return failure?.noServer ? { down: why } : { failed: why };
    }
    const rows = formats.rowsOf(parts[0]);
    if (rows) return { rows, captures: formats.capturesOf(parts[1]) };
    return quietSinceS === null
      ? { failed: 'tmux gave a broken list' }
      : this.list(likelyIds, null);
  }

  /** Reads any number of panes with one process. A pane that has just closed is left out. */
  async capture(paneIds: readonly string[]): Promise<Map<string, Capture>> {
    if (paneIds.length === 0) return new Map();
    const lines = paneIds.map((id) => lineOf(this.formats.captureCommands(id)));
    const { stdout } = await this.run(['source-file', '-'], lines.join(''));
    return this.formats.capturesOf(stdout);
  }

  async paste(row: Row, text: string): Promise<Typed> {
    const buffer = `jobwire-${randomUUID()}`;
    const loaded = await this.run(['load-buffer', '-b', buffer, '-'], text);
    if (loaded.failure) return { outcome: 'not_sent', why: loaded.failure.why };
    const paste = `paste-buffer -d -p -r -b ${buffer} -t ${row.pane_id}`;
    const { ran, failure } = await this.ifUnchanged(row, paste);
    if (ran) return { outcome: 'sent', submitted: false, sawWorking: false };
    await this.run(['delete-buffer', '-b', buffer]);
    if (ran === false) return { outcome: 'not_sent', why: 'the pane changed' };
    return { outcome: 'unknown', why: failure?.why ?? 'tmux did not answer' };
  }

  async press(row: Row, key: Key): Promise<boolean> {
    const { ran } = await this.ifUnchanged(row, `send-keys -t ${row.pane_id} ${KEYS[key]}`);
    return ran === true;
  }

  async open({ name, argv }: NewPane): ReturnType<Multiplexer['open']> {
    // tmux would change these two itself, and then not know the session by the name that we have.
    const session = name.replace(/[.:]/g, '_');
    const own = ['-t', `=${session}:`];
    const mark = randomUUID();
    const size = ['-x', COLUMNS, '-y', ROWS];
    const { stdout, failure = { why: 'tmux did not answer' } } = await this.openings.add(
      ['new-session', '-dPF', mark, '-s', session, ...size, '-c', '/', '--', ...argv],
      // The user's configuration may say otherwise.
      ['set-option', ...own, 'destroy-unattached', 'off'],
      ['set-option', '-w', ...own, 'remain-on-exit', 'off'],
    );
    if (stdout.includes(mark)) return undefined;
    if (failure.why === NOT_INSTALLED)
      return {
        why: `${NOT_INSTALLED}, so no pane can be opened. Install it, or use --headless.`,
        lasts: true,
      };
    return {
      why: `tmux did not open a pane (${failure.why}).`,
      lasts: failure.why.split('\n').includes(`duplicate session: ${session}`),
    };
  }

  attachCommand({ pane_id }: Row): string[] {
    return [
      'tmux',
      ...(this.socket === undefined ? [] : ['-S', this.socket]),
      'attach-session',
      '-t',
      pane_id,
    ];
  }

  /** Checked by tmux itself in the same instant: a restarted server numbers its panes anew (D2). */
  private async ifUnchanged(row: Row, command: string): Promise<Result & { ran?: boolean }> {
    const actual =
      '#{pid}.#{start_time}.#{pane_pid}.#{pane_dead}#{pane_in_mode}#{pane_input_off}#{pane_synchronized}';
    const test = `#{==:${actual},${row.pid}.${row.start_time}.${row.pane_pid}.0000}`;
    const [yes, no] = [randomUUID(), randomUUID()];
    const branches = [`${command} ; display-message -p ${yes}`, `display-message -p ${no}`];
    const result = await this.keys.add(['if-shell', '-F', '-t', row.pane_id, test, ...branches]);
    const said = [yes, no].find((mark) => result.stdout.includes(mark));
    return said ? { ...result, ran: said === yes } : result;
  }

  private run(
    words: readonly string[],
    input: string = '',
    { timeoutMs = TIMEOUT_MS, ...options }: RunOptions = {},
  ): Promise<Result> {
    const socket = this.socket === undefined ? [] : ['-S', this.socket];
    return new Promise((resolve) => {
      // Without -u, tmux prints "_" for what is not ASCII unless the locale is UTF-8.
      const child = execFile(
        'tmux',
        ['-u', ...socket, ...words],
        { ...options, maxBuffer: 64 * 1024 * 1024 },
        (error, stdout, stderr) => {
          clearInterval(timer);
          if (!error) return resolve({ stdout });
          const missing = errnoOf(error) === 'ENOENT';
          const why = missing ? NOT_INSTALLED : stderr.trim() || 'tmux did not answer';
          const noServer = missing || /^no server running|No such file or directory/.test(why);
          resolve({ stdout, failure: { why, noServer } });
        },
      );
      // Counted in rounds: a bridge that was frozen must read the answer that came meanwhile.
      let roundsLeft = timeoutMs / ROUND_MS;
      const timer = setInterval(() => {
        if (--roundsLeft > 0) return;
        child.kill('SIGKILL');
        // A frozen server keeps the client's output open.
        for (const stream of [child.stdout, child.stderr]) stream?.destroy();
      }, ROUND_MS);
      child.stdin?.on('error', () => undefined).end(input);
    });
  }
}
