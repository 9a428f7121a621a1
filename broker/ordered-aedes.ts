import { Aedes, type AedesOptions, type Client, type PublishPacket } from 'aedes';

type Done = (error?: Error) => void;

/** The parts of Aedes that its type declarations leave out. */
interface Internals {
  mq: {
    emit(packet: unknown, done: Done): void;
    removeListener(filter: string, listener: unknown, done?: Done): void;
    _matcher: { remove(filter: string, listener: unknown): void };
  };
  publish(packet: PublishPacket, client: unknown, done?: Done): void;
}

/**
 * Aedes numbers a packet when `publish` is called, and takes one that reaches a subscriber after a
 * higher number for a duplicate. Retained and QoS 1 packets take more steps to get there, so they
 * would be overtaken and dropped. Here a packet starts only when the one before has been emitted.
 * `onTurn` sees it then, and may keep it from being published.
 */
export async function createOrderedAedes(
  options: AedesOptions,
  onTurn: (packet: PublishPacket, sender: Client | undefined) => boolean,
): Promise<Aedes> {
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
      typeof client === 'function' ? [undefined, client as Done] : [client as Client, done];
    const start = (resolve: () => void): void => {
      const finish: Done = (error) => {
        resolve();
        callback?.(error);
      };
      markEmitted = resolve;
      if (onTurn(packet, sender)) publish(packet, sender, finish);
      else finish();
    };
    lastEmitted = lastEmitted.then(() => new Promise(start));
  };
  // Left to itself this takes a turn, and so undoes a SUBSCRIBE that came right after.
  internals.mq.removeListener = (filter, listener, done): void => {
    internals.mq._matcher.remove(filter, listener);
    done?.();
  };
  await aedes.listen();
  return aedes;
}
