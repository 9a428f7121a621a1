import { setTimeout as sleep } from 'node:timers/promises';
import type { HttpBindings } from '@hono/node-server';
import type { Context } from 'hono';
import { HTTPException } from 'hono/http-exception';
import { type SSEMessage, streamSSE } from 'hono/streaming';
import { badUsage, JobwireError } from '../protocol/errors.ts';
import type { Source } from './source.ts';

const MAX_STREAMS = 64;
const SLOW_READER_MS = 30_000;
const KEEP_ALIVE_MS = 15_000;
const TICK_GAP_MS = 300;

/** Null says that there is nothing to send just now. */
type Feed = AsyncGenerator<SSEMessage | null>;

async function* entriesAfter(source: Source, start: number, announce: boolean): Feed {
  // Gives a reader its place before the first entry, so that it can resume from the start.
  if (announce) yield { event: 'start', id: String(start), data: JSON.stringify({ seq: start }) };
  for (let after = start; ; ) {
    const changed = source.change();
    const { items, next } = await source.mesh.history(after);
    for (const entry of items) yield { id: String(entry.seq), data: JSON.stringify(entry) };
    after = items.at(-1)?.seq ?? after;
    if (next !== null) continue;
    yield null;
    await changed;
  }
}

/** Each reader is a cursor in the stored history, so nothing is queued for it and none can be lost. */
export async function historyFeed(source: Source, lastEventId: string | undefined): Promise<Feed> {
  if (lastEventId && !/^\d{1,15}$/.test(lastEventId)) {
    throw badUsage("Last-Event-ID is an event's id, or 0 for all history.");
  }
  await source.listen();
  const { last } = await source.mesh.history(null);
  const start = lastEventId ? Number(lastEventId) : last;
  if (start <= last) return entriesAfter(source, start, !lastEventId);
  const message = `This mesh's history ends at ${last}, so event ${start} is from another store. Start again from 0.`;
  throw new JobwireError('CONFLICT', message);
}

/** Tells the page to ask again: when a job has changed, and else each second, for all that changes no job. */
export async function* tickFeed(source: Source): Feed {
  await source.listen();
  for (;;) {
    const changed = source.change();
    // Ends the feed if the registry is away, which the page then shows.
    await source.mesh.bridges();
    yield { data: '' };
    await Promise.all([changed, sleep(TICK_GAP_MS)]);
  }
}

/** Sends feeds no faster than their readers read. */
export class Streams {
  open: number = 0;

  serve(context: Context<{ Bindings: HttpBindings }>, feed: Feed): Response {
    const { outgoing } = context.env;
    if (this.open >= MAX_STREAMS) {
      const message = `${MAX_STREAMS} streams are open already. Close one.`;
      throw new HTTPException(503, { message });
    }
    return streamSSE(context, async (stream) => {
      this.open++;
      outgoing.once('close', () => stream.abort());
      let sentAtMs = -Infinity;
      try {
        for await (const message of feed) {
          if (stream.aborted || outgoing.destroyed || outgoing.writableEnded) break;
          if (!message && performance.now() - sentAtMs < KEEP_ALIVE_MS) continue;
          const timer = setTimeout(() => outgoing.destroy(), SLOW_READER_MS).unref();
          await (message ? stream.writeSSE(message) : stream.write(':\n\n'));
          clearTimeout(timer);
          sentAtMs = performance.now();
        }
      } catch {
        // The registry is away. The end of the stream tells the reader to come back.
      } finally {
        this.open--;
      }
    });
  }
}
