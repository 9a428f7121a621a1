import { hostname } from 'node:os';
import { newId } from '../client/ids.ts';
import { type MeshOptions, topicsOf } from '../client/settings.ts';
import { Connection } from '../client/transport/connection.ts';
import { refuseOpenBroker } from '../client/transport/open-broker.ts';
import { encode } from '../protocol/basics.ts';
import { type BridgeStatus, bridgeStatusSchema, HEARTBEAT_MS } from '../protocol/bridge.ts';
import { hasCode, JobwireError } from '../protocol/errors.ts';
import { decode } from '../protocol/messages.ts';
import { BRIDGE_CLIENT_PREFIX } from '../protocol/topics.ts';
import { Rivals } from './rivals.ts';

export interface BridgeConnection {
  readonly connection: Connection;
  /** Aborts when a later bridge of the same name has started, or the broker is no longer safe. */
  readonly replaced: AbortSignal;
  close(): Promise<void>;
}

/** Connects a bridge, and keeps its status true: by heartbeat while it lives, by will after. */
export async function connectBridge(
  options: MeshOptions,
  name: string,
  run: string,
  starts: boolean,
): Promise<BridgeConnection> {
  const topic = topicsOf(options).of('bridgeStatus', name);
  const started_at = new Date().toISOString();
  let connection_id = '';
  const status = (online: boolean): string =>
    encode({
      online,
      connection_id,
      run,
      started_at,
      host: hostname(),
      starts,
    } satisfies BridgeStatus);
  const connection = await Connection.open({
    ...options,
    clientId: BRIDGE_CLIENT_PREFIX + name,
    will: () => {
      connection_id = newId();
      return { topic, payload: status(false) };
    },
    vet: (dialled) => refuseOpenBroker(dialled, name),
  });

  // Two bridges of one name would take the connection from each other for ever.
  const replaced = new AbortController();
  connection.onUnfit((error) => replaced.abort(error));
  const rivals = new Rivals({ started_at, run });
  let announcedOn: string | undefined;
  await connection.subscribe(topic, (_topic, payload) => {
    const other = decode(bridgeStatusSchema, payload);
    const regainedAs = (announcedOn ?? connection_id) === connection_id ? null : connection_id;
    if (!('value' in other && rivals.mustGiveWay(other.value, regainedAs))) return;
    const message = `Another bridge called ${name} has started. Give each its own --name.`;
    replaced.abort(new JobwireError('CONFLICT', message));
  });
  const announce = (online: boolean): Promise<void> =>
    replaced.signal.aborted
      ? Promise.resolve()
      : connection.publish(topic, status(online), true).catch(() => undefined);
  await connection.publish(topic, status(true), true).catch(async (error: unknown) => {
    if (!hasCode(error, 'FORBIDDEN')) return;
    await connection.close();
    throw error;
  });
  announcedOn = connection_id;
  connection.onReconnect(() => void announce(true));
  const heartbeat = setInterval(() => void announce(true), HEARTBEAT_MS);
  return {
    connection,
    replaced: replaced.signal,
    close: async () => {
      clearInterval(heartbeat);
      void announce(false);
      await connection.close();
    },
  };
}
