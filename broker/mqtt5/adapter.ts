import { randomUUID } from 'node:crypto';
import type { Subscription } from 'aedes';
import mqttPacket, {
  type IConnackPacket,
  type IConnectPacket,
  type IDisconnectPacket,
  type IPublishPacket,
  type ISubscribePacket,
  type Packet,
} from 'mqtt-packet';
import type { Rejection } from '../../protocol/state.ts';
import { internalsOf } from '../internals.ts';
import type { BrokerLimits } from '../limits.ts';
import { MAX_PACKET_BYTES } from '../packet-limiter.ts';
import type { DisconnectCause, Peer, SessionOptions } from '../peer.ts';
import { disconnectReason, OF_CAUSE, publishReason, REASON } from './codes.ts';
import { FilterAcks } from './filter-acks.ts';
import { SendWindow } from './send-window.ts';

const VERSION_5 = { protocolVersion: 5 };

const CAPABILITIES: IConnackPacket['properties'] = {
  // Aedes' own bound on QoS 2 messages that await their PUBREL.
  receiveMaximum: 1000,
  maximumPacketSize: MAX_PACKET_BYTES,
  topicAliasMaximum: 0,
  subscriptionIdentifiersAvailable: false,
  sharedSubscriptionAvailable: false,
  // The protocol has no flags for these.
  userProperties: { ignored: 'publish properties, message expiry, will delay' },
};

/** A property that is sent twice is parsed as a list. */
function isNumberFrom(least: number, value: unknown): boolean {
  return value === undefined || (typeof value === 'number' && value >= least);
}

/**
 * MQTT 5 for one connection of an Aedes that speaks 3.1.1. Aedes' parser reads version 5, so
 * packets on their way in are only looked at. What Aedes writes is parsed and written anew.
 */
export class Mqtt5Adapter {
  readonly sessionOptions: SessionOptions;
  private readonly requested: NonNullable<IConnectPacket['properties']>;
  private readonly assignedId: string | undefined;
  private readonly toAedes: (packet: Packet) => void;
  private readonly fromAedes = mqttPacket.parser({ protocolVersion: 4 });
  private readonly window: SendWindow;
  private readonly filterAcks = new FilterAcks();
  private readonly refusals = new Map<number | undefined, Omit<Rejection, 'topic'>>();
  /** QoS 2 messages that were released on the client's behalf. */
  private readonly released = new Set<number | undefined>();
  private phase: 'connecting' | 'connected' | 'over' = 'connecting';

  private constructor(
    private readonly peer: Peer,
    connect: IConnectPacket,
    private readonly limits: BrokerLimits,
  ) {
    this.requested = connect.properties ?? {};
    this.assignedId = connect.clientId ? undefined : `auto-${randomUUID()}`;
    this.window = new SendWindow(peer.connection, this.requested.receiveMaximum ?? 65_535);
    const expirySeconds = Math.min(
      this.requested.sessionExpiryInterval ?? 0,
      limits.sessionSeconds,
    );
    this.sessionOptions = { fresh: connect.clean === true, expirySeconds };
    const parser = internalsOf(peer.client)._parser;
    const [handle] = parser.listeners('packet');
    this.toAedes = (packet): void => handle?.call(parser, packet);
    // The parser took the CONNECT itself for its settings, and that is about to say version 4.
    parser.settings = VERSION_5;
    parser.removeAllListeners('packet').on('packet', (packet: Packet) => this.receive(packet));
    this.fromAedes.on('packet', (packet) => this.relay(packet));
  }

  /** Turns `connect` into one that Aedes accepts, or refuses it and ends the connection. */
  static attach(peer: Peer, connect: IConnectPacket, limits: BrokerLimits): void {
    const adapter = new Mqtt5Adapter(peer, connect, limits);
    peer.mqtt5 = adapter;
    peer.connection.translator = adapter;
    const { receiveMaximum, maximumPacketSize, sessionExpiryInterval } = adapter.requested;
    const isValid =
      isNumberFrom(1, receiveMaximum) &&
      isNumberFrom(1, maximumPacketSize) &&
      isNumberFrom(0, sessionExpiryInterval);
    if (!isValid) adapter.end(REASON.protocolError);
    else if ('authenticationMethod' in adapter.requested)
      adapter.end(REASON.badAuthenticationMethod);
    connect.protocolVersion = 4;
    connect.clientId = adapter.assignedId ?? connect.clientId;
    connect.clean = adapter.sessionOptions.fresh && adapter.sessionOptions.expirySeconds === 0;
  }

  refusePublish(messageId: number, rejection: Omit<Rejection, 'topic'>): void {
    this.refusals.set(messageId, rejection);
  }

  refuseSubscription(subscription: Subscription, cause: DisconnectCause): void {
    this.filterAcks.refuse(subscription, OF_CAUSE[cause]);
  }

  translate(chunk: Buffer): void {
    if (this.phase !== 'over') this.fromAedes.parse(chunk);
  }

  /** The last chance to tell the client why its connection ends. */
  beforeClose(error: Error | null): void {
    if (this.phase === 'connected') this.refuse(disconnectReason(this.peer.cause, error));
  }

  private receive(packet: Packet): void {
    const fault = this.faultOf(packet);
    if (fault) this.end(fault);
    else if (packet.cmd === 'disconnect') this.leave(packet);
    else if (packet.cmd === 'subscribe') this.subscribe(packet);
    else if (packet.cmd === 'pubrec' && (packet.reasonCode ?? 0) >= REASON.unspecified) {
      this.receive({ cmd: 'pubcomp', messageId: packet.messageId });
    } else {
      if (packet.cmd === 'unsubscribe') {
        this.filterAcks.unsubscribe(packet, internalsOf(this.peer.client).subscriptions);
      } else if (packet.cmd === 'puback' || packet.cmd === 'pubcomp') {
        this.window.acknowledge(packet.messageId ?? 0);
      }
      this.toAedes(packet);
    }
  }

