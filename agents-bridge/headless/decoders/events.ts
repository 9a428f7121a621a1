/** The running total of one attempt. A later total replaces an earlier one: never add them. */
export interface Usage {
  /** All input, cached or not. */
  readonly inputTokens: number;
  readonly outputTokens: number;
  /** The part of `inputTokens` that was read from a cache. */
  readonly cachedTokens: number;
  /** `null` until the stream names a cost, which only Claude Code does. */
  readonly costUsd: number | null;
}

/** A tool call that was not allowed to run. */
export interface RefusedTool {
  readonly tool: string;
  readonly detail: string;
}

/** How a turn ended. A stream can hold several turns, and then the last result counts. */
export interface StreamResult {
  readonly type: 'result';
  readonly ok: boolean;
  /** False when the stream just ended, without a result of its own. */
  readonly reported: boolean;
  /** The answer; empty after a failure. */
  readonly text: string;
  readonly truncated: boolean;
  readonly error: string | null;
  /** The same request may succeed later: a rate limit, an overload, a lost connection. */
  readonly transient: boolean;
  readonly refusals: readonly RefusedTool[];
}

export type StreamEvent =
  /** `text` is what this adds to the reply; thinking and tool input add none. */
  | {
      readonly type: 'progress';
      readonly text?: string;
      readonly thinking?: true;
      /** What this adds to the input of a call that is pending. */
      readonly toolInput?: { readonly id: string; readonly text: string };
    }
  | { readonly type: 'keep_alive' }
  /** A call is open but waits on a model, which is writing its input or is its subagent. */
  | { readonly type: 'tool_pending'; readonly id: string; readonly name: string }
  /** The tool is running. */
  | { readonly type: 'tool_start'; readonly id: string; readonly name: string }
  | { readonly type: 'tool_end'; readonly id: string }
  | { readonly type: 'usage'; readonly usage: Usage }
  | StreamResult;

export interface Decoder {
  push(chunk: Uint8Array): StreamEvent[];
  /** After this there has been a result: a failed one, if the stream left its last turn open. */
  end(): StreamEvent[];
  /** How long to wait for another turn after the last result. Undefined while one is open. */
  graceMs(): number | undefined;
}
