import type { Key } from './multiplexer.ts';

/** What can be seen of a program from outside. */
export interface View {
  readonly title: string;
  /** One screenful of plain text, a line per row, without scrollback. */
  readonly screen: string;
  /** The cursor's row in `screen`, where the multiplexer tells it. */
  readonly cursorRow: number | null;
  /** A suggestion and a draft can be the same text, and then only this tells them apart. */
  readonly cursorColumn?: number;
  /** The command lines of the foreground processes, where the multiplexer tells them. */
  readonly commandLines: readonly string[];
}

/** What one view says about an agent. */
export interface Reading {
  /** Only `ready` allows typing (D3). `unknown` is a screen that nothing recognised. */
  readonly state: 'ready' | 'busy' | 'dialog' | 'viewer' | 'usage_limit' | 'draft' | 'unknown';
  /** What was typed or pasted and not yet submitted: `''` if nothing, `null` if not visible. */
  readonly composer: string | null;
  /** The composer shows a "pasted text" placeholder in place of the text. */
  readonly pastePlaceholder: boolean;
  /** Where the composer has vim keys, and the mode matters to Enter or Escape. */
  readonly vimMode?: 'insert' | 'normal';
  /** The screen's lines without the composer, spinners, timers and counters (J7). */
  readonly content: readonly string[];
  /** When a usage limit ends, in epoch milliseconds, if the screen says. */
  readonly resetAtMs: number | null;
  /** The rules that matched, the deciding one first. `text` is screen text: never publish it. */
  readonly matches: readonly { readonly rule: string; readonly text: string }[];
}

/** Knows one kind of agent. */
export interface Reader {
  readonly kind: string;
  /** Without that, an idle agent reads as `unknown`, and only stillness tells that it is ready. */
  readonly seesComposer: boolean;
  /** The agent loses a paste if Enter comes before the paste shows. */
  readonly needsPasteShown?: boolean;
  /** The key that interrupts a turn. */
  readonly interruptKey: Key | null;
  /** The command that starts a new conversation, such as `/clear`. */
  readonly freshCommand: string | null;
  /** For how long this process may show its composer before it can be trusted with a prompt. */
  startUpMs?(view: View): number;
  /** Pure. `nowMs` is the wall clock, for reset times given as a time of day or a duration. */
  read(view: View, nowMs: number): Reading;
}

/** The kinds of agent that a bridge knows. */
export interface Readers {
  readonly kinds: readonly string[];
  /** One line for each of the user's files that could not be used. */
  readonly problems: readonly string[];
  get(kindOrAlias: string): Reader | undefined;
  /** `why` names the sign that decided, and holds no text of the view. */
  detect(view: View): { reader: Reader; why: string } | undefined;
}
