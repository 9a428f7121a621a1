import type { PublishPacket } from 'aedes';
import { encode } from '../protocol/basics.ts';
import { checkMessage } from '../protocol/journal.ts';
import { TOO_LONG } from '../protocol/messages.ts';
import type { Rejection } from '../protocol/state.ts';
import type { ParsedTopic } from '../protocol/topics.ts';
import type { Intake } from '../store/intake.ts';
import type { Store } from '../store/store.ts';
import { isSendersOwn, may, mayRetain, type Principal } from './access.ts';
import type { Context } from './context.ts';
import { accountOf } from './limits.ts';
import { judgeOrchestrator } from './orchestrator.ts';
import { MAX_PACKET_BYTES } from './packet-limiter.ts';
import type { Peer } from './peer.ts';

export function rejectionPayload(rejection: Rejection): string {
  return encode({ ...rejection, topic: rejection.topic.slice(0, 256) });
}

/** Judges what clients publish, and journals it. */
export class Publishing {
  /** Each orchestrator's latest message that is being judged. */
  private readonly judging = new WeakMap<Peer, Promise<unknown>>();

  constructor(
    private readonly context: Context,
    private readonly intake: Intake,
    private readonly store: Pick<Store, 'get'>,
  ) {}

  /** Aedes acknowledges as soon as this resolves, so the journal is written here (P1). */
  async admit(peer: Peer, packet: PublishPacket): Promise<void> {
    const { topics, outage } = this.context;
    const { session } = peer;
    if (!session) {
      peer.cause ??= 'not_authorized';
      throw new Error('not logged in');
    }
    const { who } = session;
    const topic = topics.parse(packet.topic);
    const payload = packet.payload as Buffer;
    let refusal = this.refusalOf(who, topic, packet);
    const repeated = packet.qos === 2 && session.unreleased.has(packet.messageId ?? 0);
    const clearing = topic?.foreign && packet.retain && payload.length === 0;
    // A job may be sealed before this report's turn comes, and must then refuse it.
    const sender = who.role === 'orchestrator' ? 'anonymous' : who.role;
    let rejection: Rejection | undefined;
    try {
      if (who.role === 'orchestrator') refusal = await this.judge(peer, who, packet, refusal);
      // The registry repeats what bridges said, and must not hear it back as news.
      const journalled = !refusal && !repeated && !clearing && who.role !== 'registry';
      // Also what is not journalled waits its turn there, which keeps a client's messages in order.
      rejection = await this.intake.admit(journalled ? packet.topic : '', payload, sender);
    } catch (error) {
      outage.record(error);
      peer.cause ??= 'unavailable';
      throw error;
    }
    rejection ??= refusal;
    if (rejection && packet.qos > 0) peer.mqtt5?.refusePublish(packet.messageId ?? 0, rejection);
    if (rejection && (refusal || !topic?.foreign)) {
      // An error here would close the connection, and the client would send the same again.
      const notice = Buffer.from(rejectionPayload(rejection));
      Object.assign(packet, { topic: topics.of('rejected'), payload: notice, retain: false });
      return;
    }
    if (rejection) this.context.announce(rejection);
    // A registry stops its clocks when its pulse does not come back.
    if (topic?.kind === 'pulse' && outage.isOngoing())
      packet.topic = topics.of('pulse', 'withheld');
    packet.retain &&= topic !== undefined && mayRetain(who, topic);
  }

  /** Called at a retained message's turn. False if nobody needs to hear of it. */
  retain(packet: PublishPacket, sender: Peer | undefined): boolean {
    const { retained, topics, limits } = this.context;
    const { topic, qos } = packet;
    const payload = packet.payload as Buffer;
    // A bridge may hold an order from before this broker started, and must hear that it is void.
    if (payload.length === 0 && !retained.get(topic)) return topics.parse(topic)?.kind === 'order';
    const who = sender?.session?.who;
    if (sender && !who) return true;
    const account = who && who.role !== 'registry' ? accountOf(who) : undefined;
    if (retained.keep({ topic, payload, qos, account })) return true;
    const detail = `The message was delivered but not retained: such clients may retain ${limits.retainedPerAccount} messages or ${limits.retainedBytesPerAccount} bytes. Clear old ones with an empty retained message.`;
    this.context.announce({ code: 'QUOTA_EXCEEDED', topic, detail });
    return true;
  }

  /** This reads the store, so all of a client's messages queue here, to stay in order. */
  private judge(
    peer: Peer,
    who: Principal,
    { topic, payload }: PublishPacket,
    refusal: Rejection | undefined,
  ): Promise<Rejection | undefined> {
    const parsed = refusal ? undefined : this.context.topics.parse(topic);
    const checked = parsed && checkMessage(parsed, payload as Buffer);
    const judged = (this.judging.get(peer) ?? Promise.resolve()).then(
      async (): Promise<Rejection | undefined> => {
        if (!checked || 'problem' in checked) return refusal;
        const detail = await judgeOrchestrator(this.store, who, checked.value);
        return detail === undefined ? undefined : { code: 'FORBIDDEN', topic, detail };
      },
    );
    this.judging.set(peer, judged);
    return judged;
  }

  private refusalOf(
    who: Principal,
    parsed: ParsedTopic | undefined,
    packet: PublishPacket,
  ): Rejection | undefined {
    const { topics, replies, retained } = this.context;
    const { topic } = packet;
    const forbid = (detail: string): Rejection => ({ code: 'FORBIDDEN', topic, detail });
    if (!parsed || !may(who, 'publish', parsed)) {
      return forbid(
        `This client (${who.role}) may not publish there. Reports go to ${topics.of('events', '<job>')}; commands need the operator token.`,
      );
    }
    // The packet limiter has cut such a packet short.
    if ((packet.length ?? 0) >= MAX_PACKET_BYTES)
      return { code: 'TOO_LARGE', topic, detail: TOO_LONG };
    if (who.role === 'registry') return undefined;
    const current = parsed.kind === 'liveness' ? retained.get(topic)?.payload : undefined;
    const claims = [packet.payload as Buffer, ...(current ? [current] : [])];
    if (!claims.every((payload) => isSendersOwn(who, parsed, payload))) {
      return forbid(
        who.role === 'job'
          ? `This token reports for attempt ${who.attempt} only. Set "attempt" to that.`
          : 'A bridge publishes the liveness of its own agents only.',
      );
    }
    if (replies.admit(who, parsed)) return undefined;
    return forbid('That reply topic is in use by another client, or has not asked this bridge.');
  }
}
