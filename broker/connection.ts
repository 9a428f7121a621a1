import { Duplex } from 'node:stream';
import type { Traffic } from './counters.ts';
import type { Mqtt5Adapter } from './mqtt5/adapter.ts';
import { PacketLimiter } from './packet-limiter.ts';

/** A client that is this far behind and has read nothing for `STUCK_MS` is dropped. */
export const LAGGING_BYTES: number = 256 * 1024;
const STUCK_MS = 2000;
export const MAX_BACKLOG_BYTES: number = 64 * 1024 * 1024;
/** Node reports a write only when all of it is out, so small ones show a slow reader's progress. */
const SLICE_BYTES = 64 * 1024;

export type DropCause = 'oversized' | 'not_reading';

/**
 * Stands between a socket and Aedes. Inward it bounds the size of packets. Outward it never
 * pushes back, so that no publisher waits for a slow subscriber.
 */
export class Connection extends Duplex {
  /** Takes what Aedes writes, and passes its own version of that to `send`. */
  translator: Mqtt5Adapter | undefined;
  private readonly socket: Duplex;
  private readonly limiter = new PacketLimiter();
  private readonly onDrop: (cause: DropCause) => void;
  private backlog: Buffer[] = [];
  private backlogBytes = 0;
  private sending = false;
  private stuckTimer: NodeJS.Timeout | undefined;

  constructor(
    socket: Duplex,
    readonly traffic: Traffic,
    onDrop: (cause: DropCause) => void,
  ) {
    super();
    this.socket = socket;
    this.onDrop = onDrop;
    socket.on('data', (chunk: Buffer) => this.receive(chunk));
    // What a client sent before it hung up is still read, so only the read side ends here.
    socket.on('error', () => undefined);
    socket.on('end', () => this.push(null));
    socket.on('close', () => this.push(null));
  }

  override _read(): void {
    this.socket.resume();
  }

  /** Aedes writes a packet in several pieces, and a stream's own buffering would cost more than all else. */
  override write(piece: Buffer | string): boolean {
    if (this.destroyed) return true;
    const chunk = typeof piece === 'string' ? Buffer.from(piece) : piece;
    if (this.translator) this.translator.translate(chunk);
    else this.queue(chunk);
    return true;
  }

  /** The writer of packets calls this before the pieces of each. */
  override cork(): void {
    if (!this.translator) this.traffic.packetsSent++;
  }

  send(packet: Buffer): void {
    this.traffic.packetsSent++;
    this.queue(packet);
  }

  private queue(chunk: Buffer): void {
    this.traffic.bytesSent += chunk.length;
    this.backlog.push(chunk);
    this.backlogBytes += chunk.length;
    if (this.backlogBytes > MAX_BACKLOG_BYTES) this.evict('not_reading');
    else if (this.backlogBytes > LAGGING_BYTES) this.watchProgress();
    // Aedes gives each packet a callback of its own, and this joins them in one system call.
    if (!this.sending) setImmediate(() => this.flush());
    this.sending = true;
  }

  override _destroy(error: Error | null, done: () => void): void {
    this.translator?.beforeClose(error);
    clearTimeout(this.stuckTimer);
    // A refusal may still be on its way out. Closing with input unread would reset the
    // connection, and the client would then never read it.
    if (this.backlogBytes <= SLICE_BYTES && this.socket.writable) {
      this.socket.end(Buffer.concat(this.backlog)).resume();
      setTimeout(() => this.socket.destroy(), STUCK_MS).unref();
    } else {
      this.socket.destroy();
    }
    this.backlog = [];
    done();
  }

  private receive(chunk: Buffer): void {
    if (this.destroyed) return;
    this.traffic.bytesReceived += chunk.length;
    const passed = this.limiter.filter(chunk);
    if (!passed) this.evict('oversized');
    else if (passed.length > 0 && !this.push(passed)) this.socket.pause();
  }

  private flush(): void {
    this.sending = this.backlog.length > 0 && !this.destroyed;
    if (!this.sending) return;
    let count = 0;
    for (let bytes = 0; bytes < SLICE_BYTES && count < this.backlog.length; count++) {
      bytes += this.backlog[count]?.length ?? 0;
    }
    const taken = Buffer.concat(this.backlog.splice(0, count));
    const slice = taken.subarray(0, SLICE_BYTES);
    if (taken.length > slice.length) this.backlog.unshift(taken.subarray(slice.length));
    this.backlogBytes -= slice.length;
    this.socket.write(slice, () => {
      clearTimeout(this.stuckTimer);
      this.stuckTimer = undefined;
      if (this.backlogBytes > LAGGING_BYTES) this.watchProgress();
      this.flush();
    });
  }

  private watchProgress(): void {
    if (this.destroyed) return;
    this.stuckTimer ??= setTimeout(() => this.evict('not_reading'), STUCK_MS);
  }

  evict(cause: DropCause): void {
    if (this.destroyed) return;
    this.onDrop(cause);
    this.destroy();
  }
}
