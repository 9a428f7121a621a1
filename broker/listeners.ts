import { once } from 'node:events';
import { createServer as createHttpServer, type IncomingMessage } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import type { AddressInfo, Server, Socket } from 'node:net';
import { BlockList, createServer, isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import { createServer as createTlsServer } from 'node:tls';
import { createWebSocketStream, WebSocketServer } from 'ws';
import { badUsage, errnoOf, JobwireError, messageOf } from '../protocol/errors.ts';
import type { BrokerLimits } from './limits.ts';
import { MAX_PACKET_BYTES } from './packet-limiter.ts';

export interface Endpoint {
  readonly host: string;
  /** The system picks one if this is 0. */
  readonly port: number;
  /** The flag that sets the port, for messages. */
  readonly flag: string;
  readonly tls?: { readonly cert: Buffer; readonly key: Buffer };
  /** Speak WebSocket, to clients that are no pages and to pages of these. */
  readonly origins?: readonly string[];
}

export type Accept = (stream: Duplex, loopback: boolean, markLoggedIn: () => void) => void;

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

export function isLoopback(address: string): boolean {
  const family = isIP(address);
  return family !== 0 && LOOPBACK.check(address, family === 6 ? 'ipv6' : 'ipv4');
}

/**
 * Paho and other libraries name the broker itself as their origin. So does a page whose host name
 * has been pointed at the broker, but a page cannot make its browser leave out its User-Agent. No page is served here.
 */
function isNoPage({ headers }: IncomingMessage): boolean {
  const { origin = '', host, 'user-agent': agent } = headers;
  const isOwn = origin.replace(/^https?:\/\//, '') === host;
  return isOwn && agent === undefined;
}

/** The same for a TLS socket and the TCP socket under it. */
function keyOf(socket: Socket): string {
  return `${socket.remoteAddress} ${socket.remotePort} ${socket.localAddress} ${socket.localPort}`;
}

/** The broker's ports. They hand over streams of MQTT, and bound those that have not logged in. */
export class Listeners {
  private readonly servers: Server[] = [];
  private readonly sockets = new Set<Socket>();
  private readonly pending = new Map<string, { socket: Socket; timer: NodeJS.Timeout }>();

  constructor(
    private readonly limits: BrokerLimits,
    private readonly accept: Accept,
  ) {}

  get isListening(): boolean {
    return this.servers.length > 0;
  }

  /** Gives the port. */
  async open(endpoint: Endpoint): Promise<number> {
    const { host, port, flag } = endpoint;
    const server = this.serverFor(endpoint);
    server.prependListener('connection', (socket) => this.track(socket));
    try {
      await once(server.listen({ host, port, backlog: 4096 }), 'listening');
    } catch (cause) {
      if (errnoOf(cause) !== 'EADDRINUSE')
        throw badUsage(
          `Cannot listen on ${host}:${port}: ${messageOf(cause)}. Check --bind and ${flag}.`,
        );
      const message = `Port ${port} on ${host} is in use. Stop what listens there, or choose another with ${flag}.`;
      throw new JobwireError('PORT_BUSY', message);
    }
    // A connection that cannot be accepted, for want of file descriptors, is no reason to stop.
    this.servers.push(server.on('error', () => undefined));
    return (server.address() as AddressInfo).port;
  }

  stopAccepting(): void {
    for (const server of this.servers.splice(0)) server.close();
  }

  destroySockets(): void {
    for (const socket of this.sockets) socket.destroy();
  }

  private serverFor({ tls, origins }: Endpoint): Server {
    if (!origins) {
      const handOver = (socket: Socket): void => this.handOver(socket, socket);
      return tls ? createTlsServer(tls, handOver) : createServer(handOver);
    }
    const upgrades = new WebSocketServer({
      noServer: true,
      clientTracking: false,
      // A frame is buffered whole, and may hold the end of one packet and the whole of the next.
      maxPayload: 2 * MAX_PACKET_BYTES,
      handleProtocols: (offered) => ['mqtt', 'mqttv3.1'].find((name) => offered.has(name)) ?? false,
      // Any page that the user opens can reach loopback, but cannot hide or choose its Origin.
      verifyClient: ({ origin, req }, answer) =>
        answer(
          origin === undefined || origins.includes(origin) || isNoPage(req),
          403,
          'Not listed by --ws-origin',
        ),
    });
    const server = tls ? createHttpsServer(tls) : createHttpServer();
    server.on('request', (_request, response) =>
      response.writeHead(426, { upgrade: 'websocket' }).end('This port is MQTT over WebSocket.\n'),
    );
    server.on('upgrade', (request: IncomingMessage, socket: Duplex, head: Buffer) =>
      upgrades.handleUpgrade(request, socket, head, (webSocket) =>
        this.handOver(createWebSocketStream(webSocket), request.socket),
      ),
    );
    return server;
  }

  private track(socket: Socket): void {
    const key = keyOf(socket);
    const timer = setTimeout(() => socket.destroy(), this.limits.loginMs);
    this.sockets.add(socket.setNoDelay());
    this.pending.set(key, { socket, timer });
    socket.on('close', () => {
      this.sockets.delete(socket);
      clearTimeout(timer);
      if (this.pending.get(key)?.socket === socket) this.pending.delete(key);
    });
    for (const [oldest, waiting] of this.pending) {
      if (this.pending.size <= this.limits.pendingConnections) break;
      this.pending.delete(oldest);
      waiting.socket.destroy();
    }
  }

  private handOver(stream: Duplex, socket: Socket): void {
    const key = keyOf(socket);
    this.accept(stream, isLoopback(socket.remoteAddress ?? ''), () => {
      clearTimeout(this.pending.get(key)?.timer);
      this.pending.delete(key);
    });
  }
}
