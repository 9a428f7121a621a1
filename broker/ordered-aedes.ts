import { Aedes, type AedesOptions, type PublishPacket } from 'aedes';

type Done = (error?: Error) => void;

/** The parts of Aedes that its type declarations leave out. */
interface Internals {
  mq: { emit(packet: unknown, done: Done): void };
  publish(packet: PublishPacket, client: unknown, done?: Done): void;
}

/**
 * Aedes numbers a packet when `publish` is called, and takes one that reaches a subscriber after a
 * higher number for a duplicate. Retained and QoS 1 packets take more steps to get there, so they
 * would be overtaken and dropped. Here a packet starts only when the one before has been emitted.
 */
export async function createOrderedAedes(options: AedesOptions): Promise<Aedes> {
  const aedes = new Aedes(options);
  const internals = aedes as unknown as Internals;
  const publish = internals.publish.bind(aedes);
  const emit = internals.mq.emit.bind(internals.mq);
  let markEmitted = (): void => undefined;
  let lastEmitted: Promise<void> = Promise.resolve();

  internals.mq.emit = (packet, done): void => {
    emit(packet, done);
    markEmitted();
  };
  internals.publish = (packet, client, done): void => {
    const [sender, callback] =
      typeof client === 'function' ? [null, client as Done] : [client, done];
    const start = (resolve: () => void): void => {
      markEmitted = resolve;
      publish(packet, sender, (error) => {
        resolve();
        callback?.(error);
      });
    };
    lastEmitted = lastEmitted.then(() => new Promise(start));
  };
  await aedes.listen();
  return aedes;
}
