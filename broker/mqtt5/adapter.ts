import { randomUUID } from 'node:crypto';
import mqttPacket, {
  type IConnackPacket,
  type IConnectPacket,
  type IPublishPacket,
  type Packet,
} from 'mqtt-packet';
import type { Rejection } from '../../protocol/state.ts';
import { internalsOf } from '../internals.ts';
import type { BrokerLimits } from '../limits.ts';
import type { Outgoing } from '../outbox.ts';
import { MAX_PACKET_BYTES } from '../packet-limiter.ts';
import type { DisconnectCause, Peer } from '../peer.ts';
import { Aliases } from './aliases.ts';
import { disconnectReason, OF_CAUSE, publishReason, REASON } from './codes.ts';

const VERSION_5 = { protocolVersion: 5 };

/** The protocol has no flags for these, so CONNACK names them in a user property. */
const NOT_OFFERED = { not_offered: 'enhanced authentication, response information' };

/** A property that is sent twice is parsed as a list. */
function isNumberFrom(least: number, value: unknown): boolean {
  return value === undefined || (typeof value === 'number' && value >= least);
}

/**
 * MQTT 5 for one connection of an Aedes that speaks 3.1.1. Aedes' parser reads version 5, so
 * packets on their way in are only looked at. What Aedes writes is parsed and written anew.
 */
export class Mqtt5Adapter {
  private readonly requested: NonNullable<IConnectPacket['properties']>;
  private readonly assignedId: string | undefined;
  private readonly fromAedes = mqttPacket.parser({ protocolVersion: 4 });
  private readonly aliases: Aliases;
  private readonly refusals = new Map<number | undefined, Omit<Rejection, 'topic'>>();
  private phase: 'connecting' | 'connected' | 'over' = 'connecting';

  /** Turns `connect` into one that Aedes accepts, and tells the peer its terms. */
  constructor(
    private readonly peer: Peer,
    connect: IConnectPacket,
    private readonly limits: BrokerLimits,
  ) {
    this.requested = connect.properties ?? {};
    const { receiveMaximum, maximumPacketSize, sessionExpiryInterval, topicAliasMaximum } =
      this.requested;
    const isValid =
      [receiveMaximum, maximumPacketSize].every((value) => isNumberFrom(1, value)) &&
      [sessionExpiryInterval, topicAliasMaximum].every((value) => isNumberFrom(0, value));
    if (!isValid) peer.cause = 'protocol_error';
    else if ('authenticationMethod' in this.requested) peer.cause = 'bad_login_method';
    const { aliasesPerClient } = limits;
    this.aliases = new Aliases(
      aliasesPerClient,
      Math.min(aliasesPerClient, topicAliasMaximum ?? 0),
    );
    this.assignedId = connect.clientId ? undefined : `auto-${randomUUID()}`;
    peer.window = receiveMaximum ?? peer.window;
    peer.expirySeconds = Math.min(sessionExpiryInterval ?? 0, limits.sessionSeconds);
    peer.connection.translator = this;
    // The parser took the CONNECT itself for its settings, and that is about to say version 4.
    internalsOf(peer.client)._parser.settings = VERSION_5;
    this.fromAedes.on('packet', (packet) => this.relay(packet));
    connect.protocolVersion = 4;
    connect.clientId = this.assignedId ?? connect.clientId;
  }

  /** Acts on the properties of a client's packet, or says what is wrong with them. */
  receive(packet: Packet): DisconnectCause | undefined {
    if (packet.cmd === 'publish') return this.aliases.resolve(packet) ? undefined : 'bad_alias';
    if (packet.cmd === 'subscribe')
      return isNumberFrom(1, packet.properties?.subscriptionIdentifier)
        ? undefined
        : 'protocol_error';
    if (packet.cmd !== 'disconnect') return undefined;
    const { peer } = this;
    const seconds = packet.properties?.sessionExpiryInterval ?? peer.expirySeconds;
    if (!isNumberFrom(0, seconds) || (seconds > 0 && peer.expirySeconds === 0))
      return 'protocol_error';
    peer.expirySeconds = Math.min(seconds, this.limits.sessionSeconds);
    this.phase = 'over';
    return undefined;
  }

  refusePublish(messageId: number, rejection: Omit<Rejection, 'topic'>): void {
    this.refusals.set(messageId, rejection);
  }

  /** False if it is too large for the client. */
  deliver(packet: IPublishPacket, { message, subscriptionIds }: Outgoing): boolean {
    const { topic, topicAlias } = this.aliases.nameFor(packet.topic);
    const { expiresAtMs } = message;
    const properties = {
      ...message.properties,
      messageExpiryInterval:
        expiresAtMs && Math.max(0, Math.ceil((expiresAtMs - Date.now()) / 1000)),
      subscriptionIdentifier: subscriptionIds.length > 0 ? subscriptionIds : undefined,
      topicAlias,
    } as IPublishPacket['properties'];
    const bytes = this.encode({ ...packet, topic, properties });
    if (!bytes) return false;
    if (topicAlias) this.aliases.told(packet.topic, topicAlias);
    this.peer.connection.send(bytes);
    return true;
  }

  /** `shorter` goes in its place if it is too large for the client. */
  send(packet: Packet, shorter?: Packet): void {
    const bytes = this.encode(packet) ?? (shorter && this.encode(shorter));
    if (bytes) this.peer.connection.send(bytes);
    else if (this.phase !== 'over') this.peer.drop('oversized');
  }

  translate(chunk: Buffer): void {
    if (this.phase !== 'over') this.fromAedes.parse(chunk);
  }

  /** The last chance to tell the client why its connection ends. */
  beforeClose(error: Error | null): void {
    if (this.phase !== 'connected') return;
    this.phase = 'over';
    this.send({ cmd: 'disconnect', reasonCode: disconnectReason(this.peer.cause, error) });
  }

  private relay(packet: Packet): void {
    const { cmd, messageId } = packet;
    if (packet.cmd === 'connack') this.connack(packet);
    else if (cmd === 'puback' || cmd === 'pubrec') this.acknowledge(cmd, messageId);
    else this.send({ ...packet, reasonCode: REASON.success } as Packet);
  }

  private connack({ returnCode }: IConnackPacket): void {
    const { cause, resumed, expirySeconds } = this.peer;
    if (returnCode) {
      this.phase = 'over';
      const reasonCode = cause ? OF_CAUSE[cause] : REASON.unspecified;
      this.send({ cmd: 'connack', reasonCode, sessionPresent: false });
      return;
    }
    const capped = expirySeconds < (this.requested.sessionExpiryInterval ?? 0);
    const properties = {
      receiveMaximum: this.limits.unreleasedPerClient,
      maximumPacketSize: MAX_PACKET_BYTES,
      topicAliasMaximum: this.limits.aliasesPerClient,
      sessionExpiryInterval: capped ? expirySeconds : undefined,
      assignedClientIdentifier: this.assignedId,
    };
    const connack = { cmd: 'connack', reasonCode: 0, sessionPresent: resumed, properties } as const;
    this.send({ ...connack, properties: { ...properties, userProperties: NOT_OFFERED } }, connack);
    this.phase = 'connected';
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
  }

  private encode(packet: Packet): Buffer | undefined {
    const bytes = mqttPacket.generate(packet, VERSION_5);
    return bytes.length > (this.requested.maximumPacketSize || Infinity) ? undefined : bytes;
  }
}
