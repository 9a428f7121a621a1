import type { IConnectPacket, ISubscribePacket, Packet } from 'mqtt-packet';
import type { Delivery } from './delivery.ts';
import { isShared, isValidTopic } from './filters.ts';
import { internalsOf } from './internals.ts';
import type { BrokerLimits } from './limits.ts';
import { hasValidProperties, type Sent } from './message.ts';
import { Mqtt5Adapter } from './mqtt5/adapter.ts';
import { REASON } from './mqtt5/codes.ts';
import type { DisconnectCause, Peer } from './peer.ts';

function faultOfMessage(sent: Sent): DisconnectCause | undefined {
  if (!isValidTopic(sent.topic)) return 'bad_topic';
  return hasValidProperties(sent) ? undefined : 'protocol_error';
}

function isBroken(packet: Packet): boolean {
  if (packet.messageId === 0) return true;
  if (packet.cmd === 'unsubscribe') return packet.unsubscriptions.length === 0;
  if (packet.cmd !== 'subscribe') return packet.cmd === 'connect' || packet.cmd === 'auth';
  const { subscriptions } = packet;
  return subscriptions.length === 0 || subscriptions.some(({ topic, nl }) => nl && isShared(topic));
}

/** Sees a client's packets before Aedes does. It refuses bad ones, and takes those about delivery. */
export class Front {
  private readonly toAedes: (packet: Packet) => void;
  /** What came before the CONNACK had gone out. */
  private early: Packet[] | undefined = [];

  constructor(
    private readonly peer: Peer,
    private readonly delivery: Delivery,
  ) {
    const parser = internalsOf(peer.client)._parser;
    const [handle] = parser.listeners('packet');
    this.toAedes = (packet): void => handle?.call(parser, packet);
    parser.removeAllListeners('packet').on('packet', (packet: Packet) => this.receive(packet));
  }

  /** Notes the terms of a CONNECT, or why it is to be refused, and leaves Aedes one that it accepts. */
  takeConnect(connect: IConnectPacket, limits: BrokerLimits): void {
    const { peer } = this;
    const { will, clean = true } = connect;
    peer.fresh = clean;
    peer.expirySeconds = clean ? 0 : limits.sessionSeconds;
    if (connect.protocolVersion === 5) peer.mqtt5 = new Mqtt5Adapter(peer, connect, limits);
    if (!connect.clientId && !clean) peer.cause ??= 'bad_client_id';
    if (!will) return;
    peer.cause ??= faultOfMessage(will);
    peer.will = { ...will, delaySeconds: will.properties?.willDelayInterval ?? 0 };
    connect.will = undefined;
  }

  /** After the CONNACK. */
  open(): void {
    const early = this.early ?? [];
    this.early = undefined;
    for (const packet of early) this.receive(packet);
  }

  private receive(packet: Packet): void {
    const { peer } = this;
    if (peer.client.closed) return;
    if (this.early) {
      this.early.push(packet);
      return;
    }
    peer.connection.traffic.packetsReceived++;
    const fault = isBroken(packet)
      ? 'protocol_error'
      : (peer.mqtt5?.receive(packet) ?? (packet.cmd === 'publish' && faultOfMessage(packet)));
    if (fault) peer.drop(fault);
    else if (this.take(packet)) internalsOf(peer.client)._keepaliveTimer?.refresh();
    else this.toAedes(packet);
  }

  /** False for a packet that Aedes is to answer. */
  private take(packet: Packet): boolean {
    const { peer } = this;
    const { messageId = 0 } = packet;
    const outbox = peer.session?.outbox;
    switch (packet.cmd) {
      case 'subscribe':
        this.subscribe(packet);
        return true;
      case 'unsubscribe': {
        const granted = packet.unsubscriptions.map((one) => this.delivery.unsubscribe(peer, one));
        peer.send({ cmd: 'unsuback', messageId, granted });
        return true;
      }
      case 'pubrec':
        if ((packet.reasonCode ?? 0) >= REASON.unspecified) outbox?.acknowledge(messageId);
        else outbox?.release(messageId);
        return true;
      case 'puback':
      case 'pubcomp':
        outbox?.acknowledge(messageId);
        return true;
      case 'disconnect':
        // Only a normal disconnection withdraws the will.
        if (!packet.reasonCode) peer.will = undefined;
        peer.client.close();
        return true;
      default:
        return false;
    }
  }

  private subscribe({ subscriptions, messageId, properties }: ISubscribePacket): void {
    const { peer, delivery } = this;
    const id = properties?.subscriptionIdentifier;
    const answers = subscriptions.map((wanted) => delivery.subscribe(peer, wanted, id));
    // MQTT 3.1.1 has one code for every refusal.
    const granted = answers.map(({ code }) =>
      peer.mqtt5 ? code : Math.min(code, REASON.unspecified),
    );
    peer.send({ cmd: 'suback', messageId, granted });
    for (const { retainedFor } of answers) if (retainedFor) void delivery.sendRetained(retainedFor);
  }
}
