import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connectAsync, type MqttClient } from 'mqtt';
import { connect, type Mesh } from '../index.ts';

export const BIN: string = resolve('dist/jobwire.cjs');
export const STORES = ['SQLite', 'Redis'] as const;
export type StoreName = (typeof STORES)[number];

/** Redis's `appendfsync`. P1 needs `always`, and `everysec` is what most people run. */
export type Sync = 'always' | 'everysec';

export interface Server {
  readonly pid: number;
  stop(): Promise<void>;
}

export interface RedisServer extends Server {
  readonly port: number;
}

/** Where a mesh keeps its things. It can be started there again and again. */
export interface Site {
  readonly url: string;
  readonly home: string;
  readonly env: NodeJS.ProcessEnv;
  readonly redis: RedisServer | undefined;
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** The servers and clients of one benchmark, each with a folder and a port of its own. */
export class Rig {
  readonly #folder = mkdtempSync(join(tmpdir(), 'jobwire-bench-'));
  readonly #cleanups: (() => unknown)[] = [];

  folder(): string {
    return mkdtempSync(join(this.#folder, 'x'));
  }

  defer(cleanup: () => unknown): void {
    this.#cleanups.push(cleanup);
  }

  async dispose(): Promise<void> {
    for (const cleanup of this.#cleanups.splice(0).reverse()) await cleanup();
    rmSync(this.#folder, { recursive: true, force: true });
  }

  async redis(sync: Sync = 'always'): Promise<RedisServer> {
    const port = await freePort();
    const place = ['--port', `${port}`, '--bind', '127.0.0.1', '--dir', this.folder()];
    const durability = ['--save', '', '--appendonly', 'yes', '--appendfsync', sync];
    return { port, ...(await this.#serve(['redis-server', ...place, ...durability], /Ready to/)) };
  }

  /** With no bound on a subscriber's queue, since by default it drops what a flood brings. */
  async mosquitto(): Promise<string> {
    const port = await freePort();
    const config = join(this.folder(), 'mosquitto.conf');
    const settings = ['allow_anonymous true', 'set_tcp_nodelay true', 'max_queued_messages 0'];
    const lines = [`listener ${port} 127.0.0.1`, ...settings, 'max_inflight_messages 0'];
    writeFileSync(config, `${lines.join('\n')}\n`);
    await this.#serve(['mosquitto', '-c', config], / running/);
    return `mqtt://127.0.0.1:${port}`;
  }

  async nats(): Promise<string> {
    const port = await freePort();
    const argv = ['nats-server', '-js', '-a', '127.0.0.1', '-p', `${port}`, '-sd', this.folder()];
    await this.#serve(argv, /Server is ready/);
    return `127.0.0.1:${port}`;
  }

  async site(store: StoreName, sync?: Sync): Promise<Site> {
    const port = await freePort();
    const home = this.folder();
    const url = `mqtt://127.0.0.1:${port}`;
    const redis = store === 'Redis' ? await this.redis(sync) : undefined;
    const env = {
      PATH: process.env.PATH,
      LANG: 'C.UTF-8',
      HOME: home,
      JOBWIRE_HOME: home,
      JOBWIRE_URL: url,
      JOBWIRE_PORT: `${port}`,
      JOBWIRE_HTTP_PORT: '0',
      JOBWIRE_REDIS: redis && `redis://127.0.0.1:${redis.port}`,
      JOBWIRE_TMUX_SOCKET: join(home, 'tmux'),
      HERDR_SOCKET_PATH: join(home, 'herdr'),
    };
    return { url, home, env, redis };
  }

  up(site: Site, ...flags: string[]): Promise<Server> {
    return this.#serve([process.execPath, BIN, 'up', ...flags], /jobwire ready/, site.env);
  }

  async client({ url, home }: Site): Promise<Mesh> {
    const mesh = await connect({ url, home });
    this.defer(() => mesh.close());
    return mesh;
  }

  /** A stock client. */
  async mqtt(url: string): Promise<MqttClient> {
    const client = await connectAsync(url, { reconnectPeriod: 0 });
    (client.stream as Socket).setNoDelay(true);
    this.defer(() => client.endAsync(true));
    return client;
  }

  /** Its output goes to a file, so that reading it costs the load generator nothing. */
  async #serve(argv: string[], ready: RegExp, env?: NodeJS.ProcessEnv): Promise<Server> {
    const [program = '', ...args] = argv;
    const log = join(this.folder(), 'log');
    const file = openSync(log, 'a');
    // Debian puts some daemons where only root's PATH looks.
    const child = spawn(program, args, {
      env: env ?? { PATH: `${process.env.PATH}:/usr/sbin` },
      stdio: ['ignore', file, file],
    });
    await once(child, 'spawn');
    const exited = once(child, 'exit');
    const stop = async (): Promise<void> => {
      child.kill();
      await exited;
    };
    this.defer(stop);
    while (!ready.test(readFileSync(log, 'utf8'))) {
      if (child.exitCode !== null) throw new Error(readFileSync(log, 'utf8'));
      await sleep(5);
    }
    return { pid: child.pid ?? 0, stop };
  }
}
