import { execFileSync } from 'node:child_process';
import { closeSync, constants, mkdirSync, openSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Mesh } from '../index.ts';

const RULE = '─'.repeat(120);
const SPINNER = '·✢✳✶✻✽';
const JOBS_AT_ONCE = 25;
const DAY_MS = 24 * 3600 * 1000;
/** Shows its prompt, goes to work on the first key, and from then on only swallows input. */
const AGENT = 'stty raw -echo; cat idle; head -c 1 >/dev/null; cat busy; exec cat >/dev/null';

/** A full screen of Claude Code. With a frame number it is at work, and without at its prompt. */
function screenOf(pane: number, frame?: number): string {
  const transcript = Array.from({ length: 11 }, (_, step) => [
    `● Step ${step} of task ${pane}: the parser keeps its state in one table, so the change to the retry path needs a test of its own.`,
    `  ⎿  Read src/parser/table-${step}.ts (${140 + step} lines), and found three callers that pass the table on without a copy`,
    '',
  ]).flat();
  const rows = [...transcript, '', statusOf(frame), '', RULE, '❯ ', RULE, '  ⏸ manual mode on'];
  const cut = rows.map((row) => `\x1b[2K${row.slice(0, 120)}`);
  return `\x1b[?2004h\x1b[H${cut.join('\r\n')}\x1b[38;3H`;
}

function statusOf(frame: number | undefined): string {
  if (frame === undefined) return '✻ Churned for 12s';
  return `${SPINNER[frame % SPINNER.length]} Thinking… (${frame}s · ↓ ${frame * 7} tokens)`;
}

/**
 * tmux sessions `a0`, `a1` and so on, each with one pane of 120 by 40 and a folder of its own.
 * This process draws on their terminals, so the panes' own processes cost nothing.
 */
export class ManyPanes {
  readonly serverPid: number;
  readonly #tmux: (...words: string[]) => string;
  readonly #terminals: number[] = [];
  #frame = 0;

  constructor(socket: string, folder: string, count: number, env: NodeJS.ProcessEnv) {
    this.#tmux = (...words) =>
      execFileSync('tmux', ['-u', '-f', '/dev/null', '-S', socket, ...words], { env }).toString();
    for (let pane = 0; pane < count; pane++) {
      const workdir = join(folder, `a${pane}`);
      mkdirSync(workdir);
      writeFileSync(join(workdir, 'idle'), screenOf(pane));
      writeFileSync(join(workdir, 'busy'), screenOf(pane, 0));
      const place = ['-s', `a${pane}`, '-c', workdir, '-x', '120', '-y', '40'];
      const tty = this.#tmux('new-session', '-dP', '-F#{pane_tty}', ...place, 'sh', '-c', AGENT);
      this.#terminals.push(openSync(tty.trim(), constants.O_WRONLY | constants.O_NOCTTY));
    }
    this.serverPid = Number(this.#tmux('display-message', '-p', '#{pid}'));
  }

  /** Resolves when every pane has had a job typed into it, and is still and at its prompt again. */
  async giveJobs(mesh: Mesh): Promise<string[]> {
    const limits = { timeoutMs: DAY_MS, idleTimeoutMs: DAY_MS, stallTimeoutMs: DAY_MS };
    const jobIds: string[] = [];
    const waiting = this.#terminals.keys();
    const give = async (): Promise<void> => {
      for (const pane of waiting) {
        const task = {
          prompt: 'Review the parser',
          agent: 'claude',
          agentSession: `tmux:a${pane}`,
        };
        let state = await mesh.submit({ ...task, ...limits });
        while (state.status === 'pending')
          state = await sleep(200).then(() => mesh.status(state.job_id));
        if (state.status !== 'running') throw new Error(`a${pane}: ${state.evidence.detail}`);
        this.draw(pane, 'idle');
        jobIds[pane] = state.job_id;
      }
    };
    await Promise.all(Array.from({ length: JOBS_AT_ONCE }, give));
    return jobIds;
  }

  /** Draws the whole screen. Its liveness becomes `working` or `idle`. */
  draw(pane: number, state: 'busy' | 'idle'): void {
    this.#write(pane, screenOf(pane, state === 'busy' ? ++this.#frame : undefined));
  }

  /** Has the first `count` panes redraw, at moments spread over the period. Gives the undo. */
  animate(count: number, periodMs: number, what: 'spinner' | 'screen'): () => void {
    let next = 0;
    const startMs = performance.now();
    const timer = setInterval(() => {
      for (; next < ((performance.now() - startMs) / periodMs) * count; next++) {
        if (what === 'screen') this.draw(next % count, 'busy');
        else this.#write(next % count, `\x1b[35H\x1b[2K${statusOf(++this.#frame)}\x1b[38;3H`);
      }
    }, periodMs / count);
    return () => clearInterval(timer);
  }

  close(): void {
    for (const terminal of this.#terminals) closeSync(terminal);
    this.#tmux('kill-server');
  }

  #write(pane: number, text: string): void {
    writeSync(this.#terminals[pane] ?? -1, text);
  }
}
