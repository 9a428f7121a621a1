import { timingSafeEqual } from 'node:crypto';
import { CREDENTIAL, type Credential, digestOfToken, idOfToken } from '../protocol/credentials.ts';
import {
  BRIDGE_CLIENT_PREFIX,
  REGISTRY_CLIENT_ID,
  WORKER_CLIENT_PREFIX,
} from '../protocol/topics.ts';
import type { Store } from '../store/store.ts';
import type { Principal } from './access.ts';

export interface Login {
  readonly clientId: string;
  readonly password: Buffer | undefined;
  readonly loopback: boolean;
}

export interface LoginRules {
  readonly store: Pick<Store, 'get'>;
  readonly operatorToken: string;
  readonly requireAuth?: boolean;
}

function hasDigest(password: Buffer, digest: string): boolean {
  const [given, wanted] = [Buffer.from(digestOfToken(password)), Buffer.from(digest)];
  return given.length === wanted.length && timingSafeEqual(given, wanted);
}

/** The registry, bridges and workers are known by their client ids, whichever token they show. */
function reservedFor(clientId: string): Principal | undefined {
  const owner = `client ${clientId}`;
  if (clientId.startsWith(REGISTRY_CLIENT_ID)) return { role: 'registry', clientId, owner };
  if (clientId.startsWith(WORKER_CLIENT_PREFIX))
    return { role: 'worker', clientId, owner, worker: clientId.slice(WORKER_CLIENT_PREFIX.length) };
  if (!clientId.startsWith(BRIDGE_CLIENT_PREFIX)) return undefined;
  return { role: 'bridge', clientId, owner, bridge: clientId.slice(BRIDGE_CLIENT_PREFIX.length) };
}

function principalOf(credential: Credential, clientId: string): Principal | undefined {
  const { id: credentialId, role } = credential;
  const reserved = reservedFor(clientId);
  if (reserved) {
    const isNamed = (reserved.bridge ?? reserved.worker) === credential.name;
    const fits = role === 'operator' || (role === reserved.role && isNamed);
    return fits ? { ...reserved, credentialId } : undefined;
  }
  // Its one client id keeps a second copy of a worker from being given the same job.
  if (role === 'worker') return undefined;
  const who = { role, clientId, credentialId, owner: `credential ${credentialId}` };
  // Another program on a bridge's host, such as `doctor`, may do only what is public.
  if (role === 'bridge') return { ...who, role: 'anonymous' };
  if (role === 'orchestrator')
    return { ...who, panes: credential.panes, project: credential.project };
  if (role !== 'job') return who;
  return { ...who, job: credential.job_id ?? undefined, attempt: credential.attempt ?? undefined };
}

/** Who a connection is (P4), or undefined if it is refused. Rejects if the store cannot say. */
export async function identify(login: Login, rules: LoginRules): Promise<Principal | undefined> {
  const { clientId, password } = login;
  if (!password?.length) {
    const allowed = login.loopback && !rules.requireAuth && !reservedFor(clientId);
    return allowed ? { role: 'anonymous', clientId, owner: 'anonymous' } : undefined;
  }
  if (hasDigest(password, digestOfToken(rules.operatorToken))) {
    return reservedFor(clientId) ?? { role: 'operator', clientId, owner: 'operator' };
  }
  const id = idOfToken(password.toString());
  const [credential] = id ? await rules.store.get<Credential>(CREDENTIAL, [id]) : [];
  return credential && hasDigest(password, credential.digest)
    ? principalOf(credential, clientId)
    : undefined;
}
