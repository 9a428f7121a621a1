import { readFileSync } from 'node:fs';
import { createDecoder } from '../../agents-bridge/headless/decoders/index.ts';

export const STREAMS = new URL('../fixtures/streams/', import.meta.url);
export const capture = (name: string) => readFileSync(new URL(`${name}.jsonl`, STREAMS));

const delta = (content: object, index = 0) => ({
  type: 'content_block_delta',
  index,
  delta: content,
});

/** Events of the Messages API. */
export const api = {
  start: (usage = {}, id = 'msg_1') => ({ type: 'message_start', message: { id, usage } }),
  text: (text: string) => delta({ type: 'text_delta', text }),
  thinking: (thinking: string) => delta({ type: 'thinking_delta', thinking }),
  tool: (id: string, type = 'tool_use') => ({
    type: 'content_block_start',
    index: 1,
    content_block: { type, id, name: 'Bash' },
  }),
  toolWritten: { type: 'content_block_stop', index: 1 },
  ending: (stop_reason: string, usage = {}) => ({
    type: 'message_delta',
    delta: { stop_reason },
    usage,
  }),
  stop: { type: 'message_stop' },
  ping: { type: 'ping' },
};

export const sse = (...events: any[]) =>
  events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join('');
export const jsonl = (...events: object[]) =>
  events.map((event) => `${JSON.stringify(event)}\n`).join('');

const system = (subtype: string, more = {}) => ({ type: 'system', subtype, ...more });
const result = (more: object) => ({ type: 'result', subtype: 'success', num_turns: 1, ...more });

/** Lines of Claude Code's stream, with the fields that decide a run. */
export const claude = {
  init: system('init'),
  says: (text: string, parent_tool_use_id: string | null = null) => ({
    type: 'assistant',
    parent_tool_use_id,
    message: { id: text, content: [{ type: 'text', text }] },
  }),
  success: (text: string, more = {}) => result({ result: text, ...more }),
  failure: (text: string, more = {}) => result({ is_error: true, result: text, ...more }),
  empty: result({ result: '', num_turns: 0 }),
  stray: result({ subtype: 'error_during_execution', errors: ['Stray'], num_turns: 0 }),
  started: (task_type: string) =>
    system('task_started', { task_id: 'task', task_type, is_backgrounded: true }),
  ended: (status: string) => system('task_notification', { task_id: 'task', status }),
};

export function decode(format, ...chunks) {
  const decoder = createDecoder(format);
  const events: any[] = [
    ...chunks.flatMap((chunk) => decoder.push(Buffer.from(chunk))),
    ...decoder.end(),
  ];
  const of = (type) => events.filter((event) => event.type === type);
  const text = of('progress')
    .map((event) => event.text ?? '')
    .join('');
  return { events, of, text, result: of('result').at(-1), usage: of('usage').at(-1)?.usage };
}
