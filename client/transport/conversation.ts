import mqttPacket, { type IConnectPacket, type Packet } from 'mqtt-packet';
import { JobwireError } from '../../protocol/errors.ts';
import { type Address, HUNG_UP, unreachable } from '../settings.ts';
import { openStream } from './streams.ts';

const TIMEOUT_MS = 5000;
export const NOT_AUTHORIZED = 0x87;

// Filling this cache of 65,536 buffers takes longer than the rest of `emit`.
(mqttPacket.writeToStream as { cacheNumbers?: boolean }).cacheNumbers = false;

export interface Exchange<Result> {
  send(packet: Packet): void;
  finish(result: Result): void;
  fail(error: JobwireError): void;
}

export interface Opening
  extends Pick<IConnectPacket, 'clientId' | 'username' | 'password' | 'protocolVersion'> {
  readonly address: Address;
  readonly signal: AbortSignal | undefined;
  /** Show no client certificate. */
  readonly anonymous?: boolean;
}

/** Whether a CONNACK's code, in either version, turns down the login and not just the moment. */
export function refusesLogin(code: unknown): boolean {
  return [2, 4, 5, 0x85, 0x86, NOT_AUTHORIZED, 0x8a].includes(code as number);
}

/** One short exchange of packets, without loading a whole client. */
export async function converse<Result>(
  { address, signal, anonymous, ...login }: Opening,
  hear: (packet: Packet, exchange: Exchange<Result>) => void,
): Promise<Result> {
  signal?.throwIfAborted();
  const version = { protocolVersion: login.protocolVersion ?? 4 };
  const stream = await openStream(address, anonymous);
  return new Promise((resolve, reject) => {
    const fail = (error: unknown): void => {
      reject(error);
      stream.destroy();
    };
    const abort = (): void => fail(signal?.reason);
    const timer = setTimeout(() => fail(unreachable(address, 'no answer')), TIMEOUT_MS);
    const send = (packet: Packet): void => {
      if (stream.writable) stream.write(mqttPacket.generate(packet, version));
    };
    const finish = (result: Result): void => {
      resolve(result);
      if (stream.writable)
        stream.write(mqttPacket.generate({ cmd: 'disconnect' }), () => stream.destroy());
    };
    const parser = mqttPacket.parser({ ...version });
    parser.on('error', (error) => stream.destroy(error));
    parser.on('packet', (packet) => {
      const code = packet.cmd === 'connack' ? (packet.returnCode ?? packet.reasonCode) : 0;
      if (code === 0 || refusesLogin(code)) hear(packet, { send, finish, fail });
      else fail(unreachable(address, `it takes no connection now, code ${code}`));
    });
    signal?.addEventListener('abort', abort);
    stream.on('data', (chunk) => parser.parse(chunk));
    stream.on('error', (error) => reject(unreachable(address, error)));
    stream.on('close', () => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
      reject(unreachable(address, HUNG_UP));
    });
    if (signal?.aborted) abort();
    send({ cmd: 'connect', keepalive: 30, ...login, ...version });
  });
}

export function refusedLogin(
  address: Address,
  username: string | undefined,
  token: boolean,
): JobwireError {
  const who = username ? `the user ${username}` : token ? 'this token' : 'a client without a token';
  const nextStep = `Use the JOBWIRE_HOME that it runs with, or set JOBWIRE_TOKEN_FILE, and on someone else's broker JOBWIRE_USERNAME.`;
  return new JobwireError('FORBIDDEN', `The mesh at ${address.url} refused ${who}.`, { nextStep });
}
