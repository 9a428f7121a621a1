import { createHash, createHmac, randomBytes } from 'node:crypto';

export const CREDENTIAL_ROLES = [
  'operator',
  'bridge',
  'watcher',
  'job',
  'orchestrator',
  'worker',
  'guest',
] as const;
export type CredentialRole = (typeof CREDENTIAL_ROLES)[number];

/** Whoever sent a message, as far as the broker vouches for it. */
export type Role = CredentialRole | 'anonymous' | 'registry';

/** The kind of the store's records of credentials. The registry writes them, the broker reads. */
export const CREDENTIAL = 'credential';

/** The only panes that an orchestrator may use. */
export interface PaneLimit {
  readonly targets: readonly string[];
  /** Where the token was made, which is whose panes a target without a bridge means. */
  readonly host: string;
}

/** S7: the agents and the commands of an operator's `jobwire.toml`, which an orchestrator may use as they are. */
export interface ProjectGrant {
  readonly workdir: string;
  readonly digests: readonly string[];
}

export interface Credential {
  readonly id: string;
  readonly role: CredentialRole;
  /** For a bridge or a worker, the one name that it may go by. Otherwise a label. */
  readonly name: string;
  /** Of the whole token, which itself is stored nowhere in the mesh. */
  readonly digest: string;
  readonly job_id: string | null;
  readonly attempt: number | null;
  readonly panes?: PaneLimit;
  readonly project?: ProjectGrant;
  readonly created_at: string;
}

export type TokenInfo = Omit<Credential, 'digest'>;

export function infoOf({ digest: _digest, ...info }: Credential): TokenInfo {
  return info;
}

/** A token is 256 random bits, so a fast hash is enough. */
export function digestOfToken(token: string | Buffer): string {
  return createHash('sha256').update(token).digest('hex');
}

export function newToken(): { token: string; id: string; digest: string } {
  const id = randomBytes(6).toString('hex');
  const token = `jw_${id}_${randomBytes(32).toString('base64url')}`;
  return { token, id, digest: digestOfToken(token) };
}

export function idOfToken(token: string): string | undefined {
  return /^jw_([0-9a-f]{12})_/.exec(token)?.[1];
}

/**
 * Before a client shows the operator token it asks the broker to prove that it has that token.
 * It connects under this user name, with no password and a random client id. Our broker accepts,
 * publishes the proof to it at QoS 0 on the topic of the same name, and lets it do nothing else.
 */
export const PROOF_USER = 'jobwire-proof';

export function proofOf(operatorToken: string, clientId: string): string {
  return createHmac('sha256', operatorToken).update(`${PROOF_USER} ${clientId}`).digest('hex');
}
