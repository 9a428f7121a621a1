import { hasContent } from './anthropic.ts';
import type { Usage } from './events.ts';
import { failureOf } from './failure.ts';
import { countOf, type Fields, fieldsOf, labelOf, listOf, subjectOf, textOf } from './fields.ts';
import { track } from './limits.ts';
import type { Dialect, Transcript } from './transcript.ts';
import { addUsage, anthropicUsage, NO_USAGE } from './usage.ts';

/** Where the CLIs that share Claude Code's stream differ. */
export interface Variant {
  readonly usageOf: (counts: unknown) => Usage;
  /** Whether what poses as the model's text is the CLI's own report of an API error. */
  readonly isApiError: (text: string) => boolean;
}

/** Unlike a result's `usage`, its `modelUsage` covers subagents and earlier turns. */
function usageOfAllModels(result: Fields): Usage {
  return listOf(Object.values(fieldsOf(result.modelUsage)))
    .map((model) =>
      anthropicUsage({
        input_tokens: model.inputTokens,
        output_tokens: model.outputTokens,
        cache_read_input_tokens: model.cacheReadInputTokens,
        cache_creation_input_tokens: model.cacheCreationInputTokens,
      }),
    )
    .reduce(addUsage, NO_USAGE);
}

class StreamJsonReader {
  readonly #transcript: Transcript;
  readonly #variant: Variant;
  /** The message being streamed, by thread: `''` for the main one, else a subagent's call. */
  readonly #streaming = new Map<string, string>();
  readonly #backgroundTasks = new Map<string, string>();
  /** The message whose text came as deltas, and will come again whole. */
  #spokenId: string | null = null;

  constructor(transcript: Transcript, variant: Variant) {
    this.#transcript = transcript;
    this.#variant = variant;
  }

  read(line: Fields): void {
    const thread = labelOf(line.parent_tool_use_id);
    if (line.type === 'assistant') this.#assistant(line, thread);
    else if (line.type === 'user') this.#user(line, thread);
    else if (line.type === 'stream_event') this.#partial(fieldsOf(line.event), thread);
    else if (line.type === 'system') this.#system(line);
    else if (line.type === 'result' && thread === '') this.#result(line);
  }

  #assistant(line: Fields, thread: string): void {
    const transcript = this.#transcript;
    const message = fieldsOf(line.message);
    const blocks = listOf(message.content);
    const text = blocks.map((block) => textOf(block.text)).join('');
    if (thread === '') transcript.openTurn();
    if (line.is_api_error_message === true || this.#variant.isApiError(text)) {
      transcript.trouble = failureOf(text, line.error, countOf(line.api_error_status));
      return;
    }
    this.#delegate(thread);
    const id = labelOf(message.id);
    if (thread === '' && text !== '' && this.#spokenId !== id && this.#spokenId !== '') {
      transcript.paragraph();
      transcript.say(text);
    } else {
      transcript.progress();
    }
    for (const block of blocks.filter(({ type }) => type === 'tool_use')) {
      transcript.openTool('tool_start', labelOf(block.id), labelOf(block.name));
    }
    transcript.meter.countMessage(id, this.#variant.usageOf(message.usage));
  }

  #user(line: Fields, thread: string): void {
    this.#delegate(thread);
    for (const block of listOf(fieldsOf(line.message).content)) {
      if (block.type === 'tool_result') this.#transcript.closeTool(labelOf(block.tool_use_id));
    }
  }

  /** A call that turns out to be a subagent is a model at work, and can stall like one. */
  #delegate(thread: string): void {
    const name = this.#transcript.toolName(thread);
    if (thread !== '' && name !== undefined)
      this.#transcript.openTool('tool_pending', thread, name);
  }

  #partial(event: Fields, thread: string): void {
    const transcript = this.#transcript;
    const message = fieldsOf(event.message);
    const block = fieldsOf(event.content_block);
    const delta = fieldsOf(event.delta);
    if (event.type === 'message_start') {
      track(this.#streaming, thread, labelOf(message.id));
      if (thread === '') transcript.openTurn();
    }
    const id = this.#streaming.get(thread) ?? '';
    const counts = event.usage ?? message.usage;
    if (counts && id !== '') transcript.meter.countMessage(id, this.#variant.usageOf(counts));

    if (block.type === 'tool_use' && event.type === 'content_block_start') {
      transcript.openTool('tool_pending', labelOf(block.id), labelOf(block.name));
    }
    if (event.type !== 'content_block_delta' || !hasContent(delta)) return;
    if (thread !== '' || delta.type !== 'text_delta') {
      transcript.progress();
    } else if (!this.#variant.isApiError(textOf(delta.text))) {
      if (this.#spokenId !== id) transcript.paragraph();
      this.#spokenId = id;
      transcript.say(textOf(delta.text));
    }
  }

  #system(line: Fields): void {
    const transcript = this.#transcript;
    const taskId = labelOf(line.task_id);
    if (line.subtype === 'task_progress' || line.subtype === 'thinking_tokens') {
      transcript.progress();
    } else if (line.subtype === 'api_retry' || line.subtype === 'retry') {
      // The CLI itself took the error for one that passes.
      transcript.trouble = { error: labelOf(line.error) || 'a failed request', transient: true };
    } else if (line.subtype === 'permission_denied') {
      const refusal = { tool: labelOf(line.tool_name), detail: labelOf(line.message) };
      transcript.refuse(labelOf(line.tool_use_id), refusal);
    } else if (line.subtype === 'task_started' && line.is_backgrounded === true) {
      track(this.#backgroundTasks, taskId, labelOf(line.task_type));
    } else if (line.subtype === 'task_notification') {
      this.#backgroundTasks.delete(taskId);
      transcript.closeTool(taskId);
    }
  }

  #result(line: Fields): void {
    const transcript = this.#transcript;
    const costUsd = typeof line.total_cost_usd === 'number' ? countOf(line.total_cost_usd) : null;
    transcript.meter.countTotal({ ...this.#variant.usageOf(line.usage), costUsd });
    transcript.meter.countTotal(usageOfAllModels(line));
    for (const denial of listOf(line.permission_denials)) {
      const refusal = { tool: labelOf(denial.tool_name), detail: subjectOf(denial.tool_input) };
      transcript.refuse(labelOf(denial.tool_use_id), refusal);
    }
    const text = textOf(line.result);
    // After an API failure the subtype is still `success`.
    if (line.subtype === 'success' && line.is_error !== true && !this.#variant.isApiError(text)) {
      const structured = line.structured_output;
      transcript.succeed(text || (structured ? JSON.stringify(structured) : undefined));
    } else {
      const listed = Array.isArray(line.errors) ? line.errors.map(textOf).join('; ') : '';
      const message = textOf(fieldsOf(line.error).message) || listed || text;
      const kind = line.api_error_type ?? line.subtype;
      transcript.fail(failureOf(message, kind, countOf(line.api_error_status)));
    }
    // With the turn over, silence is the CLI waiting for these, and not a stalled model.
    for (const [id, name] of this.#backgroundTasks) transcript.openTool('tool_start', id, name);
  }
}

export function streamJsonDialect(variant: Variant): Dialect {
  return (transcript) => {
    const reader = new StreamJsonReader(transcript, variant);
    return (line) => reader.read(line);
  };
}

/** `claude -p --output-format stream-json --verbose` */
export const claudeDialect: Dialect = streamJsonDialect({
  usageOf: anthropicUsage,
  isApiError: () => false,
});
