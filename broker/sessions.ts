import type { Rejection } from '../protocol/state.ts';
import type { Principal } from './access.ts';
import { accountOf, type BrokerLimits, Quota } from './limits.ts';
import { Outbox } from './outbox.ts';
import type { DisconnectCause, Peer, Will } from './peer.ts';
import { type Subscription, Subscriptions } from './subscriptions.ts';

export interface Session {
  who: Principal;
  /** Undefined while the client is away. */
  peer?: Peer;
  readonly isPersistent: boolean;
  readonly subscriptions: Map<string, Subscription>;
  /** The QoS 2 messages that are not yet released, by their ids, each with how it was taken. */
  readonly unreleased: Map<number, Promise<Rejection | undefined>>;
  readonly outbox: Outbox;
  /** While the client is away: its will, if that is delayed, and the timers of both. */
  will?: Will;
  timers: NodeJS.Timeout[];
}

/** Who holds each client id, and how much of the broker they take up. */
export class Sessions {
  readonly subscriptions = new Subscriptions();
  private readonly sessions = new Map<string, Session>();
  private readonly connections: Quota;
  private readonly jobConnections: Quota;
  private readonly persistent: Quota;
  private readonly filters: Quota;
  private readonly queuedBytes: Quota;

  constructor(
    private readonly limits: BrokerLimits,
    private readonly onWill: (who: Principal, will: Will) => void,
  ) {
    this.connections = new Quota(limits.connectionsPerAccount);
    this.jobConnections = new Quota(limits.connectionsPerJobToken);
    this.persistent = new Quota(limits.sessionsPerAccount);
    this.filters = new Quota(limits.subscriptionsPerAccount);
    this.queuedBytes = new Quota(limits.queuedBytesPerAccount);
  }

  get(clientId: string): Session | undefined {
    return this.sessions.get(clientId);
  }

  all(): Session[] {
    return [...this.sessions.values()];
  }

  /** Gives the peer its session, or says why not. */
  open(peer: Peer, who: Principal): DisconnectCause | undefined {
    const account = accountOf(who);
    const old = this.get(who.clientId);
    if (old && old.who.owner !== who.owner) return 'bad_client_id';
    const persistent = !peer.fresh || peer.expirySeconds > 0;
    const crowded = !this.connections.fits(account) || !this.jobConnections.fits(who.owner);
    if (crowded && !old?.peer) return 'over_quota';
    if (persistent && !old?.isPersistent && !this.persistent.fits(account)) return 'over_quota';

    if (old) this.detach(old)?.drop('taken_over');
    const kept = peer.fresh || !old?.isPersistent ? undefined : old;
    if (old && !kept) this.end(old);
    const session = kept ?? this.create(who, persistent);
    this.stopWaiting(session);
    Object.assign(session, { who, peer });
    Object.assign(peer, { session, resumed: kept !== undefined });
    this.countConnection(who, 1);
    peer.connection.once('close', () => session.peer === peer && this.leave(session, peer));
    return undefined;
  }

  /** With a cause, the broker ends it. Its own end, or a revoked token, is no occasion for a will. */
  end(session: Session, cause?: DisconnectCause): void {
    const { who, peer, outbox } = session;
    if (this.get(who.clientId) !== session) return;
    if (cause === 'shutting_down' || cause === 'not_authorized') {
      session.will = undefined;
      if (peer) peer.will = undefined;
    }
    this.detach(session);
    this.publishWill(session);
    this.stopWaiting(session);
    this.sessions.delete(who.clientId);
    for (const filter of [...session.subscriptions.keys()]) this.unsubscribe(session, filter);
    if (session.isPersistent) this.persistent.add(accountOf(who), -1);
    this.queuedBytes.add(accountOf(who), -outbox.keptBytes);
    if (cause) peer?.drop(cause);
  }

  /** False if there is no room for it. */
  subscribe(subscription: Subscription): boolean {
    const { session, filter } = subscription;
    const account = accountOf(session.who);
    this.unsubscribe(session, filter);
    const isFull = session.subscriptions.size >= this.limits.subscriptionsPerClient;
    if (isFull || !this.filters.fits(account)) return false;
    session.subscriptions.set(filter, subscription);
    this.subscriptions.add(subscription);
    this.filters.add(account, 1);
    return true;
  }

  /** False if there was none. */
  unsubscribe(session: Session, filter: string): boolean {
    const subscription = session.subscriptions.get(filter);
    if (!subscription) return false;
    session.subscriptions.delete(filter);
    this.subscriptions.remove(subscription);
    this.filters.add(accountOf(session.who), -1);
    return true;
  }

  /** Whether one more message of this size can be kept for it. */
  hasRoom({ who, outbox }: Session, bytes: number): boolean {
    return (
      outbox.keptCount < this.limits.queuedPerSession &&
      outbox.keptBytes + bytes <= this.limits.queuedBytesPerSession &&
      this.queuedBytes.fits(accountOf(who), bytes)
    );
  }

  private create(who: Principal, isPersistent: boolean): Session {
    const outbox = new Outbox((bytes) => this.queuedBytes.add(accountOf(who), bytes));
    const empty = { subscriptions: new Map(), unreleased: new Map(), timers: [] };
    const session: Session = { who, isPersistent, outbox, ...empty };
    if (isPersistent) this.persistent.add(accountOf(who), 1);
    this.sessions.set(who.clientId, session);
    return session;
  }

  private leave(session: Session, { expirySeconds }: Peer): void {
    const after = (seconds: number, act: () => void): unknown =>
      session.timers.push(setTimeout(act, seconds * 1000).unref());
    this.detach(session);
    const delaySeconds = session.will?.delaySeconds ?? Infinity;
    if (delaySeconds < expirySeconds) after(delaySeconds, () => this.publishWill(session));
    if (expirySeconds > 0) after(expirySeconds, () => this.end(session));
    else this.end(session);
  }

  /** Gives the connection that it had. */
  private detach(session: Session): Peer | undefined {
    const { peer } = session;
    if (!peer) return undefined;
    this.countConnection(session.who, -1);
    session.outbox.detach();
    Object.assign(session, { peer: undefined, will: peer.will });
    peer.session = undefined;
    if (peer.will?.delaySeconds === 0) this.publishWill(session);
    return peer;
  }

  private publishWill(session: Session): void {
    if (session.will) this.onWill(session.who, session.will);
    session.will = undefined;
  }

  private stopWaiting(session: Session): void {
    for (const timer of session.timers.splice(0)) clearTimeout(timer);
    session.will = undefined;
  }

  private countConnection(who: Principal, change: 1 | -1): void {
    this.connections.add(accountOf(who), change);
    if (who.role === 'job') this.jobConnections.add(who.owner, change);
  }
}
