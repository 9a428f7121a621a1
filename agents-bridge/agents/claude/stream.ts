import { hasContent, readAside } from '../../headless/decoders/anthropic.ts';
import type { Usage } from '../../headless/decoders/events.ts';
import { type Failure, failureOf } from '../../headless/decoders/failure.ts';
import {
  countOf,
  type Fields,
  fieldsOf,
  labelOf,
  listOf,
  subjectOf,
  textOf,
} from '../../headless/decoders/fields.ts';
import { track } from '../../headless/decoders/limits.ts';
import type { Dialect, Transcript } from '../../headless/decoders/transcript.ts';
import { addUsage, anthropicUsage, NO_USAGE } from '../../headless/decoders/usage.ts';
import type { AgentStream } from '../agent.ts';
import { optionValue } from '../options.ts';

/** Where the CLIs that share Claude Code's stream differ. */
export interface Variant {
  readonly usageOf: (counts: unknown) => Usage;
  /** Whether what poses as the model's text is the CLI's own report of an API error. */
  readonly isApiError: (text: string) => boolean;
}

const SUBAGENT = 'local_agent';
const SUBAGENT_STOPPED =
  'Claude Code stopped a subagent that was still at work. Raise CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS.';
/** Tools after which the CLI stays up to begin a turn at a set time. */
const TIMERS = ['ScheduleWakeup', 'CronCreate'];

/** Unlike a result's `usage`, its counts by model cover subagents. */
function usageOfAllModels(byModel: unknown): Usage {
  return listOf(Object.values(fieldsOf(byModel)))
    .map((model) => ({
      ...anthropicUsage({
        input_tokens: model.inputTokens,
        output_tokens: model.outputTokens,
        cache_read_input_tokens: model.cacheReadInputTokens,
        cache_creation_input_tokens: model.cacheCreationInputTokens,
      }),
      costUsd: countOf(model.costUSD),
    }))
    .reduce(addUsage, NO_USAGE);
}

class StreamJsonReader {
  /** The message being streamed, by thread: `''` for the main one, else a subagent's call. */
  private readonly streaming = new Map<string, string>();
  /** The tool call whose input is being streamed, by thread. */
  private readonly writingCall = new Map<string, string>();
  private readonly backgroundTasks = new Map<string, string>();
  /** The message whose text came as deltas, and will come again whole. */
  private spokenId: string | null = null;
  /** The turns without a result. The CLI holds results back while a subagent is at work. */
  private openTurns = 0;
  private hasResult = false;
  private spokeSinceResult = false;
  /** A subagent was stopped, and the model has said nothing since. */
  private subagentStopped = false;
  private usage = NO_USAGE;

  constructor(
    private readonly transcript: Transcript,
    private readonly variant: Variant,
  ) {}

  read(line: Fields): void {
    const thread = labelOf(line.parent_tool_use_id);
    if (line.type === 'assistant') this.assistant(line, thread);
    else if (line.type === 'user') this.user(line, thread);
    else if (line.type === 'stream_event') this.partial(fieldsOf(line.event), thread);
    else if (line.type === 'system') this.system(line);
    else if (line.type === 'result' && thread === '') this.result(line);
  }

  private assistant(line: Fields, thread: string): void {
    const transcript = this.transcript;
    const message = fieldsOf(line.message);
    const blocks = listOf(message.content);
    const text = blocks.map((block) => textOf(block.text)).join('');
    if (thread === '') this.speak();
    if (line.is_api_error_message === true || this.variant.isApiError(text)) {
      transcript.trouble = failureOf(text, line.error, countOf(line.api_error_status));
      return;
    }
    this.delegate(thread);
    const id = labelOf(message.id);
    if (thread === '' && text !== '' && this.spokenId !== id && this.spokenId !== '') {
      transcript.paragraph();
      transcript.say(text);
    } else if (blocks.some(({ type }) => type === 'thinking')) {
      transcript.think();
    } else {
      transcript.progress();
    }
    for (const block of blocks.filter(({ type }) => type === 'tool_use')) {
      const name = labelOf(block.name);
      transcript.openTool('tool_start', labelOf(block.id), name);
      if (TIMERS.includes(name)) this.backgroundTasks.set('timer', name);
    }
    transcript.meter.countMessage(id, this.variant.usageOf(message.usage));
  }

