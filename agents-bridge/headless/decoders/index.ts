import { badUsage } from '../../../protocol/errors.ts';
import { partsOf } from '../../agents/agent.ts';
import { anthropicSseDecoder } from './anthropic-sse.ts';
import type { Decoder } from './events.ts';
import { jsonLinesDecoder } from './json-lines.ts';
import { textDecoder } from './text.ts';

const DECODERS = new Map<string, () => Decoder>([
  ...[...partsOf('stream')].map(
    ([name, { dialect }]) => [name, () => jsonLinesDecoder(dialect)] as const,
  ),
  ['anthropic-sse', anthropicSseDecoder],
  ['text', textDecoder],
]);

/** What a command can print. With `acp` it is also spoken to, so that has no decoder. */
export const FORMATS: readonly string[] = [...DECODERS.keys(), 'acp'];

/** A decoder for the output of one attempt. */
export function createDecoder(format: string): Decoder {
  const create = DECODERS.get(format);
  if (create) return create();
  throw badUsage(`No decoder reads "${format}". Name one of ${[...DECODERS.keys()].join(', ')}.`);
}
