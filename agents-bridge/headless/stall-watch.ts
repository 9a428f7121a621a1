import { CappedText } from './decoders/capped-text.ts';
import type { StreamEvent } from './decoders/events.ts';
import { track } from './decoders/limits.ts';

const TICK_MS = 1000;
/** A timer that is later than this was frozen with the process. */
const MAX_LATENESS_MS = 1000;

export interface StallLimits {
  /** How long a stream may go without progress. `Infinity` is no limit. */
  readonly stallTimeoutMs: number;
  /** How long it may take to make its first. Defaults to `stallTimeoutMs`. */
  readonly firstOutputTimeoutMs?: number;
}

export type StallPhase = 'first_output' | 'stalled';

/** What a stream had delivered when it was last looked at. */
export interface PartialWork {
  readonly partialContent: string;
  /** `partialContent` was cut at `MAX_ANSWER_BYTES`. */
  readonly truncated: boolean;
  /** A tool call is open, so the text is not a whole answer. */
  readonly pendingToolUse: boolean;
  /** A tool was called, so a retry could repeat its effects. */
  readonly unsafeToRetry: boolean;
}

export class StreamStalledError extends Error implements PartialWork {
  override readonly name = 'StreamStalledError';
  readonly code = 'ESTREAMSTALL';
  readonly phase: StallPhase;
  readonly timeoutMs: number;
  declare readonly partialContent: string;
  declare readonly truncated: boolean;
  declare readonly pendingToolUse: boolean;
  declare readonly unsafeToRetry: boolean;

  constructor(phase: StallPhase, timeoutMs: number, work: PartialWork) {
    const lack = phase === 'stalled' ? 'made no progress for' : 'gave no output within';
    const advice = work.unsafeToRetry
      ? 'A tool was called, so check what it did before you retry.'
      : 'It showed no tool call. Retry, or raise the limit.';
    super(`The stream ${lack} ${timeoutMs / 1000} s. ${advice}`);
    this.phase = phase;
    this.timeoutMs = timeoutMs;
    Object.assign(this, work);
  }
}

/**
 * J7 for one stream. Time counts only between `resume` and `pause`, and while no tool is running.
 * `onStall` is called once for each silence that outlasts its limit.
 */
export class StallWatch {
  private readonly limitsMs: Record<StallPhase, number>;
  private readonly text = new CappedText();
  /** For each open call, whether its tool is running. */
  private readonly tools = new Map<string, boolean>();
  private toolWasCalled = false;
  private phase: StallPhase = 'first_output';
  private leftMs: number;
  /** A limit has run out, and no progress has come since. */
  stalled = false;
  private listening = false;
  private tick: { timer: NodeJS.Timeout; startedAtMs: number; lengthMs: number } | null = null;

  constructor(
    limits: StallLimits,
    private readonly onStall: (error: StreamStalledError) => void,
  ) {
    const { stallTimeoutMs, firstOutputTimeoutMs = stallTimeoutMs } = limits;
    for (const [name, value] of Object.entries({ stallTimeoutMs, firstOutputTimeoutMs })) {
      if (!(value > 0)) throw new RangeError(`${name} must be above 0, or Infinity; got ${value}.`);
    }
    this.limitsMs = { first_output: firstOutputTimeoutMs, stalled: stallTimeoutMs };
    this.leftMs = firstOutputTimeoutMs;
  }

  get work(): PartialWork {
    return {
      partialContent: this.text.text,
      truncated: this.text.truncated,
      pendingToolUse: this.tools.size > 0,
      unsafeToRetry: this.toolWasCalled,
    };
  }

  /** Takes in events, and says whether any was real progress. The next is then due in `withinMs`. */
  note(events: readonly StreamEvent[], withinMs: number = this.limitsMs.stalled): boolean {
    const progress = events.filter(({ type }) => type !== 'keep_alive' && type !== 'usage');
    if (progress.length === 0) return false;
    for (const event of progress) this.record(event);
    this.endTick();
    this.phase = 'stalled';
    this.leftMs = withinMs;
    this.stalled = false;
    this.startTick();
    return true;
  }

  /** Call when waiting for the stream, which includes at the start. */
  resume(): void {
    this.listening = true;
    this.startTick();
  }

  /** Call when the stream is waiting for its reader, and at the end. */
  pause(): void {
    this.listening = false;
    this.endTick();
  }

  private record(event: StreamEvent): void {
    if (event.type === 'progress') {
      this.text.add(event.text ?? '');
    } else if (event.type === 'tool_end') {
      this.tools.delete(event.id);
    } else if (event.type === 'tool_start' || event.type === 'tool_pending') {
      this.toolWasCalled = true;
      track(this.tools, event.id, event.type === 'tool_start');
    }
  }

  private startTick(): void {
    if (this.tick || this.stalled || !this.listening) return;
    if ([...this.tools.values()].includes(true)) return;
    const lengthMs = Math.max(1, Math.min(TICK_MS, Math.ceil(this.leftMs)));
    const timer = setTimeout(() => this.onTick(), lengthMs);
    this.tick = { timer, startedAtMs: performance.now(), lengthMs };
  }

  /** Counts the tick's time, unless this process was not there to witness it (J9). */
  private endTick(): void {
    if (!this.tick) return;
    const { timer, startedAtMs, lengthMs } = this.tick;
    clearTimeout(timer);
    this.tick = null;
    const elapsedMs = performance.now() - startedAtMs;
    if (elapsedMs <= lengthMs + MAX_LATENESS_MS) this.leftMs -= Math.min(elapsedMs, lengthMs);
  }

  private onTick(): void {
    this.endTick();
    if (this.leftMs > 0) {
      this.startTick();
      return;
    }
    this.stalled = true;
    this.onStall(new StreamStalledError(this.phase, this.limitsMs[this.phase], this.work));
  }
}
