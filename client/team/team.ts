import { resolve } from 'node:path';
import { badUsage } from '../../protocol/errors.ts';
import type { AgentSpec } from '../../protocol/launches.ts';
import type { Page } from '../../protocol/queries.ts';
import type { AgentInfo, Reservation, Signal } from '../../protocol/team.ts';
import type { CommandOptions, RequestOptions, Requests } from '../requests.ts';
import { scopesOf } from './scopes.ts';

export async function* pages<Item>(
  ask: (after: number) => Promise<Page<Item>>,
  start: number = 0,
): AsyncGenerator<Item> {
  for (let after: number | null = start; after !== null; ) {
    const page: Page<Item> = await ask(after);
    yield* page.items;
    after = page.next;
  }
}

export async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}

export interface PathOptions extends CommandOptions {
  /** The agent's name. */
  readonly as: string;
  /** What relative paths start from. */
  readonly cwd?: string;
}

export class Reservations {
  readonly #requests: Requests;

  constructor(requests: Requests) {
    this.#requests = requests;
  }

  /** All of the files, folders and globs, or none. Reserving a path again renews it. */
  async reserve(
    paths: readonly string[],
    options: PathOptions & { ttlMs?: number; takeoverStale?: boolean },
  ): Promise<Reservation[]> {
    const { as: agent, cwd = process.cwd(), ttlMs: ttl_ms, takeoverStale } = options;
    const body = { agent, scopes: scopesOf(paths, cwd), ttl_ms, takeover_stale: takeoverStale };
    return this.#requests.command('reserve', body, options);
  }

  /** With no paths, all that the agent holds. */
  async release(paths: readonly string[], options: PathOptions): Promise<Reservation[]> {
    const { as: agent, cwd = process.cwd() } = options;
    return this.#requests.command('release', { agent, scopes: scopesOf(paths, cwd) }, options);
  }

  list(options: RequestOptions = {}): Promise<Reservation[]> {
    return collect(pages((after) => this.#requests.query('reservations', { after }, options)));
  }
}

export interface SignalOptions extends CommandOptions {
  readonly as: string;
  readonly to: string;
  readonly type?: Signal['type'];
  readonly detail: string;
  readonly data?: unknown;
  readonly jobId?: string;
}

export class Signals {
  readonly #requests: Requests;

  constructor(requests: Requests) {
    this.#requests = requests;
  }

  send(options: SignalOptions): Promise<Signal> {
    const { as: from, to, type = 'info', detail, data, jobId: job_id } = options;
    return this.#requests.command('send', { type, from, to, detail, job_id, data }, options);
  }

  /** What the agent has not acknowledged, oldest first. */
  inbox(agent: string, options: RequestOptions = {}): Promise<Signal[]> {
    return collect(pages((after) => this.#requests.query('inbox', { agent, after }, options)));
  }

  ack(signalId: string, options: CommandOptions & { as: string }): Promise<Signal> {
    return this.#requests.command('ack', { signal_id: signalId, agent: options.as }, options);
  }
}

type Locate = (target: string) => Promise<{ pane: string; target: string }>;

export class Members {
  readonly #requests: Requests;
  readonly #locate: Locate;

  constructor(requests: Requests, locate: Locate) {
    this.#requests = requests;
    this.#locate = locate;
  }

  /** Registering a name again replaces its role and pane. */
  async register(
    name: string,
    options: CommandOptions & { role?: string; session?: string } = {},
  ): Promise<AgentInfo> {
    const found = options.session === undefined ? undefined : await this.#locate(options.session);
    return this.#requests.command('register', { name, role: options.role, ...found }, options);
  }

  /** Has a bridge keep agents up under this name, or with `count` under NAME-1, NAME-2 and so on. */
  start(
    name: string,
    options: CommandOptions & {
      agent: string | AgentSpec;
      count?: number;
      role?: string;
      workdir?: string;
      bridge?: string;
    },
  ): Promise<{ names: string[] }> {
    const { count, role, bridge } = options;
    const agent = typeof options.agent === 'string' ? { name: options.agent } : options.agent;
    if (agent.format)
      throw badUsage(
        `${agent.name} is headless, and a standing agent waits in a pane. Use "jobwire submit --start ${agent.name}".`,
      );
    return this.#requests.command(
      'start_agents',
      { name, agent, count, role, bridge, workdir: resolve(options.workdir ?? '.') },
      options,
    );
  }

  stop(name: string, options: CommandOptions = {}): Promise<{ names: string[] }> {
    return this.#requests.command('stop_agents', { name }, options);
  }

  heartbeat(name: string, options: CommandOptions = {}): Promise<AgentInfo> {
    return this.#requests.command('heartbeat', { name }, options);
  }

  unregister(name: string, options: CommandOptions = {}): Promise<{ name: string }> {
    return this.#requests.command('unregister', { name }, options);
  }
}
