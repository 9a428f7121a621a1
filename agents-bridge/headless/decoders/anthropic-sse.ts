import { createParser } from 'eventsource-parser';
import { anthropicDialect } from './anthropic.ts';
import type { Decoder, StreamEvent } from './events.ts';
import { type Fields, parseFields } from './fields.ts';
import { MAX_LINE_BYTES } from './limits.ts';
import { Transcript } from './transcript.ts';

/** The Messages API as it is on the wire, such as `curl -N` prints it. */
export function anthropicSseDecoder(): Decoder {
  const transcript = new Transcript();
  const read = anthropicDialect(transcript);
  const utf8 = new TextDecoder();
  let events: StreamEvent[][] = [];
  let overflowed = false;

  function accept(event: Fields): void {
    events.push(transcript.during(() => read(event)));
  }

  const parser = createParser({
    maxBufferSize: MAX_LINE_BYTES,
    onEvent: ({ event, data }) => accept({ type: event, ...parseFields(data) }),
    onComment: () => accept({ type: 'ping' }),
    onError(error): void {
      overflowed ||= error.type === 'max-buffer-size-exceeded';
      // A request that is turned down gets a plain JSON body in place of a stream.
      const body = parseFields(error.line ?? '');
      if (body?.type === 'error') accept(body);
    },
  });

  function feed(text: string): StreamEvent[] {
    events = [];
    parser.feed(text);
    if (overflowed) {
      overflowed = false;
      parser.reset();
      events.push(transcript.during(() => transcript.skipped()));
    }
    return events.flat();
  }

  return {
    push: (chunk) => feed(utf8.decode(chunk, { stream: true })),
    end: () => [...feed(`${utf8.decode()}\n\n`), ...transcript.end()],
    graceMs: () => transcript.graceMs,
  };
}
