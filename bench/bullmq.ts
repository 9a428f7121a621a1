import { type Processor, Queue, QueueEvents, Worker } from 'bullmq';
import type { RedisServer, Rig } from './rig.ts';

let queues = 0;

/** A producer, a worker and a listener, in this process and straight on Redis. */
export async function openBull(
  rig: Rig,
  { port }: RedisServer,
  concurrency: number,
  work: Processor,
): Promise<{ queue: Queue; events: QueueEvents }> {
  const name = `bench-${queues++}`;
  const connection = { host: '127.0.0.1', port };
  const queue = new Queue(name, { connection });
  const events = new QueueEvents(name, { connection });
  const worker = new Worker(name, work, { connection, concurrency });
  for (const part of [queue, events, worker]) {
    rig.defer(() => part.close());
    await part.waitUntilReady();
  }
  queue.setMaxListeners(0);
  return { queue, events };
}
