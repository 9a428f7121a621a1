import { setImmediate as yieldToOthers } from 'node:timers/promises';
import type { ISubscription, QoS } from 'mqtt-packet';
import { may, type Principal, readableFilters } from './access.ts';
import type { Context } from './context.ts';
import { isShared, isValidFilter, overlaps, patternOf } from './filters.ts';
import { type Message, sizeOf, withOwnBytes } from './message.ts';
import { REASON } from './mqtt5/codes.ts';
import type { Peer } from './peer.ts';
import type { Place } from './places.ts';
import type { Session } from './sessions.ts';
import type { Subscription } from './subscriptions.ts';

const SCANNED_AT_ONCE = 256;

/** The code for the SUBACK, and the subscription if retained messages are to follow that. */
type Answer = { readonly code: number; readonly retainedFor?: Subscription };

/** A client gets one copy, however many of its subscriptions match. */
function termsOf(
  { qos }: Message,
  matches: readonly Subscription[],
): { qos: QoS; subscriptionIds: number[] } {
  const wanted = Math.max(...matches.map((one) => one.qos));
  const subscriptionIds = matches.flatMap(({ id }) => id ?? []);
  return { qos: Math.min(qos, wanted) as QoS, subscriptionIds };
}

/** Decides who may subscribe to what, and which messages they then get. */
export class Delivery {
  private readonly readable = new WeakMap<Principal, string[]>();
  private readonly listeners: { filter: string; start: string; hear(message: Message): void }[] =
    [];

  constructor(private readonly context: Context) {}

  /** For a reader in this process, which may read everything. */
  listen(filter: string, hear: (message: Message) => void): void {
    this.listeners.push({ filter, start: filter.replace(/\/?[+#].*/, ''), hear });
  }

  subscribe({ session }: Peer, wanted: ISubscription, id: number | undefined): Answer {
    const { topic: filter, qos, nl: noLocal = false, rap = false, rh = 0 } = wanted;
    if (!isValidFilter(filter)) return { code: REASON.badFilter };
    if (!session || !this.canDeliver(session.who, patternOf(filter)))
      return { code: REASON.notAuthorized };
    const isNew = !session.subscriptions.has(filter);
    const subscription = { session, filter, qos, noLocal, retainAsPublished: rap, id };
    if (!this.context.sessions.subscribe(subscription)) {
      const about = { client: session.who.clientId, cause: 'over_quota' };
      this.context.log.warn(about, 'refused a subscription');
      return { code: REASON.quotaExceeded };
    }
    const wantsRetained = !isShared(filter) && (rh === 0 || (rh === 1 && isNew));
    return { code: qos, retainedFor: wantsRetained ? subscription : undefined };
  }

  /** Gives the code for the UNSUBACK. */
  unsubscribe({ session }: Peer, filter: string): number {
    if (!isValidFilter(filter)) return REASON.badFilter;
    const had = session && this.context.sessions.unsubscribe(session, filter);
    return had ? REASON.success : REASON.noSubscriptionExisted;
  }

  /** They are not kept for a persistent session, which one wildcard could otherwise fill. */
  async sendRetained(subscription: Subscription): Promise<void> {
    const { retained, places } = this.context;
    const { session, filter } = subscription;
    const { peer } = session;
    let scanned = 0;
    for (const message of retained.candidatesFor(filter)) {
      if (overlaps(filter, message.topic) && this.mayRead(session.who, places.of(message.topic))) {
        const terms = termsOf(message, [subscription]);
        const bytes = sizeOf(message);
        session.outbox.add({ message, bytes, ...terms, retain: true, isKept: false });
      }
      if (++scanned % SCANNED_AT_ONCE === 0) await yieldToOthers();
      if (session.peer !== peer) return;
    }
  }

  /** Each message is judged, so that a wildcard delivers what its subscriber may see and no more. */
  route(message: Message): void {
    const { sessions, places } = this.context;
    let place: Place | undefined;
    const takes = ({ session: { who }, noLocal }: Subscription): boolean => {
      place ??= places.of(message.topic);
      return !(noLocal && message.from === who.clientId) && this.mayRead(who, place);
    };
    const bySession = new Map<Session, Subscription[]>();
    for (const one of sessions.subscriptions.choose(message.topic, takes)) {
      // Each shared subscription gets its own copy, as its group counts on that.
      if (isShared(one.filter)) this.send(one.session, message, [one]);
      else bySession.set(one.session, [...(bySession.get(one.session) ?? []), one]);
    }
    for (const [session, matches] of bySession) this.send(session, message, matches);
    for (const { filter, start, hear } of this.listeners)
      if (message.topic.startsWith(start) && overlaps(filter, message.topic)) hear(message);
  }

  private send(session: Session, given: Message, matches: readonly Subscription[]): void {
    const { sessions, log } = this.context;
    const { qos, subscriptionIds } = termsOf(given, matches);
    const retain = given.retain && matches.some((one) => one.retainAsPublished);
    const isKept = session.isPersistent && qos > 0;
    const bytes = sizeOf(given);
    if (!isKept || sessions.hasRoom(session, bytes)) {
      const message = isKept ? withOwnBytes(given) : given;
      session.outbox.add({ message, bytes, qos, retain, subscriptionIds, isKept });
      return;
    }
    // A session with a hole in it would pass for complete. A new one tells the client the truth.
    sessions.end(session, 'over_quota');
    log.warn({ client: session.who.clientId }, 'ended a persistent session whose queue was full');
    const detail =
      'A persistent session was ended, as its queue was full. Its client must subscribe again, and gets the retained state then.';
    // Later, or the notice would overtake this message on its way to others.
    queueMicrotask(() => this.context.announce({ code: 'QUOTA_EXCEEDED', topic: '', detail }));
  }

  private mayRead(who: Principal, place: Place | undefined): boolean {
    if (!place || !may(who, 'read', place)) return false;
    return place.kind !== 'reply' || this.context.replies.isOpenTo(who, place.names[0] ?? '');
  }

  private canDeliver(who: Principal, pattern: string): boolean {
    const { topics, places } = this.context;
    const ours = this.readable.get(who) ?? readableFilters(who, topics);
    this.readable.set(who, ours);
    const readsOpen = !places.isOurs(pattern) && may(who, 'read', { kind: 'open', names: [] });
    return [...ours, ...(readsOpen ? places.openFilters : [])].some((one) =>
      overlaps(pattern, one),
    );
  }
}
