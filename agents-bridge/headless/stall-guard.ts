import { Readable } from 'node:stream';
import { type Classify, createClassifier } from './classify.ts';
import { fieldsOf } from './decoders/fields.ts';
import { type StallLimits, StallWatch } from './stall-watch.ts';

export { StreamStalledError } from './stall-watch.ts';

export interface GuardOptions<Item> extends StallLimits {
  /** For raw SSE or JSON lines, pass `createDecoder(format).push`: by default bytes are text. */
  readonly classify?: Classify<Item>;
  /** Closes the source and throws the signal's reason, which is not a stall. */
  readonly signal?: AbortSignal;
}

interface Source<Item> {
  next(): Promise<IteratorResult<Item>>;
  close(): Promise<unknown>;
}

/** An iterator's `return` queues behind a `next` that hangs, so use a stronger way where known. */
function open<Item>(source: AsyncIterable<Item>): Source<Item> {
  if (source instanceof ReadableStream) {
    const reader = source.getReader();
    return {
      next: () => reader.read() as Promise<IteratorResult<Item>>,
      close: () => reader.cancel(),
    };
  }
  const iterator = source[Symbol.asyncIterator]();
  return {
    next: async () => iterator.next(),
    async close(): Promise<unknown> {
      // The Anthropic SDK's streams carry the controller of their request.
      const { controller } = fieldsOf(source);
      if (controller instanceof AbortController) controller.abort();
      if (source instanceof Readable) source.destroy();
      return iterator.return?.();
    },
  };
}

/**
 * Yields the items of `source` unchanged, and throws `StreamStalledError` when they stop making
 * progress. Time spent by the consumer, by a running tool or asleep does not count.
 */
export async function* guardStream<Item>(
  source: AsyncIterable<Item>,
  options: GuardOptions<Item>,
): AsyncGenerator<Item, void, undefined> {
  const { classify = createClassifier(), signal } = options;
  // A race against one long-lived promise would leak a reaction for every item.
  let interrupt: (reason: unknown) => void = () => {};
  const onAbort = (): void => interrupt(signal?.reason);
  const watch = new StallWatch(options, (error) => interrupt(error));
  const items = open(source);
  let exhausted = false;
  signal?.addEventListener('abort', onAbort);
  try {
    while (true) {
      signal?.throwIfAborted();
      watch.resume();
      const step = await new Promise<IteratorResult<Item>>((resolve, reject) => {
        interrupt = reject;
        items.next().then(resolve, reject);
      });
      watch.pause();
      exhausted = step.done === true;
      if (step.done) return;
      watch.note(classify(step.value));
      yield step.value;
    }
  } finally {
    watch.pause();
    signal?.removeEventListener('abort', onAbort);
    // Not awaited: a source that has stalled may never finish closing.
    if (!exhausted) items.close().catch(() => {});
  }
}
