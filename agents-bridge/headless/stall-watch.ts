import { CappedText, clip } from './decoders/capped-text.ts';
import type { StreamEvent } from './decoders/events.ts';
import { track } from './decoders/limits.ts';

const TICK_MS = 1000;
const MAX_INPUT_BYTES = 16 * 1024;
/** A timer that is later than this was frozen with the process. */
const MAX_LATENESS_MS = 1000;

export interface StallLimits {
  /** How long a stream may go without progress. `Infinity` is no limit. */
  readonly stallTimeoutMs: number;
  /** How long it may take to make its first. Defaults to `stallTimeoutMs`. */
  readonly firstOutputTimeoutMs?: number;
}

export type StallPhase = 'first_output' | 'stalled';

/** A call whose tool had not begun to run. `input` is as much of its JSON as had come. */
export interface PartialToolCall {
  readonly id: string;
  readonly name: string;
  readonly input: string;
}

/** What a stream had delivered when it was last looked at. */
export interface PartialWork {
  readonly partialContent: string;
  /** `partialContent` was cut at `MAX_ANSWER_BYTES`. */
  readonly truncated: boolean;
  /** A tool call is open, so the text is not a whole answer. */
  readonly pendingToolUse: boolean;
  readonly partialToolCalls: readonly PartialToolCall[];
  /** The model had been thinking. That has no effects, so it leaves a retry safe. */
  readonly hadThinking: boolean;
  /** A tool was called, or a call was half sent and may have been acted on. A retry could repeat its effects. */
  readonly unsafeToRetry: boolean;
}

function adviceOn({ unsafeToRetry, partialToolCalls, hadThinking }: PartialWork): string {
  if (!unsafeToRetry)
    return `It showed no tool call${hadThinking ? ', but it had been thinking' : ''}. Retry, or raise the limit.`;
  const names = partialToolCalls
    .map(({ name }) => name)
    .join(', ')
    .slice(0, 200);
  return `A tool was called, so check what it did before you retry.${names && ` Half sent: ${names}.`}`;
}

export class StreamStalledError extends Error implements PartialWork {
  override readonly name = 'StreamStalledError';
  readonly code = 'ESTREAMSTALL';
  readonly phase: StallPhase;
  readonly timeoutMs: number;
  declare readonly partialContent: string;
  declare readonly truncated: boolean;
  declare readonly pendingToolUse: boolean;
  declare readonly partialToolCalls: readonly PartialToolCall[];
  declare readonly hadThinking: boolean;
  declare readonly unsafeToRetry: boolean;

  constructor(phase: StallPhase, timeoutMs: number, work: PartialWork) {
    const lack = phase === 'stalled' ? 'made no progress for' : 'gave no output within';
    super(`The stream ${lack} ${timeoutMs / 1000} s. ${adviceOn(work)}`);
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
  private readonly openCalls = new Map<string, PartialToolCall & { isRunning: boolean }>();
  /** A tool has run, or its call is over. */
  private toolHasRun = false;
  private hadThinking = false;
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
    const partialToolCalls = [...this.openCalls.values()].flatMap(({ isRunning, ...call }) =>
      isRunning ? [] : call,
    );
    return {
      partialContent: this.text.text,
      truncated: this.text.truncated,
      pendingToolUse: this.openCalls.size > 0,
      partialToolCalls,
      hadThinking: this.hadThinking,
      unsafeToRetry: this.toolHasRun || partialToolCalls.length > 0,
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
      this.hadThinking ||= event.thinking === true;
      const call = event.toolInput && this.openCalls.get(event.toolInput.id);
      if (call)
        this.openCalls.set(call.id, {
          ...call,
          input: clip(call.input + event.toolInput?.text, MAX_INPUT_BYTES),
        });
    } else if (event.type === 'tool_end') {
      this.toolHasRun = true;
      this.openCalls.delete(event.id);
    } else if (event.type === 'tool_start' || event.type === 'tool_pending') {
      const { id, name } = event;
      const isRunning = event.type === 'tool_start';
      this.toolHasRun ||= isRunning;
      track(this.openCalls, id, { id, name, input: '', isRunning });
    }
  }

  private startTick(): void {
    if (this.tick || this.stalled || !this.listening) return;
    if ([...this.openCalls.values()].some(({ isRunning }) => isRunning)) return;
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
