import type { Decoder, StreamEvent } from './events.ts';
import { Transcript } from './transcript.ts';

/** All output is the reply. Its result is always ok: the exit status is the report. */
export function textDecoder(): Decoder {
  const transcript = new Transcript();
  const utf8 = new TextDecoder();
  const say = (text: string): StreamEvent[] =>
    text === '' ? [] : transcript.during(() => transcript.say(text));
  return {
    push: (chunk) => say(utf8.decode(chunk, { stream: true })),
    end: () => [...say(utf8.decode()), ...transcript.during(() => transcript.succeed())],
    graceMs: () => transcript.graceMs,
  };
}
