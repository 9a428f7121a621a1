import type { ISubscribePacket, IUnsubscribePacket, Packet } from 'mqtt-packet';
import { isValidFilter } from '../filters.ts';
import { REASON } from './codes.ts';

function faultOf(filter: string): number | undefined {
  if (filter.startsWith('$share/')) return REASON.noSharedSubscriptions;
  return isValidFilter(filter) ? undefined : REASON.badFilter;
}

/**
 * A reason code for each filter of a SUBSCRIBE or UNSUBSCRIBE. Aedes hangs up on a bad filter and
 * merges repeated ones, so it is shown only the good ones and its answer is filled in.
 */
export class FilterAcks {
  private readonly pending = new Map<number | undefined, () => number[]>();
  /** By the subscription as it was parsed, which is the object that Aedes asks us to authorize. */
  private readonly refused = new WeakMap<object, number>();

  subscribe(packet: ISubscribePacket): void {
    const { subscriptions } = packet;
    const last = new Map(subscriptions.map((one) => [one.topic, one]));
    this.pending.set(packet.messageId, () =>
      subscriptions.map((one) => {
        const taken = last.get(one.topic) ?? one;
        return faultOf(one.topic) ?? this.refused.get(taken) ?? taken.qos;
      }),
    );
    packet.subscriptions = subscriptions.filter(({ topic }) => !faultOf(topic));
  }

  refuse(subscription: object, code: number): void {
    this.refused.set(subscription, code);
  }

  unsubscribe(packet: IUnsubscribePacket, subscribed: object): void {
    const filters = packet.unsubscriptions;
    const codes = filters.map((filter) => {
      if (!isValidFilter(filter)) return REASON.badFilter;
      return filter in subscribed ? REASON.success : REASON.noSubscriptionExisted;
    });
    this.pending.set(packet.messageId, () => codes);
    packet.unsubscriptions = filters.filter(isValidFilter);
  }

  /** Gives the packet to send in place of the one that Aedes wrote. */
  answer(cmd: 'suback' | 'unsuback', messageId: number | undefined): Packet {
    const granted = this.pending.get(messageId)?.() ?? [REASON.unspecified];
    this.pending.delete(messageId);
    return { cmd, messageId, granted };
  }
}
