import { isDeepStrictEqual } from 'node:util';
import { CappedText } from './capped-text.ts';
import type { RefusedTool, StreamEvent, StreamResult } from './events.ts';
import type { Failure } from './failure.ts';
import type { Fields } from './fields.ts';
import { MAX_REFUSALS, track } from './limits.ts';
import { UsageMeter } from './usage.ts';

/** How long a command gets to exit, or to begin another turn, after a result. */
const GRACE_MS = 5000;
/** Before a turn shows, the user's prompt hooks run, and they may be slow. */
const TURN_DUE_MS = 35_000;
const NO_WORK =
  'The agent ended with no answer and no tool call. Check whether a hook refused the prompt.';

/** Knows one format: it is given each parsed event, and tells a transcript what that means. */
export type Dialect = (transcript: Transcript) => (event: Fields) => void;

/** What all formats share: it is told what happened, and turns that into stream events. */
export class Transcript {
  readonly meter: UsageMeter = new UsageMeter();
  /** The latest error that no progress has followed. */
  trouble: (Failure & { readonly reported?: boolean }) | null = null;
  /** The agent has news for its model, and is likely to begin another turn with it. */
  turnDue = false;
  private readonly openTools = new Map<string, string>();
  private readonly refusals = new Map<string, RefusedTool>();
  private events: StreamEvent[] = [];
  private announcedUsage = this.meter.total;
  private readonly reply = new CappedText();
  private separator = '';
  private hasHole = false;
  private turnOpen = true;
  private hasWorked = false;

  get graceMs(): number | undefined {
    if (this.turnOpen) return undefined;
    return this.turnDue ? TURN_DUE_MS : GRACE_MS;
  }

  /** Hands over the events that `read` causes. Whatever causes none is a keep-alive. */
  during(read: () => void): StreamEvent[] {
    read();
    this.announceUsage();
    const events = this.events;
    this.events = [];
    return events.length > 0 ? events : [{ type: 'keep_alive' }];
  }

  /** The failed result that a stream has earned by ending in mid-turn, if it has. */
  end(): StreamEvent[] {
    if (!this.turnOpen) return [];
    const cause = this.trouble ? ` The last error was: ${this.trouble.error}` : '';
    const error = `The stream ended without a result.${cause}`;
    const failure = this.trouble?.reported ? this.trouble : { ...this.trouble, error };
    return this.during(() => this.finish({ ok: false, reported: false, ...failure }));
  }

  /** The model is at work on a turn, so an earlier result is no longer the last word. */
  openTurn(): void {
    if (!this.turnOpen) this.progress();
    this.turnOpen = true;
  }

  /** The turn that was opened came to nothing, so the result before it stands. */
  dropTurn(): void {
    this.turnOpen = false;
    this.progress();
  }

  progress(): void {
    this.advance({ type: 'progress' });
  }

  think(): void {
    this.advance({ type: 'progress', thinking: true });
  }

  /** The model has written more of the input of a call. */
  writeInput(id: string, text: string): void {
    this.advance({ type: 'progress', toolInput: { id, text } });
  }

  say(words: string): void {
    if (words === '') return;
    const text = this.separator + words;
    this.separator = '';
    this.reply.add(text);
    this.advance({ type: 'progress', text });
  }

  /** Sets the next text apart from the text so far. */
  paragraph(): void {
    if (this.reply.text !== '') this.separator = '\n\n';
  }

  /** Something was too long to read, so the reply may have a hole. */
  skipped(): void {
    this.hasHole = true;
    this.progress();
  }

  openTool(type: 'tool_pending' | 'tool_start', id: string, name: string): void {
    track(this.openTools, id, name);
    this.advance({ type, id, name });
  }

  /** The name of the tool, while its call is open. */
  toolName(id: string): string | undefined {
    return this.openTools.get(id);
  }

  closeTool(id: string): void {
    if (this.openTools.delete(id)) this.advance({ type: 'tool_end', id });
  }

  refuse(id: string, refusal: RefusedTool): void {
    if (this.refusals.has(id) || this.refusals.size < MAX_REFUSALS) {
      this.refusals.set(id, refusal);
    }
  }

  /** Without an `answer` of its own, the answer is all that was said. */
  succeed(answer?: string, cutShort = false): void {
    const { text, truncated } = answer === undefined ? this.reply : new CappedText().add(answer);
    this.finish({ ok: true, text, truncated: truncated || cutShort || this.hasHole });
  }

  /** An agent calls its turn a success even when its model never got the prompt. */
  succeedIfWorked(answer?: string): void {
    if (answer || this.hasWorked) this.succeed(answer);
    else this.fail({ error: NO_WORK, transient: false });
  }

  fail(failure: Failure): void {
    this.finish({ ok: false, ...failure });
  }

  /** A turn has one result. Any other that comes before the next turn is a stray. */
  private finish(outcome: Partial<StreamResult> & { ok: boolean }): void {
    if (!this.turnOpen) return;
    for (const id of this.openTools.keys()) this.closeTool(id);
    this.announceUsage();
    this.turnOpen = false;
    this.events.push({
      type: 'result',
      reported: true,
      text: '',
      truncated: false,
      error: null,
      transient: false,
      refusals: [...this.refusals.values()],
      ...outcome,
    });
  }

  private advance(event: StreamEvent): void {
    this.trouble = null;
    this.hasWorked = true;
    this.events.push(event);
  }

  private announceUsage(): void {
    const usage = this.meter.total;
    if (isDeepStrictEqual(usage, this.announcedUsage)) return;
    this.announcedUsage = usage;
    this.events.push({ type: 'usage', usage });
  }
}