  private speak(): void {
    this.transcript.openTurn();
    this.spokeSinceResult = true;
    this.subagentStopped = false;
  }

  private user(line: Fields, thread: string): void {
    // News of a task reaches the model with the next tool result.
    if (thread === '') this.transcript.turnDue = false;
    this.delegate(thread);
    for (const block of listOf(fieldsOf(line.message).content)) {
      if (block.type === 'tool_result') this.transcript.closeTool(labelOf(block.tool_use_id));
    }
  }

  /** A call that turns out to be a subagent is a model at work, and can stall like one. */
  private delegate(thread: string): void {
    const name = this.transcript.toolName(thread);
    if (thread !== '' && name !== undefined) this.transcript.openTool('tool_pending', thread, name);
  }

  private partial(event: Fields, thread: string): void {
    const transcript = this.transcript;
    const message = fieldsOf(event.message);
    const block = fieldsOf(event.content_block);
    const delta = fieldsOf(event.delta);
    if (event.type === 'message_start') {
      track(this.streaming, thread, labelOf(message.id));
      if (thread === '') this.speak();
    }
    const id = this.streaming.get(thread) ?? '';
    const counts = event.usage ?? message.usage;
    if (counts && id !== '') transcript.meter.countMessage(id, this.variant.usageOf(counts));

    if (block.type === 'tool_use' && event.type === 'content_block_start') {
      transcript.openTool('tool_pending', labelOf(block.id), labelOf(block.name));
      track(this.writingCall, thread, labelOf(block.id));
    }
    if (event.type !== 'content_block_delta' || !hasContent(delta)) return;
    if (thread !== '' || delta.type !== 'text_delta') {
      readAside(transcript, delta, this.writingCall.get(thread));
    } else if (!this.variant.isApiError(textOf(delta.text))) {
      if (this.spokenId !== id) transcript.paragraph();
      this.spokenId = id;
      transcript.say(textOf(delta.text));
    }
  }

  private system(line: Fields): void {
    const transcript = this.transcript;
    if (line.subtype === 'init') {
      if (transcript.turnDue || this.openTurns === 0) this.openTurns++;
      if (!transcript.turnDue) this.backgroundTasks.delete('timer');
      transcript.turnDue = false;
      transcript.closeTool('timer');
      transcript.openTurn();
    } else if (line.subtype === 'thinking_tokens') {
      transcript.think();
    } else if (line.subtype === 'task_progress') {
      transcript.progress();
    } else if (line.subtype === 'api_retry' || line.subtype === 'retry') {
      // The CLI itself took the error for one that passes.
      transcript.trouble = { error: labelOf(line.error) || 'a failed request', transient: true };
    } else if (line.subtype === 'permission_denied') {
      const refusal = { tool: labelOf(line.tool_name), detail: labelOf(line.message) };
      transcript.refuse(labelOf(line.tool_use_id), refusal);
    } else {
      this.task(line);
    }
  }

  private task(line: Fields): void {
    const transcript = this.transcript;
    const id = labelOf(line.task_id ?? fieldsOf(line.data).task_id);
    if (line.subtype === 'task_notification') {
      const type = this.backgroundTasks.get(id);
      this.subagentStopped ||= type === SUBAGENT && line.status === 'stopped';
      transcript.turnDue ||= type !== undefined;
      this.backgroundTasks.delete(id);
      transcript.closeTool(id);
    } else if (line.is_backgrounded === true || fieldsOf(line.patch).is_backgrounded === true) {
      track(this.backgroundTasks, id, labelOf(line.task_type));
    } else if (line.subtype === 'task_started' && line.data) {
      // Qwen Code shows nothing of a background subagent's work, so its silence is no stall.
      transcript.openTool('tool_start', id, 'agent');
    }
  }

