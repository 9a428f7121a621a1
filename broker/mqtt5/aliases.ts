import type { IPublishPacket } from 'mqtt-packet';

/** The topic aliases of one connection. Each direction has its own. */
export class Aliases {
  private readonly inward = new Map<number, string>();
  private readonly outward = new Map<string, number>();

  constructor(
    private readonly maxInward: number,
    private readonly maxOutward: number,
  ) {}

  /** Gives a packet its topic, before anything is judged by that. False if the alias is no valid one. */
  resolve(packet: IPublishPacket): boolean {
    const alias = packet.properties?.topicAlias;
    if (alias === undefined) return true;
    if (!(alias >= 1 && alias <= this.maxInward)) return false;
    packet.topic ||= this.inward.get(alias) ?? '';
    this.inward.set(alias, packet.topic);
    return packet.topic !== '';
  }

  /** How to name a topic to the client. The first topics get the aliases, and keep them. */
  nameFor(topic: string): { topic: string; topicAlias?: number } {
    const known = this.outward.get(topic);
    if (known) return { topic: '', topicAlias: known };
    const { size } = this.outward;
    return size < this.maxOutward ? { topic, topicAlias: size + 1 } : { topic };
  }

  /** The client has been sent this topic with its alias. */
  told(topic: string, alias: number): void {
    this.outward.set(topic, alias);
  }
}
