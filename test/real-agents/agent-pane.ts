import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { join as quote } from 'shlex';
import type { View } from '../../agents-bridge/panes/reading.ts';
import type { Agent } from './agents.ts';

/** An agent's terminal UI, in a session of the private tmux server of its HOME. */
export interface AgentPane {
  /** The server's socket. It is also the default server where `TMUX_TMPDIR` is the agent's HOME. */
  readonly socket: string;
  tmux(...args: string[]): Promise<string>;
  view(): Promise<View>;
  /** Waits for a view that passes, and fails with the last screen. */
  until(wanted: RegExp | ((view: View) => boolean)): Promise<View>;
  paste(text: string): Promise<void>;
  /** A bracketed paste, 300 ms, Enter (D4). */
  submit(text: string): Promise<void>;
  /** Keys by their tmux names, such as `Escape`. */
  press(...keys: string[]): Promise<void>;
  close(): Promise<void>;
}

const PATIENCE_MS = 45_000;

export interface PaneOptions {
  readonly columns?: number;
  /** The session's name. By default the agent's kind. */
  readonly session?: string;
  /** `true` starts the agent from an interactive shell, which is left when it exits. */
  readonly fromShell?: boolean;
}

export async function openPane(agent: Agent, options: PaneOptions = {}): Promise<AgentPane> {
  const { columns = 120, session = agent.kind, fromShell } = options;
  const start = (args: string[]) =>
    promisify(execFile)('tmux', ['-u', '-f', '/dev/null', ...args], {
      env: { ...agent.env, TMUX_TMPDIR: agent.home },
      cwd: agent.workdir,
    });
  const tmux = async (...args: string[]) => (await start(args)).stdout;
  const here = ['-t', `=${session}:`];
  const size = ['-x', String(columns), '-y', '40'];
  const argv = fromShell ? ['bash', '--norc'] : agent.argv;
  await tmux('new-session', '-d', '-s', session, ...size, 'env', ...argv);
  if (fromShell) await tmux('send-keys', ...here, quote(agent.argv), 'Enter');

  const pane: AgentPane = {
    socket: join(agent.home, `tmux-${process.getuid?.()}`, 'default'),
    tmux,
    async view() {
      const output = await tmux(
        'display',
        ...here,
        '-p',
        '#{cursor_y}\n#{cursor_x}\n#T',
        ';',
        'capture-pane',
        ...here,
        '-p',
      );
      const [row, column, title = '', ...lines] = output.split('\n');
      const cursor = { cursorRow: Number(row), cursorColumn: Number(column) };
      return { title, screen: lines.join('\n'), ...cursor, commandLines: [] };
    },
    async until(wanted) {
      const deadlineMs = Date.now() + PATIENCE_MS;
      for (;;) {
        const view = await pane.view();
        if (wanted instanceof RegExp ? wanted.test(view.screen) : wanted(view)) return view;
        if (Date.now() > deadlineMs) {
          throw new Error(`${agent.kind} never showed ${wanted}:\n${view.title}\n${view.screen}`);
        }
        await sleep(200);
      }
    },
    async paste(text) {
      const loading = start(['load-buffer', '-', ';', 'paste-buffer', ...here, '-d', '-p', '-r']);
      loading.child.stdin?.end(text);
      await loading;
    },
    async submit(text) {
      await pane.paste(text);
      await sleep(300);
      await pane.press('Enter');
    },
    press: async (...keys) => void (await tmux('send-keys', ...here, ...keys)),
    close: async () => void (await tmux('kill-server').catch(() => {})),
  };
  return pane;
}
