import type { IClientOptions, MqttClient } from 'mqtt';
import mqttPacket from 'mqtt-packet';

const WEEK_S = 7 * 24 * 3600;

export const SESSION_SETTINGS: IClientOptions = {
  clean: false,
  properties: { sessionExpiryInterval: WEEK_S, receiveMaximum: 256 },
};

/** What a client wants kept for it on someone else's broker. On ours it is not used. */
export interface PersistentSession {
  /** Subscribed to for news only: neither what is retained, nor what this client id publishes. */
  readonly filters: readonly string[];
  /** Gets every message before any handler does. Calls must settle in their order. */
  keep(topic: string, payload: Buffer): Promise<void>;
  /**
   * Messages may have been lost until now. Called before a connection's backlog, as the broker may
   * have kept only part of it, and again once the filters stand, as it may have forgotten those.
   */
  doubt(): void;
}

const LATER = new Error('acknowledged later');

/**
 * mqtt.js reads no further packet until it has acknowledged the last, which would make each
 * message a write of its own. An error makes it go on without, and the PUBACK is written here.
 */
export function acknowledgeWhenKept(
  client: MqttClient,
  session: PersistentSession,
  deliver: (topic: string, payload: Buffer) => void,
): void {
  const { stream } = client;
  client.handleMessage = ({ topic, payload, qos, messageId }, goOn) => {
    const bytes = payload as Buffer;
    session.keep(topic, bytes).then(
      () => {
        if (stream.destroyed) return;
        if (qos === 1 && stream.writable)
          stream.write(mqttPacket.generate({ cmd: 'puback', messageId }));
        deliver(topic, bytes);
      },
      // The broker sends it again on the next connection, with all that came after it.
      () => stream.destroy(),
    );
    goOn(LATER);
  };
}
