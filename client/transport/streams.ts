import { connect, isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import type { SecureContextOptions } from 'node:tls';
import { badUsage } from '../../protocol/errors.ts';
import { type Address, muxVariable, readNamedFile } from '../settings.ts';

/** Not a literal in the import, which keeps the package out of `emit`'s bundle. */
const WEB_SOCKETS: string = 'ws';

function tlsFilesOf(address: Address, anonymous: boolean): SecureContextOptions {
  const read = (ours: string, theirs: `MQTT_${string}`): string | undefined => {
    const path = process.env[ours] || muxVariable(theirs, address);
    return path && readNamedFile(process.env[ours] ? ours : theirs, path);
  };
  const ca = read('JOBWIRE_CA_FILE', 'MQTT_CA_CERTS');
  if (anonymous) return { ca };
  const cert = read('JOBWIRE_CERT_FILE', 'MQTT_CERTFILE');
  return { ca, cert, key: read('JOBWIRE_KEY_FILE', 'MQTT_KEYFILE') ?? cert };
}

async function openSocket(address: Address, anonymous: boolean): Promise<Duplex> {
  const { host, port } = address;
  if (!address.secure) return connect({ host, port, noDelay: true });
  const tls = await import('node:tls');
  const files = tlsFilesOf(address, anonymous);
  try {
    const servername = isIP(host) ? undefined : host;
    return tls.connect({ host, port, servername, ...files }).setNoDelay(true);
  } catch (cause) {
    throw badUsage(
      'The client certificate or its key cannot be used. Give a matching pair in PEM as JOBWIRE_CERT_FILE and JOBWIRE_KEY_FILE.',
      { cause },
    );
  }
}

/**
 * A stream to a broker, which may still be connecting. Listen for its errors before anything
 * else is awaited. An anonymous one shows no client certificate.
 */
export async function openStream(address: Address, anonymous: boolean = false): Promise<Duplex> {
  // Without a route a socket fails on the next tick. From a promise job, our caller resumes first.
  await Promise.resolve();
  if (!address.webSocket) return openSocket(address, anonymous);
  const { WebSocket, createWebSocketStream }: typeof import('ws') = await import(WEB_SOCKETS);
  const socket = await openSocket(address, anonymous);
  const options = { createConnection: () => socket, perMessageDeflate: false };
  const webSocket = new WebSocket(address.url, 'mqtt', options);
  const stream = createWebSocketStream(webSocket);
  // Left alone, the stream would only end its reading side.
  webSocket.once('close', () => setImmediate(() => stream.destroy()));
  return stream;
}