  private count(result: Fields): void {
    const { meter } = this.transcript;
    if (result.model_usage_since_last_result) {
      // The other totals include the earlier runs of a resumed conversation.
      this.usage = addUsage(this.usage, usageOfAllModels(result.model_usage_since_last_result));
      meter.countTotal(this.usage);
    } else {
      const costUsd = 'total_cost_usd' in result ? countOf(result.total_cost_usd) : null;
      meter.countTotal({ ...usageOfAllModels(result.modelUsage), costUsd });
    }
    meter.countTotal(this.variant.usageOf(result.usage));
  }

  /** Only the result of a turn for our prompt, or of a turn that follows from it, counts. */
  private result(line: Fields): void {
    const transcript = this.transcript;
    this.count(line);
    for (const denial of listOf(line.permission_denials)) {
      const refusal = { tool: labelOf(denial.tool_name), detail: subjectOf(denial.tool_input) };
      transcript.refuse(labelOf(denial.tool_use_id), refusal);
    }
    this.openTurns = Math.max(0, this.openTurns - 1);
    // A resumed conversation first deals with the tasks that its last run left.
    if (!this.hasResult && fieldsOf(line.origin).kind === 'task-notification') return;
    const failure = this.failureOf(line);
    const structured = line.structured_output;
    const answer = textOf(line.result) || (structured ? JSON.stringify(structured) : undefined);
    // A slash command is carried out by the CLI, in no turn of the model's.
    const isCommand = !this.hasResult && !failure && (answer || line.local_command);
    if (line.num_turns !== 0 || isCommand) {
      transcript.openTurn();
      if (failure) transcript.fail(failure);
      else if (isCommand && line.local_command) transcript.succeed(answer);
      else transcript.succeedIfWorked(answer);
      this.hasResult = true;
      this.spokeSinceResult = false;
    } else if (this.hasResult && !this.spokeSinceResult) {
      transcript.dropTurn();
    } else {
      // Qwen Code tells of a subagent's failure in this way too, so it counts only as the last word.
      if (failure) transcript.trouble = { ...failure, reported: true };
      return;
    }
    const awaitsSubagent = [...this.backgroundTasks.values()].includes(SUBAGENT);
    if (this.openTurns > 0 || awaitsSubagent) transcript.openTurn();
    // With the turn over, silence is the CLI waiting for these, and not a stalled model.
    for (const [id, name] of this.backgroundTasks) transcript.openTool('tool_start', id, name);
  }

  private failureOf(result: Fields): Failure | undefined {
    const text = textOf(result.result);
    if (this.subagentStopped) return failureOf(SUBAGENT_STOPPED);
    // After an API failure, or when a hook refused the prompt, the subtype is still `success`.
    const refused = fieldsOf(result.prompt_ending).kind === 'blocked_by_hook';
    const failed = result.is_error === true || refused || this.variant.isApiError(text);
    if (result.subtype === 'success' && !failed) return undefined;
    const listed = Array.isArray(result.errors) ? result.errors.map(textOf).join('; ') : '';
    const message = textOf(fieldsOf(result.error).message) || listed || text;
    const kind = result.api_error_type ?? result.subtype;
    return failureOf(message, kind, countOf(result.api_error_status));
  }
}

export function streamJsonDialect(variant: Variant): Dialect {
  return (transcript) => {
    const reader = new StreamJsonReader(transcript, variant);
    return (line) => reader.read(line);
  };
}

export function asksForStreamJson(options: readonly string[]): boolean {
  return optionValue(options, ['--output-format', '-o']) === 'stream-json';
}

/** `claude -p --output-format stream-json --verbose` */
export const stream: AgentStream = {
  dialect: streamJsonDialect({ usageOf: anthropicUsage, isApiError: () => false }),
  programs: ['claude', 'claude-code'],
  conversationField: 'session_id',
  isAskedFor: asksForStreamJson,
  isOwnEvent: (event) =>
    /^(system|assistant|user|stream_event)$/.test(textOf(event.type)) && 'session_id' in event,
};
