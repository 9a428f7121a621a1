import type { IPublishPacket } from 'mqtt-packet';
import { checkMessage } from '../protocol/journal.ts';
import { TOO_LONG } from '../protocol/messages.ts';
import type { Rejection } from '../protocol/state.ts';
import type { Intake } from '../store/intake.ts';
import type { Store } from '../store/store.ts';
import { isSendersOwn, may, mayRetain, type Principal } from './access.ts';
import type { Context } from './context.ts';
import type { Delivery } from './delivery.ts';
import { accountOf } from './limits.ts';
import { type Message, messageOf, type Sent } from './message.ts';
import { judgeOrchestrator } from './orchestrator.ts';
import { MAX_PACKET_BYTES } from './packet-limiter.ts';
import type { Peer } from './peer.ts';
import { isJobwires, isStored, type Place } from './places.ts';
import { entryOf } from './stored-messages.ts';

/** multi-agent-mux never clears a retained report, so they would fill its quota for good. */
const FOREIGN_RETENTION_MS = 30 * 24 * 3_600_000;

/** Judges what clients publish, journals it, and hands it on. */
export class Publishing {
  /** Each orchestrator's latest message that is being judged. */
  private readonly judging = new WeakMap<Principal, Promise<unknown>>();

  constructor(
    private readonly context: Context,
    private readonly delivery: Delivery,
    private readonly intake: Intake,
    private readonly store: Pick<Store, 'get'>,
  ) {}

  /** Aedes acknowledges as soon as this resolves, so the journal is written here (P1). */
  async admit(peer: Peer, packet: IPublishPacket): Promise<void> {
    const { session } = peer;
    const { qos, messageId = 0 } = packet;
    this.context.traffic.messagesReceived++;
    if (!session) return peer.drop('not_authorized');
    const { unreleased } = session;
    // A repeat waits for the first copy, since that may yet fail to be stored.
    const repeated = qos === 2 ? unreleased.get(messageId) : undefined;
    if (qos === 2 && !repeated && unreleased.size >= this.context.limits.unreleasedPerClient)
      return peer.drop('too_many_unreleased');
    const taking = repeated ?? this.take(session.who, packet);
    if (qos === 2) unreleased.set(messageId, taking);
    try {
      const rejection = await taking;
      // MQTT 3.1.1 can only hang up, and its client would then send the same again.
      if (!rejection || qos === 0 || !peer.mqtt5) return;
      peer.mqtt5.refusePublish(messageId, rejection);
    } catch {
      // The fault is ours, so it must not pass for the client's death (J9).
      peer.will = undefined;
      peer.drop('unavailable');
    }
    // No PUBREL follows.
    if (qos === 2) unreleased.delete(messageId);
  }

  /** Gives the rejection of a bad message. Rejects if a good one could not be stored. */
  async take(who: Principal, sent: Sent): Promise<Rejection | undefined> {
    const { places, retained, outage } = this.context;
    const { topic } = sent;
    const place = places.of(topic);
    const message = this.asAllowed(who, place, messageOf(sent, who.clientId));
    const { payload, retain } = message;
    const account = who.role === 'registry' ? undefined : accountOf(who);
    const crowded = retain && !retained.hasRoom(message, account) ? this.noRoom(topic) : undefined;
    // A report counts even where it cannot be retained.
    let refusal =
      this.refusalOf(who, place, sent) ?? (place?.kind === 'open' ? crowded : undefined);
    let rejection: Rejection | undefined;
    try {
      if (who.role === 'orchestrator') refusal = await this.judge(who, message, refusal);
      const isClearing = place?.foreign && retain && payload.length === 0;
      // The registry repeats what bridges said, and must not hear it back as news.
      const isNews = !refusal && !isClearing && who.role !== 'registry';
      // A job may be sealed before this report's turn comes, and must then refuse it.
      const sender = who.role === 'orchestrator' ? 'anonymous' : who.role;
      const stored = !refusal && retain && isStored(place);
      const beside = stored ? entryOf(topic, crowded ? undefined : message, account) : undefined;
      // Also what is not journalled waits its turn there, which keeps a client's messages in order.
      const from = { sender, worker: who.worker };
      rejection = await this.intake.admit(isNews ? topic : '', payload, from, beside);
    } catch (error) {
      outage.record(error);
      throw error;
    }
    const problem = refusal ?? rejection ?? crowded;
    if (problem) this.context.announce(problem);
    if (refusal || (rejection && !place?.foreign)) return problem;
    // A registry stops its clocks when its pulse does not come back.
    if (place?.kind === 'pulse' && outage.isOngoing()) return undefined;
    if (!crowded) this.publish(message, account);
    else {
      // The topic then holds nothing, which is better than old news.
      retained.clear(topic);
      this.delivery.route(message);
    }
    return problem;
  }

