import type { QoS } from 'mqtt-packet';
import { LAGGING_BYTES, MAX_BACKLOG_BYTES } from './connection.ts';
import { hasExpired, type Message } from './message.ts';
import type { Peer } from './peer.ts';

const MAX_MESSAGE_ID = 65_535;
/** Longer than for a socket, since a client may acknowledge only after it has acted on a message. */
const STUCK_MS = 10_000;

/** A message on its way to one client. */
export interface Outgoing {
  readonly message: Message;
  readonly bytes: number;
  readonly qos: QoS;
  readonly retain: boolean;
  readonly subscriptionIds: readonly number[];
  /** It outlives the connection, until it is acknowledged. */
  readonly isKept: boolean;
  messageId?: number;
  /** At QoS 2: the client has it, and only the PUBREL is outstanding. */
  isReceived?: boolean;
  next?: Outgoing;
}

/** What a session has yet to be sent, in order, and what it has not acknowledged. */
export class Outbox {
  keptCount = 0;
  keptBytes = 0;
  private peer: Peer | undefined;
  private first: Outgoing | undefined;
  private last: Outgoing | undefined;
  private unsentBytes = 0;
  /** Null for one that is not kept. */
  private readonly inFlight = new Map<number, Outgoing | null>();
  private lastId = 0;
  private stuckTimer: NodeJS.Timeout | undefined;

  /** `onKept` is told of each change of `keptBytes`. */
  constructor(private readonly onKept: (bytes: number) => void) {}

  add(outgoing: Outgoing): void {
    if (!this.peer && !outgoing.isKept) return;
    if (outgoing.isKept) this.count(outgoing, 1);
    this.append(outgoing);
    this.flush();
  }

  /** Once its client has had the CONNACK. */
  attach(peer: Peer): void {
    this.peer = peer;
    this.flush();
  }

  /** What is kept is lined up for the next connection, with the unacknowledged messages first. */
  detach(): void {
    const all = [...this.inFlight.values()];
    for (let next = this.shift(); next; next = this.shift()) all.push(next);
    this.peer = undefined;
    this.inFlight.clear();
    this.unwatch();
    for (const outgoing of all) if (outgoing?.isKept) this.append(outgoing);
  }

  /** Answers a PUBREC. */
  release(messageId: number): void {
    const outgoing = this.inFlight.get(messageId);
    if (outgoing) outgoing.isReceived = true;
    this.peer?.send({ cmd: 'pubrel', messageId, reasonCode: 0 });
  }

  acknowledge(messageId: number): void {
    const outgoing = this.inFlight.get(messageId);
    if (!this.inFlight.delete(messageId)) return;
    if (outgoing) this.count(outgoing, -1);
    this.unwatch();
    this.flush();
  }

  private flush(): void {
    const { peer } = this;
    if (!peer) return;
    // QoS 0 needs no room, but keeps its place in the line.
    while (this.first && (this.first.qos === 0 || this.inFlight.size < peer.window)) {
      const outgoing = this.shift() as Outgoing;
      // What has expired, or is too large for the client, counts as delivered.
      if (!this.send(outgoing, peer) && outgoing.isKept) this.count(outgoing, -1);
    }
    if (this.unsentBytes > MAX_BACKLOG_BYTES) peer.connection.evict('not_reading');
    else if (this.unsentBytes > LAGGING_BYTES)
      this.stuckTimer ??= setTimeout(() => peer.connection.evict('not_reading'), STUCK_MS);
  }

  private send(outgoing: Outgoing, peer: Peer): boolean {
    const isRepeat = outgoing.messageId !== undefined;
    if (!isRepeat && hasExpired(outgoing.message)) return false;
    if (outgoing.qos === 0) return peer.deliver(outgoing, false);
    outgoing.messageId ??= this.nextId();
    if (outgoing.isReceived) this.release(outgoing.messageId);
    else if (!peer.deliver(outgoing, isRepeat)) return false;
    this.inFlight.set(outgoing.messageId, outgoing.isKept ? outgoing : null);
    return true;
  }

  private nextId(): number {
    do this.lastId = (this.lastId % MAX_MESSAGE_ID) + 1;
    while (this.inFlight.has(this.lastId));
    return this.lastId;
  }

  private append(outgoing: Outgoing): void {
    if (this.last) this.last.next = outgoing;
    else this.first = outgoing;
    this.last = outgoing;
    this.unsentBytes += outgoing.bytes;
  }

  private shift(): Outgoing | undefined {
    const { first } = this;
    if (!first) return undefined;
    this.first = first.next;
    if (!this.first) this.last = undefined;
    first.next = undefined;
    this.unsentBytes -= first.bytes;
    return first;
  }

  private count({ bytes }: Outgoing, sign: 1 | -1): void {
    this.keptCount += sign;
    this.keptBytes += sign * bytes;
    this.onKept(sign * bytes);
  }

  private unwatch(): void {
    clearTimeout(this.stuckTimer);
    this.stuckTimer = undefined;
  }
}
