import type { IPublishPacket } from 'mqtt-packet';
import type { Principal } from './access.ts';
import { accountOf, type BrokerLimits, Quota } from './limits.ts';
import { Outbox, sizeOf } from './outbox.ts';
import type { DisconnectCause, Peer, SessionOptions } from './peer.ts';

export interface Session {
  who: Principal;
  /** Undefined while the client is away. */
  peer?: Peer;
  readonly filters: Set<string>;
  /** The ids of QoS 2 messages that are taken and not yet released. */
  readonly unreleased: Set<number>;
  /** Only a persistent session has one. */
  readonly outbox: Outbox | undefined;
  expiry?: NodeJS.Timeout;
}

/** Who holds each client id, and how much of the broker they take up. */
export class Sessions {
  private readonly sessions = new Map<string, Session>();
  private readonly connections: Quota;
  private readonly jobConnections: Quota;
  private readonly persistent: Quota;
  private readonly subscriptions: Quota;
  private readonly queuedBytes: Quota;

  constructor(
    private readonly limits: BrokerLimits,
    private readonly onEnd: (clientId: string) => void,
  ) {
    this.connections = new Quota(limits.connectionsPerAccount);
    this.jobConnections = new Quota(limits.connectionsPerJobToken);
    this.persistent = new Quota(limits.sessionsPerAccount);
    this.subscriptions = new Quota(limits.subscriptionsPerAccount);
    this.queuedBytes = new Quota(limits.queuedBytesPerAccount);
  }

  get(clientId: string): Session | undefined {
    return this.sessions.get(clientId);
  }

  get anyPersistent(): boolean {
    return this.persistent.isInUse;
  }

  all(): Session[] {
    return [...this.sessions.values()];
  }

  /** Gives the peer its session, or says why not. */
  open(peer: Peer, who: Principal, options: SessionOptions): DisconnectCause | undefined {
    const account = accountOf(who);
    const old = this.get(who.clientId);
    if (old && old.who.owner !== who.owner) return 'bad_client_id';
    const persistent = !options.fresh || options.expirySeconds > 0;
    const crowded = !this.connections.fits(account) || !this.jobConnections.fits(who.owner);
    if (crowded && !old?.peer) return 'over_quota';
    if (persistent && !old?.outbox && !this.persistent.fits(account)) return 'over_quota';

    const replaced = old?.peer;
    if (old) this.detach(old);
    replaced?.drop('taken_over');
    const kept = options.fresh || !old?.outbox ? undefined : old;
    if (old && !kept) this.end(old, 'taken_over');
    const session = kept ?? this.create(who, persistent);
    clearTimeout(session.expiry);
    Object.assign(session, { who, peer });
    Object.assign(peer, { session, resumed: kept !== undefined });
    this.countConnection(who, 1);
    peer.connection.once('close', () => {
      if (session.peer === peer) this.leave(session, options.expirySeconds);
    });
    return undefined;
  }

  end(session: Session, cause: DisconnectCause): void {
    if (!this.isCurrent(session)) return;
    const { who, peer, outbox } = session;
    this.detach(session);
    this.sessions.delete(who.clientId);
    this.subscriptions.add(accountOf(who), -session.filters.size);
    if (outbox) {
      clearTimeout(session.expiry);
      this.persistent.add(accountOf(who), -1);
      this.queuedBytes.add(accountOf(who), -outbox.bytes);
      this.onEnd(who.clientId);
    }
    peer?.drop(cause);
  }

  /** False if there is no room for it. */
  subscribe(session: Session, filter: string): boolean {
    const { filters, who } = session;
    if (filters.has(filter)) return true;
    const full = filters.size >= this.limits.subscriptionsPerClient;
    if (full || !this.subscriptions.fits(accountOf(who)) || !this.isCurrent(session)) return false;
    filters.add(filter);
    this.subscriptions.add(accountOf(who), 1);
    return true;
  }

  unsubscribe(session: Session | undefined, filters: readonly string[]): void {
    if (!session || !this.isCurrent(session)) return;
    for (const filter of filters) {
      if (session.filters.delete(filter)) this.subscriptions.add(accountOf(session.who), -1);
    }
  }

  /** False if there is no room for it. */
  enqueue({ who, outbox }: Session, serial: number, packet: IPublishPacket): boolean {
    const bytes = sizeOf(packet);
    if (!outbox || outbox.count >= this.limits.queuedPerSession) return false;
    if (outbox.bytes + bytes > this.limits.queuedBytesPerSession) return false;
    if (!this.queuedBytes.fits(accountOf(who), bytes)) return false;
    this.queuedBytes.add(accountOf(who), bytes);
    outbox.add(serial, packet);
    return true;
  }

  acknowledge(session: Session | undefined, messageId: number): void {
    if (!session?.outbox || !this.isCurrent(session)) return;
    this.queuedBytes.add(accountOf(session.who), -session.outbox.remove(messageId));
  }

  private create(who: Principal, persistent: boolean): Session {
    const outbox = persistent ? new Outbox() : undefined;
    const session: Session = { who, filters: new Set(), unreleased: new Set(), outbox };
    if (persistent) this.persistent.add(accountOf(who), 1);
    this.sessions.set(who.clientId, session);
    return session;
  }

  private leave(session: Session, expirySeconds: number): void {
    this.detach(session);
    const end = (): void => this.end(session, 'shutting_down');
    if (expirySeconds === 0) end();
    else session.expiry = setTimeout(end, expirySeconds * 1000).unref();
  }

  private detach(session: Session): void {
    if (session.peer) this.countConnection(session.who, -1);
    session.peer = undefined;
  }

  private countConnection(who: Principal, change: 1 | -1): void {
    this.connections.add(accountOf(who), change);
    if (who.role === 'job') this.jobConnections.add(who.owner, change);
  }

  private isCurrent(session: Session): boolean {
    return this.get(session.who.clientId) === session;
  }
}
