import { randomUUID } from 'node:crypto';
import type { AuthenticateError, ConnectPacket } from 'aedes';
import { CREDENTIAL, PROOF_USER, proofOf } from '../protocol/credentials.ts';
import type { Context } from './context.ts';
import { identify, type LoginRules } from './login.ts';
import type { DisconnectCause, Peer } from './peer.ts';

export const MAX_CLIENT_ID_LENGTH = 128;
const REVOCATION_CHECK_MS = 1000;

const RETURN_CODES: Partial<Record<DisconnectCause, number>> = {
  bad_client_id: 2,
  unavailable: 3,
  over_quota: 3,
  not_authorized: 5,
};

/** Logs clients in, and disconnects them when their credential is revoked. */
export class Authenticator {
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly context: Context,
    private readonly rules: LoginRules,
  ) {
    this.checkLater();
  }

  /** Sees the CONNECT before Aedes acts on it. */
  onConnect(peer: Peer, packet: ConnectPacket): void {
    if (packet.username !== PROOF_USER || packet.password?.length) return;
    peer.proof = proofOf(peer.loopback ? this.rules.operatorToken : '', packet.clientId);
    // Under its own id it could disconnect another client.
    Object.assign(packet, { clientId: randomUUID(), clean: true });
  }

  /** Gives the refusal, if any, as Aedes wants it. */
  async logIn(peer: Peer, password: Buffer | undefined): Promise<AuthenticateError | null> {
    const cause = peer.cause ?? (peer.proof ? undefined : await this.open(peer, password));
    if (!cause) return null;
    peer.cause = cause;
    const client = peer.client.id.slice(0, MAX_CLIENT_ID_LENGTH);
    const level = cause === 'not_authorized' ? 'debug' : 'warn';
    this.context.log[level]({ client, cause }, 'refused a client');
    return Object.assign(new Error(cause), { returnCode: RETURN_CODES[cause] as number });
  }

  /** Right after the CONNACK, and so before the answer to anything else. */
  onConnack(peer: Peer): void {
    const flags = { qos: 0, dup: false, retain: false } as const;
    if (peer.proof) peer.send({ cmd: 'publish', topic: PROOF_USER, payload: peer.proof, ...flags });
    peer.session?.outbox.attach(peer);
  }

  close(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private async open(
    peer: Peer,
    password: Buffer | undefined,
  ): Promise<DisconnectCause | undefined> {
    const { sessions, outage } = this.context;
    const { client, loopback } = peer;
    if (client.id.length > MAX_CLIENT_ID_LENGTH) return 'bad_client_id';
    const who = await identify({ clientId: client.id, password, loopback }, this.rules).catch(
      (error: unknown) => {
        outage.record(error);
        return null;
      },
    );
    if (who === undefined) return 'not_authorized';
    if (who === null || peer.connection.destroyed) return 'unavailable';
    const cause = sessions.open(peer, who);
    if (!cause) peer.markLoggedIn();
    return cause;
  }

  private checkLater(): void {
    this.timer = setTimeout(async () => {
      // An outage of the store revokes nothing.
      await this.dropRevoked().catch(() => undefined);
      if (this.timer) this.checkLater();
    }, REVOCATION_CHECK_MS).unref();
  }

  private async dropRevoked(): Promise<void> {
    const { sessions, log } = this.context;
    const ids = [...new Set(sessions.all().flatMap(({ who }) => who.credentialId ?? []))];
    if (ids.length === 0) return;
    const found = await this.rules.store.get(CREDENTIAL, ids);
    const revoked = new Set<string | undefined>(ids.filter((_id, at) => !found[at]));
    for (const session of sessions.all()) {
      const { credentialId: credential, clientId: client } = session.who;
      if (!revoked.has(credential)) continue;
      log.info({ client, credential }, 'dropped a client whose credential was revoked');
      sessions.end(session, 'not_authorized');
    }
  }
}
