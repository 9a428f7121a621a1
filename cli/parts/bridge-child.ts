import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Logger } from 'pino';
import { EXIT_STATUS } from '../../protocol/errors.ts';
import { SELF } from '../self.ts';

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 10_000;
const STOP_MS = 5000;
const REPLACED = EXIT_STATUS.CONFLICT;

/** The bridge as a child that is started again when it dies, and that leaves when we do. */
export class BridgeChild {
  private child: ChildProcess | undefined;
  private retry: NodeJS.Timeout | undefined;
  private retryMs = FIRST_RETRY_MS;
  private stopping = false;

  constructor(
    private readonly args: readonly string[],
    private readonly env: NodeJS.ProcessEnv,
    private readonly log: Logger,
  ) {}

  /** Tells whether it came up. */
  start(): Promise<boolean> {
    const [node, bin] = SELF;
    // The IPC channel carries nothing: its closing tells the child that we are gone.
    const child = spawn(node, [bin, 'bridge', ...this.args], {
      env: this.env,
      // In a session of its own, a terminal's signals miss the tmux commands that it is running.
      detached: true,
      stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
    });
    const startedAtMs = performance.now();
    this.child = child;
    return new Promise((resolve) => {
      child.stdout?.on('data', () => resolve(true));
      child.on('error', () => undefined);
      child.once('close', (status, signal) => {
        resolve(false);
        this.child = undefined;
        if (this.stopping || status === REPLACED) return;
        if (performance.now() - startedAtMs > LAST_RETRY_MS) this.retryMs = FIRST_RETRY_MS;
        this.retry = setTimeout(() => {
          this.log.warn({ status, signal }, 'the bridge ended; starting it again');
          void this.start();
        }, this.retryMs);
        this.retryMs = Math.min(2 * this.retryMs, LAST_RETRY_MS);
      });
    });
  }

  async stop(): Promise<void> {
    this.stopping = true;
    clearTimeout(this.retry);
    const child = this.child;
    if (!child) return;
    const timer = setTimeout(() => child.kill('SIGKILL'), STOP_MS);
    child.kill('SIGTERM');
    await once(child, 'close');
    clearTimeout(timer);
  }
}
