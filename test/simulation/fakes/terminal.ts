import type {
  Key,
  Lookup,
  Multiplexer,
  Pane,
  Typed,
} from '../../../agents-bridge/panes/multiplexer.ts';
import type { Reader, Readers } from '../../../agents-bridge/panes/reading.ts';
import { type Assigned, reportTooEarly, startAgent } from '../agents.ts';
import type { Process } from '../scheduler.ts';
import { world } from '../world.ts';
import { startScript } from './machine.ts';

const NOTE = /^(\w+).*This is job ([\w.-]+), attempt (\d+)/s;
const BUSY = '[busy]';

/** The last line is the composer or the busy marker. */
const READER: Reader = {
  kind: 'scripted',
  seesComposer: true,
  interruptKey: 'escape',
  freshCommand: null,
  read({ screen }) {
    const content = screen.split('\n');
    const last = content.pop() as string;
    const composer = last === BUSY ? '' : last.slice(2);
    const state = last === BUSY ? 'busy' : composer === '' ? 'ready' : 'draft';
    return { state, composer, content, pastePlaceholder: false, resetAtMs: null, matches: [] };
  },
};

export const READERS: Readers = {
  kinds: [READER.kind],
  problems: [],
  get: (kind) => (kind === READER.kind ? READER : undefined),
  detect: ({ title }) => (title === READER.kind ? { reader: READER, why: 'title' } : undefined),
};

function assignedIn(text: string): Assigned | undefined {
  const [, task, jobId, attempt] = NOTE.exec(text) ?? [];
  return task ? { task, jobId, attempt: Number(attempt) } : undefined;
}

/** For a pane that a bridge has opened. */
interface Opened {
  readonly pid: number;
  readonly folder: string;
  exit(status: number): void;
}

/** A pane and the agent's side of it. */
export class Terminal {
  readonly target: string;
  /** The agent whose turn it is. */
  busy: Process | undefined;
  foreground: Pane['foreground'] = 'program';
  readonly folder: string;
  /** One process for each prompt that it was given. */
  readonly agents = new Set<Process>();
  readonly #opened: Opened | undefined;
  #hasExited = false;
  /** Without a title no profile knows it. */
  readonly #title = world.random.chance(0.85) ? READER.kind : '';
  readonly #deaf = world.random.chance(0.2);
  #lines: string[] = ['Welcome'];
  #printed = 0;
  #composer = '';
  #pastedAtMs = 0;

  constructor(target: string, opened?: Opened) {
    this.target = target;
    this.folder = opened?.folder ?? '/project';
    this.#opened = opened;
  }

  get id(): string {
    return `${this.target}${this.#opened?.pid ?? ''}`;
  }

  endAgents(): void {
    for (const agent of this.agents) world.scheduler.kill(agent);
  }

  /** Where a person started the agent, someone starts it again a little later. */
  exit(status: number): void {
    if (this.#opened) {
      this.#hasExited = true;
      this.endAgents();
      this.#opened.exit(status);
      return;
    }
    this.foreground = world.random.pick(['shell', 'dead']);
    world.later(world.random.between(1200, 3000), () => {
      this.foreground = 'program';
    });
  }

  get pane(): Pane {
    const { target, foreground } = this;
    const last = this.busy ? BUSY : `> ${this.#composer.slice(-30).replaceAll('\n', ' ')}`;
    const screen = `${this.#lines.join('\n')}\n${last}`;
    const plain = { cursorRow: null, commandLines: [], obstacle: null, hint: null };
    return {
      id: this.id,
      pid: this.#opened?.pid ?? null,
      target,
      folder: this.folder,
      foreground,
      title: this.#title,
      screen,
      ...plain,
    };
  }

  print(): void {
    this.#lines = [...this.#lines.slice(-1), `Line ${++this.#printed}`];
  }

  paste(text: string): void {
    const assigned = assignedIn(text);
    if (assigned) world.tell('typed', assigned);
    this.#composer += text;
    const pastedAtMs = world.nowMs;
    this.#pastedAtMs = pastedAtMs;
    // Sooner or later a person clears a text that was never sent.
    world.later(15_000, () => {
      if (this.#pastedAtMs === pastedAtMs) this.#composer = '';
    });
  }

  press(key: Key): void {
    world.trace?.(`pressed ${key} in ${this.target}`);
    if (key === 'escape' && this.busy) {
      world.scheduler.kill(this.busy);
      this.busy = undefined;
    }
    if (key === 'escape' || this.#composer === '') return;
    if (key === 'enter' && this.#deaf && world.nowMs - this.#pastedAtMs < 600) return;
    const assigned = assignedIn(this.#composer);
    this.#composer = '';
    this.print();
    const isThere = this.foreground === 'program' && !this.#hasExited;
    if (key === 'enter' && assigned && isThere) startAgent(assigned, this);
  }
}

/** `submits`: like herdr it presses Enter itself. */
export function multiplexerOf(terminals: Terminal[], submits: boolean): Multiplexer {
  const answer = <Result>(result: Result): Promise<Result> =>
    new Promise((resolve) => setTimeout(() => resolve(result), world.random.between(1, 8)));
  const reach = ({ id }: Pane): Terminal | undefined => {
    if (world.process.state === 'dead' || world.suffers('drop: multiplexer', 10)) return undefined;
    return terminals.find((terminal) => terminal.id === id);
  };
  return {
    scheme: 'tmux',
    look() {
      const blind = world.suffers('drop: multiplexer', 2, 'a look');
      const panes = blind ? [] : terminals.map((terminal) => terminal.pane);
      const find = (id: string): Lookup => {
        const pane = panes.find((one) => one.id === id || one.target === id);
        if (pane) return { result: 'found', pane };
        return { result: blind ? 'unsure' : 'absent', why: `No pane ${id} was seen.` };
      };
      return answer({ panes, find, resolve: find });
    },
    paste(pane, text) {
      const terminal = reach(pane);
      const assigned = !terminal && assignedIn(text);
      if (assigned) reportTooEarly(assigned);
      if (!terminal) return answer<Typed>({ outcome: 'not_sent', why: 'refused' });
      terminal.paste(text);
      if (submits) terminal.press('enter');
      world.tempt(10);
      if (world.suffers('lost reply: multiplexer', 20))
        return answer<Typed>({ outcome: 'unknown', why: 'no answer' });
      return answer<Typed>({ outcome: 'sent', submitted: submits, sawWorking: false });
    },
    press(pane, key) {
      const terminal = reach(pane);
      terminal?.press(key);
      world.tempt(3);
      return answer(terminal !== undefined);
    },
    open({ name, argv }) {
      startScript(argv[1], name, terminals);
      const isLost = world.suffers('lost reply: multiplexer', 20);
      return answer(isLost ? { why: 'no answer', lasts: false } : undefined);
    },
    attachCommand: () => undefined,
    close: async () => undefined,
  };
}
