import type { Condition } from '../../protocol/bridge.ts';
import { safelyAfter } from '../../protocol/bridge.ts';
import { GENERIC, showsInputBox } from './generic.ts';
import { Likelihood, type Pane } from './multiplexer.ts';
import { type Occupant, occupantOf } from './occupant.ts';
import type { Started } from './panes.ts';
import type { Reader, Readers, Reading } from './reading.ts';

/** Agents flash their prompt between two steps of a turn, and draw it before they take pastes. */
const STILL_MS = 1000;
const AT_PROMPT_MS = 1500;
/** How long an unknown program that draws nothing is given to start. */
const SILENT_START_MS = 15_000;
const REMEMBERED_LINES = 2000;

export type Life = 'working' | 'busy_marker' | 'output';

const WHY: Record<Condition, string> = {
  ready: 'The agent is at its prompt.',
  busy: 'The agent is busy.',
  dialog: 'A dialog is open in the pane. Answer it there.',
  viewer: 'A viewer or menu is open in the pane. Close it there.',
  usage_limit: 'The agent has reached a usage limit.',
  draft: 'A half-typed draft is in the composer. Send it or clear it.',
  unknown: 'The screen is not one that the profile knows. "jobwire bridge inspect" shows more.',
  obstructed: 'Keys would not reach the agent.',
  shell: 'The pane holds a bare shell and no agent. Start an agent there, or name another pane.',
  gone: "The pane's process has ended.",
};

export function readerOf(kind: string, readers: Readers): Reader | undefined {
  return kind === GENERIC.kind ? GENERIC : readers.get(kind);
}

export function countLines(lines: readonly string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const line of lines) if (line.trim() !== '') counts.set(line, (counts.get(line) ?? 0) + 1);
  return counts;
}

function hasSameProcesses(one: Pane, other: Pane): boolean {
  return (
    one.commandLines === other.commandLines &&
    one.innerCommandLines === other.innerCommandLines &&
    one.hint?.kind === other.hint?.kind
  );
}

/** Follows one pane over time: what it shows, how long it has been still, and whether it moves on. */
export class PaneWatch {
  reader: Reader = GENERIC;
  readerWhy = '';
  reading: Reading;
  /** The latest sign of life. The counts rise with each, so a caller can tell what is new. */
  life: Life = 'output';
  lifeCount = 0;
  progressCount = 0;
  /** When the usage limit that the screen shows ends. */
  resetAtMs: number | null = null;
  started: Started | undefined;
  /** An agent that the bridge has started has shown its prompt. */
  hasComeUp = false;
  private detected: { kind: string; why: string } | undefined;
  private occupant: Occupant = { is: 'agent' };
  private named: string | null = null;
  private seenLines: Map<string, number> | undefined;
  private stillSinceMs: number;
  /** Gemini CLI shows its composer before it resumes a conversation, which can drop a prompt. */
  private startedAtMs: number | undefined;

  constructor(
    public pane: Pane,
    private nowMs: number,
  ) {
    this.reading = GENERIC.read(pane, 0);
    this.stillSinceMs = nowMs;
  }

  /** `named` is the kind that the pane's job names. `nowMs` is monotonic. */
  update(pane: Pane, named: string | null, readers: Readers, nowMs: number): void {
    const old = this.pane;
    const moved = pane.screen !== old.screen;
    const cursorMoved = pane.cursorRow !== old.cursorRow || pane.cursorColumn !== old.cursorColumn;
    const changed = moved || cursorMoved || pane.title !== old.title;
    const replaced =
      pane.foreground !== old.foreground || pane.commandLines[0] !== old.commandLines[0];
    if (replaced) this.detected = undefined;
    this.pane = pane;
    this.nowMs = nowMs;
    const first = this.seenLines === undefined;
    const switched = this.chooseReader(named, readers, first || changed || replaced);
    const before = this.reading;
    if (first || changed || switched) this.reading = this.read();
    if (this.reading !== before || named !== this.named || !hasSameProcesses(pane, old)) {
      this.named = named;
      this.occupant = occupantOf(pane, this.reader, named !== null, readers);
    }
    const progressed = this.reading !== before && this.noteContent(first || switched);

    if (replaced || switched) this.startedAtMs = undefined;
    if (this.reading.composer !== null)
      this.startedAtMs ??= nowMs + (this.reader.startUpMs?.(pane) ?? 0);

    const { state } = this.reading;
    // Taken once: "in 2 hours" stays on the screen as it is, and "3pm" soon means tomorrow.
    if (state === 'usage_limit' && (progressed || this.resetAtMs === null)) {
      this.resetAtMs = this.reading.resetAtMs;
    } else if (state === 'ready' || state === 'busy') {
      this.resetAtMs = null;
    }
    const resting = state === 'ready' || state === 'draft' || state === 'usage_limit';
    const output = progressed || (moved && !resting);
    const marker = state === 'busy' ? 'busy_marker' : output ? 'output' : null;
    const life = pane.hint?.status === 'working' ? 'working' : marker;
    if (progressed) this.progressCount++;
    if (life) {
      this.life = life;
      this.lifeCount++;
    }
    if (marker || (life && !this.showsReady) || replaced || state !== before.state) this.disturb();
    if (this.isStarting) this.hasComeUp = this.showsItIsUp();
  }

  /** The bridge has started the agent, and it has yet to show its prompt. */
  get isStarting(): boolean {
    return !!this.started && !this.started.wasReady && !this.hasComeUp;
  }

