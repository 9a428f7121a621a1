import {
  Aedes,
  type AedesOptions,
  type AedesPublishPacket,
  type Client,
  type PublishPacket,
} from 'aedes';
import { brokerInternalsOf, type Done } from './internals.ts';

/** Called for each packet in order, before any subscriber gets it. */
export interface PublishHooks {
  /** False keeps it from being published. */
  take(packet: PublishPacket, sender: Client | undefined): boolean;
  /** For persistent sessions. Gives nothing to wait for if there are none. */
  enqueue(packet: AedesPublishPacket): Promise<void> | undefined;
}

interface Waiting {
  readonly packet: PublishPacket;
  readonly sender: Client | undefined;
  readonly done: Done | undefined;
}

/**
 * Aedes numbers a packet when `publish` is called, and takes one that reaches a subscriber after a
 * higher number for a duplicate. Retained and QoS 1 packets take more steps to get there, so they
 * would be overtaken and dropped. Here a packet starts only when the one before has been emitted.
 */
export async function createOrderedAedes(
  options: AedesOptions,
  hooks: PublishHooks,
): Promise<Aedes> {
  const aedes = new Aedes({ ...options, concurrency: 0 });
  const internals = brokerInternalsOf(aedes);
  const queue: Waiting[] = [];

  const drain = async (): Promise<void> => {
    for (const { packet, sender, done } of queue) {
      // Aedes tells other brokers of every client and subscription, and nobody here may read that.
      if (packet.topic.startsWith('$SYS/') || !hooks.take(packet, sender)) {
        done?.();
        continue;
      }
      const { topic, payload, qos, retain } = packet;
      const origin = {
        clientId: sender?.id,
        brokerId: aedes.id,
        brokerCounter: ++internals.counter,
      };
      const numbered = {
        cmd: 'publish' as const,
        dup: false,
        topic,
        payload,
        qos,
        retain,
        ...origin,
      };
      const enqueuing = qos > 0 && hooks.enqueue(numbered);
      if (enqueuing) await enqueuing;
      internals.mq.emit(numbered, done);
    }
    queue.length = 0;
  };
  internals.publish = (packet, client, done): void => {
    const waiting: Waiting =
      typeof client === 'function'
        ? { packet, sender: undefined, done: client }
        : { packet, sender: client, done };
    if (queue.push(waiting) === 1) void drain();
  };
  // Left to itself this takes a tick, and so undoes a SUBSCRIBE that came right after.
  internals.mq.removeListener = (filter, listener, done): void => {
    internals.mq._matcher.remove(filter, listener);
    done?.();
  };
  await aedes.listen();
  return aedes;
}
