import { connect } from 'node:net';
import mqttPacket from 'mqtt-packet';
import { JobwireError } from '../protocol/errors.ts';
import { type Address, unreachable } from './settings.ts';

const TIMEOUT_MS = 5000;

// Filling this cache of 65,536 buffers takes longer than the rest of `emit`.
(mqttPacket.writeToStream as { cacheNumbers?: boolean }).cacheNumbers = false;

export interface OneMessage {
  readonly address: Address;
  readonly clientId: string;
  readonly token: string | undefined;
  readonly topic: string;
  readonly payload: string;
  readonly signal: AbortSignal | undefined;
}

/** Connects, publishes at QoS 1 and resolves on the PUBACK, without loading a whole MQTT client. */
export function publishOnce(message: OneMessage): Promise<void> {
  const { address, clientId, token, topic, payload, signal } = message;
  const login = token ? { username: 'jobwire', password: Buffer.from(token) } : {};
  return new Promise((resolve, reject) => {
    const socket = connect({ host: address.host, port: address.port, noDelay: true, signal });
    const timer = setTimeout(() => socket.destroy(new Error('no answer')), TIMEOUT_MS);
    const parser = mqttPacket.parser();
    parser.on('error', (error) => socket.destroy(error));
    parser.on('packet', (packet) => {
      if (packet.cmd === 'puback') {
        resolve();
        socket.end(mqttPacket.generate({ cmd: 'disconnect' }), () => socket.destroy());
      } else if (packet.cmd === 'connack' && packet.returnCode === 0) {
        const flags = { qos: 1, messageId: 1, dup: false, retain: false } as const;
        socket.write(mqttPacket.generate({ cmd: 'publish', topic, payload, ...flags }));
      } else {
        reject(
          new JobwireError(
            'FORBIDDEN',
            `The mesh at ${address.url} refused the connection. Set JOBWIRE_TOKEN to a token of that mesh.`,
          ),
        );
        socket.destroy();
      }
    });
    socket.on('data', (chunk) => parser.parse(chunk));
    socket.on('error', (error) =>
      reject(signal?.aborted ? signal.reason : unreachable(address, error)),
    );
    socket.on('close', () => {
      clearTimeout(timer);
      reject(unreachable(address, 'it hung up before it acknowledged'));
    });
    socket.write(mqttPacket.generate({ cmd: 'connect', clientId, keepalive: 30, ...login }));
  });
}
