import { readFileSync } from 'node:fs';

const PASTE_START = '\x1b[200~';
const PASTE_END = '\x1b[201~';
const COLUMNS = 120;
const ROWS = 40;

/** A recorded screen of a real agent, as `{ title, screen }`. */
export function recorded(path: string) {
  const text = readFileSync(new URL(`../fixtures/screens/${path}.txt`, import.meta.url), 'utf8');
  const [, title, screen] = /^title: ?(.*)\n([\s\S]*)$/.exec(text) ?? [];
  return { title, screen };
}

/**
 * An agent that a test steers: it takes keys as the real ones do, and draws itself like Codex or
 * like no known program. The same one runs behind tmux and behind the herdr double.
 */
export class ScriptedAgent {
  style: 'codex' | 'generic';
  /** Every byte that it was sent. */
  received = '';
  pastes: string[] = [];
  messages: string[] = [];
  interrupts = 0;
  composer = '';
  transcript: string[] = [];
  busyLine: string | undefined;
  /** Shown in place of all else, whatever is typed. */
  fixed: { title: string; screen: string } | undefined;
  ignoreEnterMs = 0;
  onPaste = (_text: string): unknown => undefined;
  onMessage = (_text: string): unknown => this.work();
  onDraw = () => {};
  #pending = '';
  #pastedAt = 0;

  constructor(style: 'codex' | 'generic') {
    this.style = style;
  }

  write(bytes: string) {
    this.received += bytes;
    this.#pending += bytes;
    while (this.#pending !== '') {
      if (this.#pending.startsWith(PASTE_START)) {
        const end = this.#pending.indexOf(PASTE_END);
        if (end < 0) return;
        this.#paste(this.#pending.slice(PASTE_START.length, end));
        this.#pending = this.#pending.slice(end + PASTE_END.length);
      } else {
        const key = this.#pending[0];
        this.#pending = this.#pending.slice(1);
        this.#key(key);
      }
    }
    this.onDraw();
  }

  set(fields: Partial<ScriptedAgent>) {
    Object.assign(this, fields);
    this.onDraw();
  }

  work(seconds = 0) {
    this.set({ busyLine: `• Working (${seconds}s • esc to interrupt)` });
  }

  say(line: string) {
    this.set({ transcript: [...this.transcript, line] });
  }

  /** Ends the turn. */
  answer(line: string) {
    this.set({ busyLine: undefined, transcript: [...this.transcript, line] });
  }

  /** The command for an event, as the last note gave it. */
  command(event: string, answer = 'your answer') {
    const line = this.messages
      .at(-1)
      ?.split('\n')
      .findLast((row) => row.includes(` --event ${event}`));
    if (!line) throw new Error(`no note names ${event}`);
    return line.replace('your answer', answer);
  }

  title() {
    return this.fixed?.title ?? '';
  }

  screen() {
    if (this.fixed) return this.fixed.screen.trimEnd();
    const shown =
      this.composer.length > 2000
        ? `[Pasted Content ${this.composer.length} chars]`
        : this.composer;
    const rows =
      this.style === 'generic'
        ? [...this.transcript, ...`agent> ${shown}`.split('\n')]
        : [
            ...this.transcript.flatMap((line) => [line, '']),
            ...(this.busyLine ? [this.busyLine, ''] : []),
            '─'.repeat(COLUMNS - 1),
            ...`› ${shown}`.replaceAll('\n', '\n  ').split('\n'),
            '─'.repeat(COLUMNS - 1),
            '  ? for shortcuts',
          ];
    const wrapped = rows.flatMap((row) => row.replace(/(.{119})(?=.)/g, '$1\n  ').split('\n'));
    return wrapped.slice(-ROWS).join('\n');
  }

  #paste(text: string) {
    this.pastes.push(text);
    this.composer += text;
    this.#pastedAt = Date.now();
    this.onPaste(text);
  }

  #key(key: string) {
    if (key === '\x1b') {
      this.interrupts++;
      this.busyLine = undefined;
    } else if (key !== '\r') {
      this.composer += key;
    } else if (Date.now() - this.#pastedAt >= this.ignoreEnterMs && !this.fixed) {
      const message = this.composer;
      this.composer = '';
      this.messages.push(message);
      this.transcript.push(`› ${message.split('\n')[0].slice(0, 100)}`);
      this.onMessage(message);
    }
  }
}
