import { type Connection, LAGGING_BYTES, MAX_BACKLOG_BYTES } from '../connection.ts';

/** Longer than for a socket, since a client may acknowledge only after it has acted on a message. */
const STUCK_MS = 10_000;

interface Unsent {
  readonly bytes: Buffer;
  /** Undefined at QoS 0, which needs no room but keeps its place in the line. */
  readonly messageId: number | undefined;
  next?: Unsent;
}

/** Keeps a client's unacknowledged messages within its Receive Maximum. */
export class SendWindow {
  private readonly inFlight = new Set<number>();
  private first: Unsent | undefined;
  private last: Unsent | undefined;
  private unsentBytes = 0;
  private stuckTimer: NodeJS.Timeout | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly size: number,
  ) {
    connection.once('close', () => clearTimeout(this.stuckTimer));
  }

  send(bytes: Buffer, messageId: number | undefined): void {
    const unsent = { bytes, messageId };
    if (this.first && this.last) this.last.next = unsent;
    else this.first = unsent;
    this.last = unsent;
    this.unsentBytes += bytes.length;
    this.flush();
    if (this.unsentBytes > MAX_BACKLOG_BYTES) this.connection.evict('not_reading');
  }

  acknowledge(messageId: number): void {
    if (!this.inFlight.delete(messageId)) return;
    clearTimeout(this.stuckTimer);
    this.stuckTimer = undefined;
    this.flush();
  }

  private flush(): void {
    for (; this.first; this.first = this.first.next) {
      const { bytes, messageId } = this.first;
      if (messageId !== undefined) {
        if (this.inFlight.size >= this.size || this.inFlight.has(messageId)) break;
        this.inFlight.add(messageId);
      }
      this.unsentBytes -= bytes.length;
      this.connection.send(bytes);
    }
    if (this.unsentBytes <= LAGGING_BYTES || this.connection.destroyed) return;
    this.stuckTimer ??= setTimeout(() => this.connection.evict('not_reading'), STUCK_MS);
  }
}
