import { type IClientOptions, MqttClient } from 'mqtt';
import { badUsage } from '../../protocol/errors.ts';
import type { Topics } from '../../protocol/topics.ts';
import { newId } from '../ids.ts';
import { connectFieldsOf, type Login, loginFor } from '../logins.ts';
import { type Address, type MeshOptions, unreachable } from '../settings.ts';
import { refusedLogin, refusesLogin } from './conversation.ts';
import { greet } from './greeting.ts';
import { SESSION_SETTINGS } from './persistent-session.ts';
import { shareWrites } from './shared-writes.ts';
import { openStream } from './streams.ts';

/** One connection that a broker has accepted. It never comes back by itself. */
export interface Dialled {
  readonly client: MqttClient;
  readonly address: Address;
  readonly topics: Topics;
  readonly ours: boolean;
  readonly login: Login;
  readonly ended: Promise<void>;
}

export interface DialOptions {
  readonly mesh: MeshOptions;
  readonly address: Address;
  readonly topics: Topics;
  readonly clientId: string;
  readonly will: { topic: string; payload: string } | undefined;
  /** Ask someone else's broker to keep messages for this client while it is away. */
  readonly persistent: boolean;
  readonly keepAliveS: number;
  /** Must hear when a publish is denied, which only MQTT 5 tells. */
  readonly asks: boolean;
  readonly signal: AbortSignal;
  /** Judges someone else's broker over a connection of its own, before the real one is made. */
  readonly vet: ((trial: Dialled) => Promise<void>) | undefined;
  /** Called before the first packet can arrive. */
  prepare(client: MqttClient, ours: boolean): void;
}

async function connectAs(options: DialOptions, ours: boolean, login: Login): Promise<Dialled> {
  const { address, topics, clientId, will, signal } = options;
  const settings: IClientOptions = {
    clientId,
    keepalive: options.keepAliveS,
    reconnectPeriod: 0,
    connectTimeout: 5000,
    resubscribe: false,
    writeCache: false,
    // Its own log takes time even when it prints nothing.
    log: () => undefined,
    protocolVersion: ours && !options.asks ? 4 : 5,
    ...connectFieldsOf(login),
    ...(will && { will: { ...will, qos: 1, retain: true } }),
    ...(options.persistent && !ours && SESSION_SETTINGS),
  };
  const stream = await openStream(address);
  shareWrites(stream);
  const client = new MqttClient(() => stream, settings);
  const abort = (): void => void stream.destroy();
  const ended = new Promise<void>((resolve) => client.once('close', resolve));
  options.prepare(client, ours);
  signal.addEventListener('abort', abort);
  if (signal.aborted) abort();
  try {
    await new Promise((resolve, reject) => {
      client.once('connect', resolve).on('error', reject);
      void ended.then(() => reject(new Error('it hung up')));
    });
    return { client, ended, address, topics, ours, login };
  } catch (error) {
    abort();
    const { code } = error as { code?: unknown };
    if (refusesLogin(code)) throw refusedLogin(address, login.username, !!login.password);
    if (code !== 1 && code !== 0x84) throw unreachable(address, error);
    const message = `The broker at ${address.url} does not speak MQTT 5. Use one that does, or "jobwire up".`;
    throw badUsage(message);
  } finally {
    signal.removeEventListener('abort', abort);
  }
}

/** Greets every time: the port may have changed hands since the last connection. */
export async function dial(options: DialOptions): Promise<Dialled> {
  const { mesh, address, signal, vet } = options;
  const greeting = await greet(address, signal);
  const { ours } = greeting;
  const login = loginFor(mesh, address, greeting);
  if (vet && !ours) {
    // Under another id, or two clients of one id would keep cutting each other's trial short.
    const apart = { clientId: `trial-${newId()}`, will: undefined, prepare: () => undefined };
    const trial = await connectAs({ ...options, ...apart }, ours, login);
    await vet(trial).finally(() => trial.client.end());
  }
  // Our broker denies its operator nothing, and a client without a token does not try.
  const mayBeDenied = !!login.password && !greeting.has(login.password);
  return connectAs({ ...options, asks: options.asks && mayBeDenied }, ours, login);
}
