import { readFileSync } from 'node:fs';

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
