import type { ProjectGrant } from '../protocol/credentials.ts';
import { type CredentialRole, newToken, type TokenInfo } from '../protocol/credentials.ts';
import type { CommandOptions, RequestOptions, Requests } from './requests.ts';

export interface TokenOptions extends Pick<RequestOptions, 'signal'> {
  readonly role: CredentialRole;
  /** A label. For a bridge, the name that it must go by. */
  readonly name?: string;
  /** For the role `job`. */
  readonly jobId?: string;
  /** For the role `orchestrator`: the only targets that it may use. */
  readonly panes?: readonly string[];
  readonly project?: ProjectGrant;
}

export class Tokens {
  readonly #requests: Requests;

  constructor(requests: Requests) {
    this.#requests = requests;
  }

  /** The token is made here. The mesh gets only its digest. */
  async create(options: TokenOptions): Promise<TokenInfo & { token: string }> {
    const { role, name, jobId, panes, project, signal } = options;
    const { token, id, digest } = newToken();
    const body = {
      id,
      digest,
      role,
      name,
      job_id: jobId,
      panes: panes && [...panes],
      project: project && { ...project, digests: [...project.digests] },
    };
    const info = await this.#requests.command('grant', body, { signal });
    return { ...info, token };
  }

  /** Leaves out those that jobs are given by themselves. */
  list(options: RequestOptions = {}): Promise<TokenInfo[]> {
    return this.#requests.query('tokens', {}, options);
  }

  revoke(id: string, options: CommandOptions = {}): Promise<TokenInfo> {
    return this.#requests.command('revoke', { id }, options);
  }
}
