import { streamJsonDialect } from './claude.ts';
import type { Dialect } from './transcript.ts';
import { inclusiveUsage } from './usage.ts';

/** `qwen -p --output-format stream-json`, which has Claude Code's shape. */
export const qwenDialect: Dialect = streamJsonDialect({
  usageOf: (counts) => inclusiveUsage(counts, 'cache_read_input_tokens'),
  isApiError: (text) => text.startsWith('[API Error: '),
});
