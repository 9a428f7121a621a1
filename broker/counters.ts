import manifest from '../package.json' with { type: 'json' };
import type { Context } from './context.ts';

export const COUNTERS_MS = 10_000;

/** What has gone through the broker since it started. */
export class Traffic {
  readonly sinceMs: number = performance.now();
  bytesReceived = 0;
  bytesSent = 0;
  packetsReceived = 0;
  packetsSent = 0;
  messagesReceived = 0;
  messagesSent = 0;
}

/** By their topics under `$SYS/broker`, which are those of Mosquitto. */
export function countersOf({
  sessions,
  retained,
  traffic,
}: Context): Record<string, string | number> {
  const all = sessions.all();
  const connected = all.filter(({ peer }) => peer).length;
  return {
    version: `jobwire version ${manifest.version}`,
    uptime: `${Math.floor((performance.now() - traffic.sinceMs) / 1000)} seconds`,
    'clients/connected': connected,
    'clients/disconnected': all.length - connected,
    'clients/total': all.length,
    'subscriptions/count': sessions.subscriptions.count,
    'retained messages/count': retained.size,
    'bytes/received': traffic.bytesReceived,
    'bytes/sent': traffic.bytesSent,
    'messages/received': traffic.packetsReceived,
    'messages/sent': traffic.packetsSent,
    'publish/messages/received': traffic.messagesReceived,
    'publish/messages/sent': traffic.messagesSent,
  };
}