  /** A program that is loading is as still as one that waits for input. */
  private showsItIsUp(): boolean {
    const { state } = this.reading;
    if (this.reader.seesComposer)
      return ['ready', 'draft', 'usage_limit'].includes(state) && this.stillMs >= STILL_MS;
    if (state !== 'unknown' || this.occupant.is === 'other') return false;
    // OpenCode begins with its box in the middle of the screen.
    if (this.reader !== GENERIC) return showsInputBox(this.pane, Infinity);
    return this.stillMs >= (this.pane.screen.trim() === '' ? SILENT_START_MS : STILL_MS);
  }

  /** Starts the wait for a still screen again. */
  disturb(): void {
    this.stillSinceMs = this.nowMs;
  }

  /** What the agent is doing, whether or not keys can reach it. */
  get activity(): Condition {
    const { foreground, hint } = this.pane;
    const { state } = this.reading;
    if (foreground !== 'program') return foreground === 'dead' ? 'gone' : 'shell';
    if (state === 'busy' || state === 'dialog' || state === 'usage_limit') return state;
    // herdr also says `working` of an agent that only has a shell running in the background.
    if (hint?.status === 'working' && !this.showsReady) return 'busy';
    if (hint?.status === 'blocked') return 'dialog';
    if (this.occupant.is === 'other') return 'unknown';
    if (this.reader.seesComposer || state !== 'unknown') return state;
    if (this.isStarting) return 'unknown';
    return this.stillMs >= STILL_MS ? 'ready' : 'busy';
  }

  /** Why keys would not reach an agent, whatever the screen reads as. */
  get obstacle(): string | null {
    return this.pane.obstacle ?? this.occupant.why ?? null;
  }

  /** D4: Enter would reach the program that got our text, and answer no dialog. */
  get takesEnter(): boolean {
    const isElsewhere = ['dialog', 'viewer', 'shell', 'gone'].includes(this.activity);
    const isDiverted = this.pane.obstacle !== null || this.reading.vimMode === 'normal';
    return !isElsewhere && !isDiverted && this.occupant.is !== 'other';
  }

  get likelihood(): number {
    return Likelihood[this.pane.foreground === 'program' ? this.occupant.is : 'shell'];
  }

  get condition(): Condition {
    const { activity } = this;
    const matters = activity === 'ready' || activity === 'draft' || activity === 'unknown';
    return this.obstacle !== null && matters ? 'obstructed' : activity;
  }

  get why(): string {
    if (this.isStarting && this.condition === 'unknown') return 'The agent is starting.';
    return (this.condition === 'obstructed' && this.obstacle) || WHY[this.condition];
  }

  /** D3. `limitOver`: a usage-limit banner is known to be out of date. */
  isTypeable(limitOver: boolean): boolean {
    if (this.nowMs < (this.startedAtMs ?? 0)) return false;
    const { condition } = this;
    const stale = condition === 'usage_limit' && limitOver && this.reading.composer === '';
    return (condition === 'ready' || stale) && this.obstacle === null && this.stillMs >= STILL_MS;
  }

  /** The time that its usage-limit banner names has passed. */
  get hasLimitEnded(): boolean {
    return this.resetAtMs !== null && Date.now() >= safelyAfter(this.resetAtMs);
  }

  get isAtPrompt(): boolean {
    const rests = this.condition === 'ready' && this.pane.hint?.status !== 'working';
    return this.reader.seesComposer && rests && this.stillMs >= AT_PROMPT_MS;
  }

  /** The profile sees an empty composer and no sign of work. */
  private get showsReady(): boolean {
    return this.reading.state === 'ready';
  }

  private get stillMs(): number {
    return this.nowMs - this.stillSinceMs;
  }

  private read(): Reading {
    const reading = this.reader.read(this.pane, Date.now());
    if (this.reader.seesComposer || this.reader === GENERIC) return reading;
    // A profile without a composer cannot tell the prompt from a dialog that it has not met.
    const { composer, pastePlaceholder, state, matches } = GENERIC.read(this.pane, 0);
    const fallback = reading.state === 'unknown' ? { state, matches } : {};
    return { ...reading, ...fallback, composer, pastePlaceholder };
  }

  /** A detection sticks while the program runs: a dialog may hide every sign that it rests on. */
  private chooseReader(named: string | null, readers: Readers, worthDetecting: boolean): boolean {
    const { pane } = this;
    if (!this.detected && worthDetecting && pane.foreground === 'program') {
      const found = readers.detect(pane);
      this.detected = found && { kind: found.reader.kind, why: found.why };
    }
    const candidates = [
      { kind: named, why: 'named by --agent' },
      { kind: pane.hint?.kind, why: 'named by the multiplexer' },
      this.detected,
    ];
    const old = this.reader;
    const chosen = candidates.find((one) => one?.kind && readerOf(one.kind, readers));
    this.reader = readerOf(chosen?.kind ?? '', readers) ?? GENERIC;
    this.readerWhy = chosen?.why ?? 'no profile matches';
    return this.reader !== old;
  }

  /** J7: a line is new if it shows more often than it has of late, so blinking is not progress. */
  private noteContent(afresh: boolean): boolean {
    const seen = afresh || !this.seenLines ? new Map<string, number>() : this.seenLines;
    this.seenLines = seen;
    let progressed = false;
    for (const [line, count] of countLines(this.reading.content)) {
      const known = seen.get(line) ?? 0;
      progressed ||= count > known;
      seen.delete(line);
      seen.set(line, Math.max(count, known));
    }
    for (const line of seen.keys())
      if (seen.size > REMEMBERED_LINES) seen.delete(line);
      else break;
    return progressed && !afresh;
  }
}
