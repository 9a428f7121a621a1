import { failureOf } from './failure.ts';
import { type Fields, fieldsOf, labelOf, textOf } from './fields.ts';
import { track } from './limits.ts';
import type { Transcript } from './transcript.ts';
import { anthropicUsage } from './usage.ts';

/** Whether a `content_block_delta` carries anything. An empty one is no better than a ping. */
export function hasContent(delta: Fields): boolean {
  return Object.entries(delta).some(([key, value]) => key !== 'type' && Boolean(value));
}

/** Reads a delta that adds nothing to the reply. `callId` is the tool call of its block, if any. */
export function readAside(transcript: Transcript, delta: Fields, callId: string | undefined): void {
  if (delta.type === 'thinking_delta') transcript.think();
  else if (delta.type === 'input_json_delta' && callId !== undefined)
    transcript.writeInput(callId, textOf(delta.partial_json));
  else transcript.progress();
}

/** The Messages API's streaming events, for one message or for the messages of an agent loop. */
export function anthropicDialect(transcript: Transcript): (event: Fields) => void {
  /** The tool calls of the current message, by the index of their block. */
  const calls = new Map<string, { id: string; name: string; onServer: boolean }>();
  let messageCount = 0;
  let stopReason = '';

  function startMessage(): void {
    for (const { id } of calls.values()) transcript.closeTool(id);
    calls.clear();
    messageCount++;
    stopReason = '';
    transcript.openTurn();
    transcript.paragraph();
  }

  function startBlock(index: string, block: Fields): void {
    transcript.say(textOf(block.text));
    transcript.closeTool(labelOf(block.tool_use_id));
    if (!textOf(block.type).endsWith('tool_use')) return;
    const id = labelOf(block.id);
    const name = labelOf(block.name);
    track(calls, index, { id, name, onServer: block.type !== 'tool_use' });
    transcript.openTool('tool_pending', id, name);
  }

  function stopMessage(): void {
    if (stopReason === 'refusal') transcript.fail(failureOf('The model refused to answer.'));
    else transcript.succeed(undefined, /max_tokens|context_window|pause_turn/.test(stopReason));
    if (stopReason !== 'tool_use') return;
    transcript.openTurn();
    // Only now can the client run its tools. Until here, silence was the model's.
    for (const { id, name, onServer } of calls.values()) {
      if (!onServer) transcript.openTool('tool_start', id, name);
    }
  }

  return (event) => {
    const delta = fieldsOf(event.delta);
    const index = typeof event.index === 'number' ? String(event.index) : '';
    if (event.type === 'message_start') startMessage();
    const counts = event.usage ?? fieldsOf(event.message).usage;
    if (counts) transcript.meter.countMessage(String(messageCount), anthropicUsage(counts));

    if (event.type === 'content_block_start') {
      startBlock(index, fieldsOf(event.content_block));
    } else if (event.type === 'content_block_delta') {
      if (delta.type === 'text_delta') transcript.say(textOf(delta.text));
      else if (hasContent(delta)) readAside(transcript, delta, calls.get(index)?.id);
    } else if (event.type === 'content_block_stop') {
      const call = calls.get(index);
      if (call?.onServer) transcript.openTool('tool_start', call.id, call.name);
    } else if (event.type === 'message_delta') {
      stopReason = labelOf(delta.stop_reason) || stopReason;
    } else if (event.type === 'message_stop') {
      stopMessage();
    } else if (event.type === 'error') {
      const error = fieldsOf(event.error);
      // After a message, this is the answer to the next request.
      transcript.openTurn();
      transcript.fail(failureOf(error.message, error.type));
    }
  };
}
