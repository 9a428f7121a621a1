import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { connect as connectTcp, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { connectAsync } from 'mqtt';
import { test as base } from 'vitest';
import { connect, type JobState, type Mesh } from '../../index.ts';
import { MosquittoFiles } from './mosquitto.ts';
import { freePort, Running, until } from './processes.ts';
import { startRedis } from './redis.ts';
import { ScriptedAgent } from './scripted-agent.ts';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const BIN = join(ROOT, 'dist/jobwire.cjs');
const RELAY = fileURLToPath(new URL('relay.mjs', import.meta.url));

export const STORES = ['sqlite', 'redis'] as const;
export const BROKERS = ['jobwire', 'mosquitto'] as const;
export const NO_LOGIN = { JOBWIRE_USERNAME: undefined, JOBWIRE_TOKEN_FILE: undefined };

/** A machine of a test's own: HOME, port, tmux server and herdr socket. It ends what it started. */
export class World {
  readonly dir = realpathSync(mkdtempSync(join(tmpdir(), 'jw-')));
  home = join(this.dir, 'home');
  workdir = join(this.dir, 'work dir');
  readonly tmuxSocket = join(this.dir, 'tmux');
  readonly port: number;
  readonly url: string;
  readonly env: Record<string, string | undefined>;
  /** How to start jobwire. */
  bin = [process.execPath, BIN];
  /** Set when the broker is Mosquitto. */
  mosquitto: MosquittoFiles | undefined;
  #broker: Running | undefined;
  #cleanups: (() => unknown)[] = [];
  #client: Promise<Mesh> | undefined;

  constructor(port: number) {
    mkdirSync(this.workdir);
    this.port = port;
    this.url = `mqtt://127.0.0.1:${port}`;
    this.env = {
      PATH: process.env.PATH,
      HOME: this.dir,
      LANG: 'C.UTF-8',
      GIT_CONFIG_NOSYSTEM: '1',
      SHELL: '/bin/bash',
      JOBWIRE_HOME: this.home,
      JOBWIRE_URL: this.url,
      JOBWIRE_PORT: `${port}`,
      JOBWIRE_HTTP_PORT: '0',
      JOBWIRE_TMUX_SOCKET: this.tmuxSocket,
      HERDR_SOCKET_PATH: join(this.dir, 'herdr.sock'),
      TMUX_TMPDIR: this.dir,
    };
    this.useBroker(process.env.JOBWIRE_TEST_BROKER === 'mosquitto' ? 'mosquitto' : 'jobwire');
  }

  /** A test that is about our own broker, or about `up` itself, begins `skip(!world.ownBroker)`. */
  get ownBroker() {
    return !this.mosquitto;
  }

  useBroker(broker: (typeof BROKERS)[number]) {
    if (broker === 'jobwire') return;
    this.mosquitto ??= new MosquittoFiles(join(this.dir, 'mosquitto'), this.port);
    Object.assign(this.env, this.mosquitto.envOf('operator'));
  }

  /** Starts only the broker, of either kind. */
  async broker() {
    if (!this.mosquitto) return this.start('broker').ready();
    const env = { PATH: `${process.env.PATH}:/usr/sbin` };
    const broker = this.spawn(['mosquitto', '-c', this.mosquitto.config], { env });
    await until(() => / running\n/.test(broker.stderr) || broker.code !== undefined);
    if (broker.code !== undefined) throw new Error(broker.stderr);
    this.#broker = broker;
    return broker;
  }

  defer(cleanup: () => unknown) {
    this.#cleanups.push(cleanup);
  }

  async dispose() {
    for (const cleanup of this.#cleanups.reverse()) await cleanup();
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
  }

  spawn(argv: string[], options: { env?: object; cwd?: string; input?: string | Buffer } = {}) {
    // Another JOBWIRE_HOME stands for a client without the token, on any broker.
    const stranger = options.env && 'JOBWIRE_HOME' in options.env && this.mosquitto && NO_LOGIN;
    const env = { ...this.env, ...stranger, ...options.env };
    const running = new Running(argv, { cwd: this.workdir, ...options, env });
    this.defer(async () => {
      const timer = setTimeout(() => running.signal('SIGKILL'), 8000);
      await running.kill('SIGTERM');
      clearTimeout(timer);
    });
    return running;
  }

  start(...args: string[]) {
    const [role, next] = args;
    const serves = role === 'registry' || (role === 'bridge' && next !== 'inspect');
    return this.spawn([...this.bin, ...args], { env: serves ? this.mosquitto?.envOf(role) : {} });
  }

  cli(...args: string[]) {
    return this.start(...args).done;
  }

  /** Runs a command line as an agent's shell would: elsewhere, and with none of our variables. */
  shell(command: string) {
    const env = Object.fromEntries(Object.keys(this.env).map((name) => [name, undefined]));
    return this.spawn(['/bin/sh', '-c', command], { env: { ...env, PATH: '/nowhere' }, cwd: '/' })
      .done;
  }

  async useStore(store: (typeof STORES)[number]) {
    if (store === 'sqlite') return;
    const redis = await startRedis(this.dir);
    this.defer(redis.stop);
    this.env.JOBWIRE_REDIS = redis.url;
  }

  /** On Mosquitto it gives the registry. The bridge ends with that, and Mosquitto runs on. */
  async up(...args: string[]) {
    if (!this.mosquitto) return this.start('up', ...args).ready();
    if (!this.#broker || this.#broker.code !== undefined) await this.broker();
    const flags = args
      .join('\0')
      .split(/\0(?=--)/)
      .filter((flag) => flag && flag !== '--no-bridge');
    const words = (wanted: RegExp) =>
      flags.filter((flag) => wanted.test(flag)).flatMap((flag) => flag.split('\0'));
    const registry = await this.start('registry', ...words(/^--(?!name|tmux|herdr)/)).ready();
    if (args.includes('--no-bridge')) return registry;
    const bridge = this.start('bridge', ...words(/^--(name|tmux|herdr|prefix|log-level)/));
    void registry.done.then(() => bridge.kill('SIGTERM'));
    await bridge.ready();
    return registry;
  }

  get token() {
    if (this.mosquitto) return this.mosquitto.password('operator');
    return readFileSync(join(this.home, 'operator-token'), 'utf8').trim();
  }

  /** The library, for looking on and for steps that are not what a test is about. */
  client() {
    const login = this.mosquitto && { username: 'operator', token: this.token };
    this.#client ??= connect({ url: this.url, home: this.home, ...login }).then((mesh) => {
      this.defer(() => mesh.close());
      return mesh;
    });
    return this.#client;
  }

  async submit(...args: string[]) {
    const prompt = args.some((arg) => arg.startsWith('--prompt'))
      ? []
      : ['--prompt', 'Do the work'];
    const submitted = await this.cli('submit', '--detach', ...prompt, ...args);
    if (submitted.code !== 0) throw new Error(submitted.stderr);
    return submitted.stdout.trim();
  }

  async emit(jobId: string, event: any, more = {}) {
    return (await this.client()).emit({ jobId, event, ...more });
  }

  async state(jobId: string) {
    return (await this.client()).status(jobId);
  }

  /** Waits until the job's state has these fields. */
  async reaches(jobId: string, wanted: Partial<JobState> & Record<string, unknown>) {
    return until(async () => {
      const state = await this.state(jobId);
      if (Object.entries(wanted).every(([field, value]) => state[field] === value)) return state;
      throw new Error(`wanted ${JSON.stringify(wanted)}, and it is ${JSON.stringify(state)}`);
    });
  }

  async history(jobId: string) {
    const entries = [];
    for await (const entry of (await this.client()).logs(jobId)) entries.push(entry);
    return entries;
  }

  async statuses(jobId: string) {
    return [...new Set((await this.history(jobId)).map((entry) => entry.status))];
  }

  /** Returns once the registry has witnessed this much time, so any shorter clock has had its turn. */
  async witness(ms: number) {
    const mesh = await this.client();
    await mesh.wait((await mesh.submit({ prompt: 'timer', workdir: null, timeoutMs: ms })).job_id);
  }

  async mqtt(options: any = {}) {
    const user = this.mosquitto && options.password === this.token && { username: 'operator' };
    const client = await connectAsync(this.url, { reconnectPeriod: 0, ...options, ...user });
    client.on('error', () => {});
    this.defer(() => client.endAsync(true));
    return client;
  }

  /** Gives a list that grows by every message on the filter. */
  async watch(filter: string, options = {}) {
    const client = await this.mqtt(options);
    const seen: any[] = [];
    client.on('message', (topic, payload, { retain }) => {
      const text = payload.toString();
      seen.push({
        ...(text.startsWith('{') ? JSON.parse(text) : {}),
        $topic: topic,
        $retain: retain,
        $text: text,
      });
    });
    await client.subscribeAsync(filter, { qos: 1 });
    return seen;
  }

  /** A way to `port` that a test can cut, or make deaf to what comes back. */
  async proxy(port = this.port) {
    const sockets = new Set<any>();
    const proxy = {
      port: await freePort(),
      open: true,
      /** Return true to lose a chunk on its way to the client, and the connection with it. */
      loses: (_chunk: Buffer) => false,
      cut() {
        proxy.open = false;
        for (const socket of sockets) socket.destroy();
      },
    };
    const server = createServer({ noDelay: true }, (near) => {
      if (!proxy.open) return near.destroy();
      const far = connectTcp({ port, host: '127.0.0.1', noDelay: true });
      for (const socket of [near, far]) {
        sockets.add(
          socket.on('error', () => {}).on('close', () => [near.destroy(), far.destroy()]),
        );
      }
      near.pipe(far);
      far.on('data', (chunk) => (proxy.loses(chunk) ? far.destroy() : near.write(chunk)));
    });
    await once(server.listen(proxy.port, '127.0.0.1'), 'listening');
    this.defer(() => [proxy.cut(), server.close()]);
    return proxy;
  }

  async tmux(...args: string[]) {
    return this.tmuxAt(this.tmuxSocket, ...args);
  }

  async tmuxAt(socket: string, ...args: string[]) {
    const run = (...words: string[]) =>
      new Running(['tmux', '-u', '-f', '/dev/null', '-S', socket, ...words], {
        env: this.env,
        cwd: this.workdir,
      }).done;
    if (args[0] === 'new-session') this.defer(() => run('kill-server'));
    const { code, stdout, stderr } = await run(...args);
    if (code !== 0) throw new Error(`tmux ${args.join(' ')}: ${stderr}`);
    return stdout;
  }

  session(name: string, ...command: string[]) {
    return this.tmux('new-session', '-d', '-x', '120', '-y', '40', '-s', name, ...command);
  }

  /** A scripted agent, and the command line that shows it in a terminal. */
  async relayed(style: 'codex' | 'generic') {
    const agent = new ScriptedAgent(style);
    const path = join(mkdtempSync(join(this.dir, 'a-')), 's');
    const server = createServer((socket) => {
      agent.onDraw = () => {
        const rows = agent.screen().replaceAll('\n', '\x1b[K\r\n');
        socket.write(`\x1b[?2004h\x1b]2;${agent.title()}\x07\x1b[H${rows}\x1b[J`);
      };
      socket
        .setEncoding('utf8')
        .on('data', (bytes) => agent.write(String(bytes)))
        .on('error', () => {});
      agent.onDraw();
    }).listen(path);
    this.defer(() => server.close());
    const connected = once(server, 'connection');
    const exit = async () => (await connected)[0].destroy();
    return {
      agent: Object.assign(agent, { exit }),
      connected,
      command: `'${process.execPath}' '${RELAY}' '${path}'`,
    };
  }

  /** An agent in a tmux session of its own. When it exits it leaves a shell. */
  async tmuxAgent(name: string, style: 'codex' | 'generic' = 'generic') {
    const { agent, connected, command } = await this.relayed(style);
    await this.session(name, 'bash', '-c', `${command}; clear; exec bash --norc`);
    await connected;
    return agent;
  }
}

export const test = base.extend<{ world: World }>({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
  world: async ({}, use) => {
    const world = new World(await freePort());
    await use(world);
    await world.dispose();
  },
});
