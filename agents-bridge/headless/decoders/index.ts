import type { Format } from '../../../protocol/basics.ts';
import { claudeDialect } from '../../agents/claude/stream.ts';
import { codexDialect } from '../../agents/codex/stream.ts';
import { geminiDialect } from '../../agents/gemini/stream.ts';
import { qwenDialect } from '../../agents/qwen/stream.ts';
import { anthropicSseDecoder } from './anthropic-sse.ts';
import type { Decoder } from './events.ts';
import { jsonLinesDecoder } from './json-lines.ts';
import { textDecoder } from './text.ts';

const DECODERS: Record<Format, () => Decoder> = {
  claude: () => jsonLinesDecoder(claudeDialect),
  codex: () => jsonLinesDecoder(codexDialect),
  gemini: () => jsonLinesDecoder(geminiDialect),
  qwen: () => jsonLinesDecoder(qwenDialect),
  'anthropic-sse': anthropicSseDecoder,
  text: textDecoder,
};

/** A decoder for the output of one attempt. */
export function createDecoder(format: Format): Decoder {
  return DECODERS[format]();
}
