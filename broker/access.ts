import { createHash, timingSafeEqual } from 'node:crypto';
import {
  BRIDGE_CLIENT_PREFIX,
  type ParsedTopic,
  REGISTRY_CLIENT_ID,
  type TopicKind,
} from '../protocol/topics.ts';

export type Role = 'anonymous' | 'operator' | 'bridge' | 'registry';

export interface Principal {
  readonly role: Role;
  readonly clientId: string;
}

const PUBLIC: readonly TopicKind[] = [
  'events',
  'state',
  'result',
  'liveness',
  'bridgeStatus',
  'alerts',
  'rejected',
];

function digest(secret: string | Buffer): Buffer {
  return createHash('sha256').update(secret).digest();
}

function roleOfClientId(clientId: string): Role | undefined {
  if (clientId.startsWith(REGISTRY_CLIENT_ID)) return 'registry';
  return clientId.startsWith(BRIDGE_CLIENT_PREFIX) ? 'bridge' : undefined;
}

/** Who a connection is (P4), or undefined if it is refused. */
export function identify(
  login: { clientId: string; password: Buffer | undefined; loopback: boolean },
  operatorToken: string,
): Principal | undefined {
  const { clientId, password } = login;
  const reserved = roleOfClientId(clientId);
  if (!password?.length) {
    return login.loopback && !reserved ? { role: 'anonymous', clientId } : undefined;
  }
  if (!timingSafeEqual(digest(password), digest(operatorToken))) return undefined;
  return { role: reserved ?? 'operator', clientId };
}

function isOwnBridge(who: Principal, topic: ParsedTopic): boolean {
  return who.clientId === BRIDGE_CLIENT_PREFIX + topic.names[0];
}

export function mayPublish(who: Principal, topic: ParsedTopic | undefined): boolean {
  if (!topic) return false;
  if (topic.kind === 'events') return true;
  switch (who.role) {
    case 'anonymous':
      return false;
    case 'operator':
      return ['command', 'query', 'inspect', 'stream'].includes(topic.kind);
    case 'bridge':
      if (topic.kind === 'query') return topic.names[0] === 'claim';
      if (topic.kind === 'liveness' || topic.kind === 'reply') return true;
      return ['bridgeStatus', 'observations'].includes(topic.kind) && isOwnBridge(who, topic);
    case 'registry':
      return true;
  }
}

/** Applied to each message, so that a wildcard delivers what its subscriber may see and no more. */
export function mayRead(who: Principal, topic: ParsedTopic | undefined): boolean {
  if (!topic) return false;
  if (PUBLIC.includes(topic.kind)) return true;
  if (who.role === 'bridge') {
    if (topic.kind === 'reply') return topic.names[0] === who.clientId;
    return ['order', 'inspect'].includes(topic.kind) && isOwnBridge(who, topic);
  }
  return who.role !== 'anonymous';
}
