import type { QoS } from 'mqtt-packet';
import { QlobberDedup } from 'qlobber';
import { isHiddenFrom, isShared, patternOf } from './filters.ts';
import { accountOf } from './limits.ts';
import type { Session } from './sessions.ts';

export interface Subscription {
  readonly session: Session;
  readonly filter: string;
  readonly qos: QoS;
  readonly noLocal: boolean;
  readonly retainAsPublished: boolean;
  readonly id: number | undefined;
}

/** The subscriptions of which one gets each message. One that is not shared is alone in its group. */
interface Group {
  readonly pattern: string;
  /** The one that has gone longest without a message is the first. */
  readonly members: Set<Subscription>;
}

/** A group is of one role, or a stranger could join it and take its messages. */
function keyOf({ session: { who }, filter }: Subscription): string {
  return `${isShared(filter) ? `${accountOf(who)}\0shared` : who.clientId}\0${filter}`;
}

/** Finds the subscriptions that a message goes to. */
export class Subscriptions {
  private readonly groups = new Map<string, Group>();
  private readonly index = new QlobberDedup<Group>({
    separator: '/',
    wildcard_one: '+',
    wildcard_some: '#',
    match_empty_levels: true,
  });
  count = 0;

  add(subscription: Subscription): void {
    const key = keyOf(subscription);
    const pattern = patternOf(subscription.filter);
    const group = this.groups.get(key) ?? { pattern, members: new Set() };
    group.members.add(subscription);
    this.groups.set(key, group);
    this.index.add(pattern, group);
    this.count++;
  }

  remove(subscription: Subscription): void {
    const key = keyOf(subscription);
    const group = this.groups.get(key);
    if (!group?.members.delete(subscription)) return;
    this.count--;
    if (group.members.size > 0) return;
    this.groups.delete(key);
    this.index.remove(group.pattern, group);
  }

  /** One of each group that `takes` it: a member that is connected, if there is one, and each in turn. */
  choose(topic: string, takes: (subscription: Subscription) => boolean): Subscription[] {
    const chosen: Subscription[] = [];
    for (const { pattern, members } of this.index.match(topic)) {
      if (isHiddenFrom(pattern, topic)) continue;
      const able = [...members].filter(takes);
      const next = able.find(({ session }) => session.peer) ?? able[0];
      if (!next) continue;
      if (members.size > 1 && members.delete(next)) members.add(next);
      chosen.push(next);
    }
    return chosen;
  }
}