  /** For a message that needs no judging. */
  publish(message: Message, account?: string): void {
    const { retained, places } = this.context;
    const { topic, payload, retain } = message;
    if (retain && payload.length === 0 && !retained.get(topic)) {
      // A bridge may hold an order from before this broker started, and must hear that it is void.
      const kind = places.of(topic)?.kind;
      if (kind !== 'order' && kind !== 'open') return;
    }
    if (retain) retained.keep(message, account);
    this.delivery.route(message);
  }

  private asAllowed(who: Principal, place: Place | undefined, given: Message): Message {
    const retain = given.retain && place !== undefined && mayRetain(who, place);
    if (!given.retain && !given.properties) return given;
    const lapse = retain && place?.foreign ? Date.now() + FOREIGN_RETENTION_MS : undefined;
    const message = { ...given, retain, expiresAtMs: given.expiresAtMs ?? lapse };
    const { responseTopic, ...properties } = given.properties ?? {};
    if (responseTopic === undefined || this.mayBeAnsweredOn(who, responseTopic)) return message;
    const detail =
      "Its response topic was removed. Name one outside jobwire's topics, or this client's own reply topic.";
    this.context.announce({ code: 'FORBIDDEN', topic: given.topic, detail });
    return { ...message, properties };
  }

  /** Else a reader with more rights could be made to publish where the sender may not. */
  private mayBeAnsweredOn(who: Principal, topic: string): boolean {
    const { places, topics } = this.context;
    const place = places.of(topic);
    if (place?.kind === 'open') return may(who, 'publish', place);
    return !places.isOurs(topic) || topic === topics.of('reply', who.clientId);
  }

  private noRoom(topic: string): Rejection {
    const { retainedPerAccount, retainedBytesPerAccount } = this.context.limits;
    const detail = `The message was not retained: such clients may retain ${retainedPerAccount} messages or ${retainedBytesPerAccount} bytes. Clear old ones with an empty retained message.`;
    return { code: 'QUOTA_EXCEEDED', topic, detail };
  }

  /** This reads the store, so all of a client's messages queue here, to stay in order. */
  private judge(
    who: Principal,
    { topic, payload }: Message,
    refusal: Rejection | undefined,
  ): Promise<Rejection | undefined> {
    const parsed = refusal ? undefined : this.context.topics.parse(topic);
    const checked = parsed && checkMessage(parsed, payload);
    const judged = (this.judging.get(who) ?? Promise.resolve()).then(
      async (): Promise<Rejection | undefined> => {
        if (!checked || 'problem' in checked) return refusal;
        const detail = await judgeOrchestrator(this.store, who, checked.value);
        return detail === undefined ? undefined : { code: 'FORBIDDEN', topic, detail };
      },
    );
    this.judging.set(who, judged);
    return judged;
  }

  private refusalOf(who: Principal, place: Place | undefined, sent: Sent): Rejection | undefined {
    const { topics, replies, retained } = this.context;
    const { topic } = sent;
    const forbid = (detail: string): Rejection => ({ code: 'FORBIDDEN', topic, detail });
    if (!place || !may(who, 'publish', place)) {
      return forbid(
        `This client (${who.role}) may not publish there. Reports go to ${topics.of('events', '<job>')}; commands need the operator token, and other topics --allow-topic.`,
      );
    }
    // The packet limiter has cut such a packet short.
    if ((sent.length ?? 0) >= MAX_PACKET_BYTES)
      return { code: 'TOO_LARGE', topic, detail: TOO_LONG };
    if (who.role === 'registry' || !isJobwires(place)) return undefined;
    const current = place.kind === 'liveness' ? retained.get(topic)?.payload : undefined;
    const claims = [sent.payload as Buffer, ...(current ? [current] : [])];
    if (!claims.every((payload) => isSendersOwn(who, place, payload))) {
      return forbid(
        who.role === 'job'
          ? `This token reports for attempt ${who.attempt} only. Set "attempt" to that.`
          : 'A bridge publishes the liveness of its own agents only.',
      );
    }
    if (replies.admit(who, place)) return undefined;
    return forbid('That reply topic is in use by another client, or has not asked this bridge.');
  }
}
