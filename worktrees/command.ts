import { Readable } from 'node:stream';
import stripAnsi from 'strip-ansi';
import { startCommand } from '../client/processes/command.ts';
import { inheritedVariables } from '../client/processes/environment.ts';
import {
  type CodeOptions,
  DEFAULT_CHECK_TIMEOUT_MS,
  MAX_CHECK_OUTPUT_BYTES,
} from '../protocol/chores.ts';
import { formatDuration } from '../protocol/durations.ts';

/** The first lines often have the cause, and the last ones the summary. */
const HEAD_BYTES = MAX_CHECK_OUTPUT_BYTES / 4;
const TAIL_BYTES = MAX_CHECK_OUTPUT_BYTES - HEAD_BYTES;
/** V2: a command that is killed from outside runs again. One that is killed each time has failed. */
const MAX_RUNS = 4;
/** How a shell tells that its command got SIGKILL or SIGTERM. */
const KILLED_STATUSES = [137, 143];

export interface Shell {
  readonly variables: Readonly<Record<string, string>>;
  readonly watchdogArgv: readonly string[];
  readonly signal: AbortSignal;
}

export interface Ran {
  /** How it failed, or null. */
  readonly failure: string | null;
  readonly output: string;
  readonly wasKilled?: boolean;
}

/** A short limit is meant for the check, and not for installing what that needs. */
export function setupTimeoutOf({ check }: CodeOptions): number {
  return Math.max(check?.timeout_ms ?? 0, DEFAULT_CHECK_TIMEOUT_MS);
}

async function boundedText(stream: Readable): Promise<string> {
  let head = Buffer.alloc(0);
  let tail = Buffer.alloc(0);
  let total = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    const room = HEAD_BYTES - head.length;
    total += chunk.length;
    head = Buffer.concat([head, chunk.subarray(0, room)]);
    tail = Buffer.concat([tail, chunk.subarray(room)]).subarray(-TAIL_BYTES);
  }
  const left = total - head.length - tail.length;
  const gap = Buffer.from(left > 0 ? `\n[jobwire: ${left} bytes are left out]\n` : '');
  return stripAnsi(Buffer.concat([head, gap, tail]).toString());
}

/** Runs a user's command under `sh`. All that it starts ends with it, or with this process. */
export async function runCommand(
  command: string,
  {
    folder,
    timeoutMs,
    variables,
    watchdogArgv,
    signal,
  }: Shell & { folder: string; timeoutMs: number },
): Promise<Ran> {
  signal.throwIfAborted();
  const running = await startCommand(['/bin/sh', '-c', 'exec /bin/sh -c "$0" 2>&1', command], {
    cwd: folder,
    env: { ...inheritedVariables(), ...variables },
    input: Readable.from([]),
    watchdogArgv,
  });
  let isLate = false;
  const stop = (): void => void running.stop();
  const timer = setTimeout(() => {
    isLate = true;
    stop();
  }, timeoutMs);
  signal.addEventListener('abort', stop);
  if (signal.aborted) stop();
  const [output, exit] = await Promise.all([boundedText(running.stdout), running.exited]).finally(
    () => {
      clearTimeout(timer);
      signal.removeEventListener('abort', stop);
    },
  );
  signal.throwIfAborted();
  if (isLate) return { failure: `ran over its limit of ${formatDuration(timeoutMs)}`, output };
  const failure = exit.signal
    ? `was ended by ${exit.signal}`
    : exit.code === 0
      ? null
      : `exited with status ${exit.code}`;
  return {
    failure,
    output,
    wasKilled: exit.signal !== null || KILLED_STATUSES.includes(exit.code ?? 0),
  };
}

/** Runs `attempt` again for as long as its command is killed from outside. */
export async function unlessKilled(attempt: () => Promise<Ran>): Promise<Ran> {
  for (let runs = 1; ; runs++) {
    const ran = await attempt();
    if (!ran.wasKilled || runs === MAX_RUNS) return ran;
  }
}
