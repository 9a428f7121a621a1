import type { View } from './reading.ts';

/** One terminal, as a multiplexer shows it at one moment. */
export interface Pane extends View {
  /** Stable while the terminal lives, and never reused by a restarted multiplexer (D2). */
  readonly id: string;
  /** The shortest target that names this pane alone, such as `tmux:review`. */
  readonly target: string;
  readonly folder: string | null;
  /** The first process of the pane, where the multiplexer tells it. */
  readonly pid: number | null;
  /** `shell` is a bare interactive shell; `dead` is a pane kept open after its process ended. */
  readonly foreground: 'program' | 'shell' | 'dead';
  /** The foreground processes of a terminal that the pane's program has opened for itself. */
  readonly innerCommandLines?: readonly string[];
  /** The shell in the foreground has a program that was suspended, as by Ctrl+Z. */
  readonly isSuspended?: boolean;
  /** Why keys would not reach the program alone right now, such as copy mode. */
  readonly obstacle: string | null;
  /** What the multiplexer itself believes about the agent, if it keeps track. */
  readonly hint: Hint | null;
}

export interface Hint {
  readonly kind: string | null;
  readonly status: 'working' | 'blocked' | 'idle' | 'unknown';
}

/** `unsure` means that the multiplexer could not be read, which proves nothing about the pane. */
export type Lookup =
  | { readonly result: 'found'; readonly pane: Pane }
  | { readonly result: 'absent' | 'unsure'; readonly why: string };

/** How likely a pane is to hold an agent. */
export const Likelihood = { shell: 0, other: 1, unproven: 2, agent: 3 } as const;
export type Ranking = (pane: Pane) => number;

/** Everything that one look at a multiplexer showed. */
export interface Sight {
  readonly panes: readonly Pane[];
  /** Finds the pane that a target such as `tmux:review` names exactly. `rank` chooses among several. */
  resolve(target: string, rank?: Ranking): Lookup;
  /** Finds a pane by its `id`, which may come from an earlier start of the bridge. */
  find(paneId: string): Lookup;
}

export type Typed =
  /** The text reached the terminal. `submitted`: the multiplexer also pressed the submit key. */
  | { readonly outcome: 'sent'; readonly submitted: boolean; readonly sawWorking: boolean }
  /** `not_sent` is certain, so typing again is safe. After `unknown` it never is. */
  | { readonly outcome: 'not_sent' | 'unknown'; readonly why: string };

export type Key = 'enter' | 'escape' | 'ctrl+c' | 'i';

export interface NewPane {
  readonly name: string;
  /** It holds no text of a user's. */
  readonly argv: readonly string[];
}

/** A terminal multiplexer. Failures are values: no method rejects. */
export interface Multiplexer {
  /** What comes before the colon in its targets. */
  readonly scheme: string;
  /**
   * Called several times a second, so it may answer from what it knows to be unchanged.
   * `ownedIds` are the panes that hold a job. Those in `freshIds`, by default the same, are read anew
   * whatever that costs, as is the list of panes: keys or a verdict depend on them. With null,
   * nothing depends on this look.
   */
  look(ownedIds: ReadonlySet<string>, freshIds?: ReadonlySet<string> | null): Promise<Sight>;
  /** Types `text`, already free of control characters, as one bracketed paste. herdr adds Enter unless told not to. */
  paste(pane: Pane, text: string, withoutEnter?: boolean): Promise<Typed>;
  /** Presses one key, and tells whether the multiplexer took it. */
  press(pane: Pane, key: Key): Promise<boolean>;
  /** Opens a pane that closes when its command ends. `lasts`: another try would fail in the same way. */
  open(pane: NewPane): Promise<{ why: string; lasts: boolean } | undefined>;
  /** Whether an agent of this kind could be worked with in a new pane just now. By default it could. */
  suits?(kind: string): boolean;
  /** The command that shows the pane to a person. */
  attachCommand(pane: Pane): string[] | undefined;
  /** Shows a job beside the pane, or clears it. Called on every tick with the current label. */
  label?(pane: Pane, label: string | null): void;
  close(): Promise<void>;
}
