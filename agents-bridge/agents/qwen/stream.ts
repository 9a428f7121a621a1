import { inclusiveUsage } from '../../headless/decoders/usage.ts';
import type { AgentStream } from '../agent.ts';
import { asksForStreamJson, streamJsonDialect } from '../claude/stream.ts';

/** `qwen -p --output-format stream-json`, which has Claude Code's shape. */
export const stream: AgentStream = {
  dialect: streamJsonDialect({
    usageOf: (counts) => inclusiveUsage(counts, 'cache_read_input_tokens'),
    isApiError: (text) => text.startsWith('[API Error: '),
  }),
  programs: ['qwen', 'qwen-code'],
  conversationField: 'session_id',
  isAskedFor: asksForStreamJson,
};
