import type { IPublishPacket, Packet } from 'mqtt-packet';

const MAX_MESSAGE_ID = 65_535;

export interface Queued {
  /** The number that Aedes gave the message. */
  readonly serial: number;
  readonly packet: IPublishPacket & { messageId: number };
  /** The connection that it was last sent on. */
  sentOn?: object;
  /** At QoS 2: the client has it, and only the PUBREL is outstanding. */
  received?: boolean;
}

export function sizeOf({ topic, payload }: IPublishPacket): number {
  return topic.length + payload.length;
}

/** What a persistent session has not acknowledged, in order. */
export class Outbox {
  private readonly byId = new Map<number, Queued>();
  private readonly bySerial = new Map<number, Queued>();
  private lastId = 0;
  bytes = 0;

  get count(): number {
    return this.byId.size;
  }

  nextId(): number {
    do this.lastId = (this.lastId % MAX_MESSAGE_ID) + 1;
    while (this.byId.has(this.lastId));
    return this.lastId;
  }

  add(serial: number, packet: IPublishPacket): void {
    const queued = { serial, packet: { ...packet, messageId: this.nextId() } };
    this.byId.set(queued.packet.messageId, queued);
    this.bySerial.set(serial, queued);
    this.bytes += sizeOf(packet);
  }

  find(serial: number): Queued | undefined {
    return this.bySerial.get(serial);
  }

  markReceived(messageId: number): void {
    const queued = this.byId.get(messageId);
    if (queued) queued.received = true;
  }

  /** Gives the bytes that it freed. */
  remove(messageId: number): number {
    const queued = this.byId.get(messageId);
    if (!queued) return 0;
    this.byId.delete(messageId);
    this.bySerial.delete(queued.serial);
    this.bytes -= sizeOf(queued.packet);
    return sizeOf(queued.packet);
  }

  /** All that a new connection must be sent. */
  *replay(connection: object): Iterable<Packet> {
    for (const queued of this.byId.values()) {
      const { packet, received, sentOn } = queued;
      queued.sentOn = connection;
      yield received
        ? { cmd: 'pubrel', messageId: packet.messageId }
        : { ...packet, dup: sentOn !== undefined };
    }
  }
}
