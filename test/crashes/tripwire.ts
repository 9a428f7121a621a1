import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { freePort } from '../support/processes.ts';
import type { World } from '../support/world.ts';

/**
 * A way to `port` that breaks at the first request that matches. The request is held back, no
 * reply gets through, and no new connection is taken until `mend`.
 */
export async function tripwire(world: World, port: number, request: RegExp) {
  let state: 'armed' | 'broken' | 'mended' = 'armed';
  let trip: (deliver: () => Promise<unknown>) => void;
  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (near) => {
    if (state === 'broken') return near.destroy();
    const far = connect({ port, host: '127.0.0.1', noDelay: true });
    const hangUp = () => far.destroy();
    for (const socket of [near, far]) sockets.add(socket.on('error', () => {}));
    far.on('data', (chunk) => near.write(chunk)).on('close', () => near.destroy());
    near.on('close', hangUp).on('data', (chunk) => {
      if (state !== 'armed' || !request.test(`${chunk}`)) return far.write(chunk);
      state = 'broken';
      near.off('close', hangUp).destroy();
      trip(() => once(far.end(chunk), 'close'));
    });
  });
  const own = await freePort();
  await once(server.listen(own, '127.0.0.1'), 'listening');
  world.defer(() => [server.close(), ...[...sockets].map((socket) => socket.destroy())]);
  return {
    port: own,
    /** Gives the function that lets the request arrive after all. */
    tripped: new Promise<() => Promise<unknown>>((resolve) => (trip = resolve)),
    mend: () => (state = 'mended'),
  };
}
