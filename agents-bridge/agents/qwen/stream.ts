import type { Dialect } from '../../headless/decoders/transcript.ts';
import { inclusiveUsage } from '../../headless/decoders/usage.ts';
import { streamJsonDialect } from '../claude/stream.ts';

/** `qwen -p --output-format stream-json`, which has Claude Code's shape. */
export const qwenDialect: Dialect = streamJsonDialect({
  usageOf: (counts) => inclusiveUsage(counts, 'cache_read_input_tokens'),
  isApiError: (text) => text.startsWith('[API Error: '),
});