  private subscribe(packet: ISubscribePacket): void {
    this.filterAcks.subscribe(packet);
    // Aedes cannot answer an empty list. It refuses this filter, and the answer is replaced anyway.
    if (packet.subscriptions.length === 0) packet.subscriptions = [{ topic: '$none', qos: 0 }];
    this.toAedes(packet);
  }

  private faultOf(packet: Packet): number | undefined {
    switch (packet.cmd) {
      case 'publish':
        return packet.properties?.topicAlias === undefined ? undefined : REASON.badTopicAlias;
      case 'subscribe':
        if (packet.subscriptions.length === 0) return REASON.protocolError;
        return packet.properties?.subscriptionIdentifier ? REASON.noSubscriptionIds : undefined;
      case 'unsubscribe':
        return packet.unsubscriptions.length === 0 ? REASON.protocolError : undefined;
      case 'disconnect': {
        const seconds = packet.properties?.sessionExpiryInterval;
        const tooLate = seconds && this.sessionOptions.expirySeconds === 0;
        return tooLate || !isNumberFrom(0, seconds) ? REASON.protocolError : undefined;
      }
      case 'auth':
      case 'connect':
        return REASON.protocolError;
      default:
        return undefined;
    }
  }

  private leave(packet: IDisconnectPacket): void {
    const seconds = packet.properties?.sessionExpiryInterval ?? this.sessionOptions.expirySeconds;
    this.sessionOptions.expirySeconds = Math.min(seconds, this.limits.sessionSeconds);
    this.phase = 'over';
    // Only a normal disconnection withdraws the will.
    if (packet.reasonCode) this.peer.client.close();
    else this.toAedes(packet);
  }

  private relay(packet: Packet): void {
    const { cmd, messageId } = packet;
    if (packet.cmd === 'publish') this.publish(packet);
    else if (packet.cmd === 'connack') this.connack(packet);
    else if (cmd === 'puback' || cmd === 'pubrec') this.acknowledge(cmd, messageId);
    else if (cmd === 'suback' || cmd === 'unsuback') {
      this.send(this.filterAcks.answer(cmd, messageId));
    } else if (cmd !== 'pubcomp' || !this.released.delete(messageId)) {
      this.send({ ...packet, reasonCode: REASON.success } as Packet);
    }
  }

  private connack({ returnCode }: IConnackPacket): void {
    const { cause, resumed } = this.peer;
    if (returnCode) {
      this.refuse(cause ? OF_CAUSE[cause] : REASON.unspecified);
      return;
    }
    const { expirySeconds } = this.sessionOptions;
    const capped = expirySeconds < (this.requested.sessionExpiryInterval ?? 0);
    const properties = {
      ...CAPABILITIES,
      ...(capped ? { sessionExpiryInterval: expirySeconds } : {}),
      ...(this.assignedId ? { assignedClientIdentifier: this.assignedId } : {}),
    };
    const connack = { cmd: 'connack', reasonCode: 0, sessionPresent: resumed } as const;
    this.phase = 'connected';
    const { userProperties: _, ...essential } = properties;
    this.send({ ...connack, properties }, { ...connack, properties: essential });
  }

  private publish(packet: IPublishPacket): void {
    const messageId = packet.qos > 0 ? packet.messageId : undefined;
    const bytes = this.encode(packet);
    if (bytes) this.window.send(bytes, messageId);
    // MQTT-3.1.2-25: what is too large for the client counts as delivered.
    else if (messageId) this.toAedes({ cmd: 'puback', messageId });
  }

  private acknowledge(cmd: 'puback' | 'pubrec', messageId: number | undefined): void {
    const refusal = this.refusals.get(messageId);
    if (!refusal) {
      this.send({ cmd, messageId, reasonCode: REASON.success });
      return;
    }
    this.refusals.delete(messageId);
    const bare = { cmd, messageId, reasonCode: publishReason(refusal.code) };
    const reasonString = `${refusal.code}: ${refusal.detail}`.slice(0, 1000);
    const wantsNoText = this.requested.requestProblemInformation === false;
    this.send(wantsNoText ? bare : { ...bare, properties: { reasonString } }, bare);
    if (cmd === 'puback') return;
    // No PUBREL follows a refusal, and Aedes would take the id's next message for a repeat.
    this.released.add(messageId);
    this.toAedes({ cmd: 'pubrel', messageId });
  }

  private encode(packet: Packet): Buffer | undefined {
    const bytes = mqttPacket.generate(packet, VERSION_5);
    return bytes.length > (this.requested.maximumPacketSize || Infinity) ? undefined : bytes;
  }

  private send(packet: Packet, shorter?: Packet): void {
    const bytes = this.encode(packet) ?? (shorter && this.encode(shorter));
    if (bytes) this.peer.connection.send(bytes);
    else if (this.phase !== 'over') this.end(REASON.packetTooLarge);
  }

  private refuse(reasonCode: number): void {
    const phase = this.phase;
    this.phase = 'over';
    if (phase === 'connecting') this.send({ cmd: 'connack', reasonCode, sessionPresent: false });
    if (phase === 'connected') this.send({ cmd: 'disconnect', reasonCode });
  }

  private end(reasonCode: number): void {
    // A packet that was sent before the CONNACK may have a fault for which that has no code.
    const early = this.phase === 'connecting' && reasonCode !== REASON.badAuthenticationMethod;
    this.refuse(early ? REASON.protocolError : reasonCode);
    this.peer.client.close();
  }
}
