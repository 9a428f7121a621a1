import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

/** Polls until `check` gives something truthy, and gives that. A throw counts as "not yet". */
export async function until<T>(check: () => T | Promise<T>, timeoutMs = 30_000) {
  const giveUpAt = Date.now() + timeoutMs;
  const caller = new Error(`still not so after ${timeoutMs} ms: ${check}`);
  for (;;) {
    try {
      const found = await check();
      if (found) return found as NonNullable<T>;
    } catch (error) {
      caller.cause = error;
    }
    if (Date.now() > giveUpAt) throw caller;
    await sleep(40);
  }
}

const BLOCK_PORTS = 200;
let block: Promise<number> | undefined;
let nextPort = 0;

/** Gives a server that listens there, or nothing if the port is taken. */
function occupy(port: number) {
  const server = createServer().listen(port, '127.0.0.1');
  return once(server, 'listening').then(
    () => server,
    () => undefined,
  );
}

/** A block belongs to the process that listens on its first port, until that process ends. */
async function claimBlock() {
  for (let at = process.pid; ; at++) {
    const first = 10_000 + (at % 100) * BLOCK_PORTS;
    if ((await occupy(first))?.unref()) return first;
  }
}

/** Below the range that the system hands out, and in a block of this worker's own. */
export async function freePort() {
  block ??= claimBlock();
  for (;;) {
    const port = (await block) + 1 + (nextPort++ % (BLOCK_PORTS - 1));
    const server = await occupy(port);
    if (!server) continue;
    await new Promise((resolve) => server.close(resolve));
    return port;
  }
}

export class Running {
  stdout = '';
  stderr = '';
  code: number | null | undefined;
  readonly child: ChildProcess;
  readonly done: Promise<this>;

  constructor(argv: string[], options: { env?: any; cwd?: string; input?: string | Buffer } = {}) {
    this.child = spawn(argv[0], argv.slice(1), { env: options.env, cwd: options.cwd });
    this.child.stdout?.setEncoding('utf8').on('data', (text) => (this.stdout += text));
    this.child.stderr?.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    this.child.stdin?.on('error', () => {}).end(options.input);
    this.done = once(this.child, 'close').then(([code]) => Object.assign(this, { code }));
  }

  get lines() {
    return this.stdout.split('\n').filter(Boolean);
  }

  get json() {
    return JSON.parse(this.stdout);
  }

  get jsonLines() {
    return this.lines.map((line) => JSON.parse(line));
  }

  async ready(sign: RegExp = /ready/) {
    await until(() => sign.test(this.stdout) || this.code !== undefined);
    if (!sign.test(this.stdout))
      throw new Error(`exited ${this.code}: ${this.stderr}${this.stdout}`);
    return this;
  }

  signal(name: NodeJS.Signals) {
    this.child.kill(name);
  }

  async kill(name: NodeJS.Signals = 'SIGKILL') {
    const { child } = this;
    if (child.exitCode !== null || child.signalCode !== null) return;
    const exited = once(child, 'exit');
    child.kill(name);
    child.kill('SIGCONT');
    await exited;
    // Its code and last words come a moment later, unless a child of it still holds the pipes.
    if (name !== 'SIGKILL') await Promise.race([this.done, sleep(2000)]);
  }
}
