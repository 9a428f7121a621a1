import { partsOf } from '../agents/agent.ts';
import { anthropicDialect } from './decoders/anthropic.ts';
import type { StreamEvent } from './decoders/events.ts';
import { type Fields, fieldsOf, parseFields, textOf } from './decoders/fields.ts';
import { type Dialect, Transcript } from './decoders/transcript.ts';

/** Says what one item of a stream amounts to. A decoder's `push` is such a function. */
export type Classify<Item> = (item: Item) => readonly StreamEvent[];

/** Needs more than a common word as `type`: a wrong guess would take progress for keep-alives. */
function dialectOf(event: Fields): Dialect | null {
  const type = textOf(event.type);
  if (/^(message_(start|stop)|content_block_(start|delta))$/.test(type)) return anthropicDialect;
  return (
    [...partsOf('stream').values()].find((stream) => stream.isOwnEvent?.(event))?.dialect ?? null
  );
}

/** Opens the `{ event, data }` envelope that SSE libraries give. */
function eventOf(item: unknown): Fields {
  const fields = fieldsOf(item);
  if (typeof fields.event !== 'string' || 'type' in fields) return fields;
  return { type: fields.event, ...(parseFields(textOf(fields.data)) ?? fieldsOf(fields.data)) };
}

/**
 * The default for one stream. Strings and bytes are text. Objects are read as Anthropic's or an
 * agent CLI's events once one is recognised; until then all but a ping are progress.
 */
export function createClassifier(): Classify<unknown> {
  const transcript = new Transcript();
  const utf8 = new TextDecoder();
  let read: ((event: Fields) => void) | undefined;
  return (item) =>
    transcript.during(() => {
      if (typeof item === 'string') return transcript.say(item);
      if (item instanceof Uint8Array) return transcript.say(utf8.decode(item, { stream: true }));
      const event = eventOf(item);
      read ??= dialectOf(event)?.(transcript);
      if (read) read(event);
      else if (event.type !== 'ping' && event.type !== 'keep_alive') transcript.progress();
    });
}
