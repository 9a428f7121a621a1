import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync } from 'node:fs';
import type { Socket } from 'node:net';
import type { Readable, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { JobwireError } from '../../protocol/errors.ts';
import { openRealPipe, outputOf } from './output-pipe.ts';
import { startWatchdog, type Watchdog } from './start-watchdog.ts';
import { signalIfThere } from './sweep.ts';

export const DEFAULT_GRACE_MS = 5000;
/** How long a filter that the command left behind, such as `tee`, gets to finish its output. */
const LINGER_MS = 250;

export interface CommandOptions {
  /** Starts `watchdog.ts` as built, such as `[process.execPath, '/path/watchdog.cjs']`. */
  readonly watchdogArgv: readonly string[];
  readonly cwd?: string;
  readonly env?: NodeJS.ProcessEnv;
  /** What the command reads, in place of our stdin. */
  readonly input?: AsyncIterable<Buffer>;
  /** The time between SIGTERM and SIGKILL. */
  readonly graceMs?: number;
  /** Where the command's stderr goes; by default to ours. */
  readonly stderr?: Writable;
  readonly onStderr?: (chunk: Buffer) => void;
}

export interface Exit {
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
  /** Processes of the run that even SIGKILL did not end, such as those under `sudo`. */
  readonly survivors: readonly number[];
}

export interface RunningCommand {
  readonly pid: number;
  /** The command blocks while this is not read. It can still hold output after `exited`. */
  readonly stdout: Readable;
  /** Resolves when the command and all that it started have ended, and stderr is passed on. */
  readonly exited: Promise<Exit>;
  /** Signals the command's process group, as a terminal would. Does nothing after its exit. */
  signal(name: NodeJS.Signals): void;
  /** SIGTERM to every process of the run, then SIGKILL after the grace. */
  stop(): Promise<Exit>;
}

function explain(cause: unknown, program: string, cwd: string | undefined): JobwireError {
  const { code, message } = cause as NodeJS.ErrnoException;
  const refusal = (reason: string): JobwireError =>
    new JobwireError('CANNOT_RUN', `Cannot run "${program}": ${reason}.`, { cause });
  if (cwd !== undefined && !existsSync(cwd)) return refusal(`the folder ${cwd} does not exist`);
  if (code === 'EACCES') return refusal('it is not an executable file. Try chmod +x');
  if (code === 'E2BIG') return refusal('its arguments are too long. Pass the prompt on stdin');
  if (code !== 'ENOENT') return refusal(message);
  const advice = 'Check its name, PATH and any #! line. For pipes or variables, use sh -c.';
  return new JobwireError('CANNOT_RUN', `Command not found: "${program}". ${advice}`, {
    cause,
  });
}

/** A sink that has closed must not block the command, so failed writes are passed over. */
async function passStderr(stderr: Readable, options: CommandOptions): Promise<void> {
  const sink = options.stderr ?? process.stderr;
  for await (const chunk of stderr) {
    options.onStderr?.(chunk);
    await new Promise((resolve) => sink.write(chunk, resolve));
  }
}

function supervise(
  child: ChildProcess,
  readers: { stdout: Socket; stderr: Socket },
  watchdog: Watchdog,
  options: CommandOptions,
): RunningCommand {
  const pid = child.pid as number;
  const over = once(child, 'exit').then(async ([code, signal]): Promise<Exit> => {
    if (!readers.stdout.destroyed) {
      const limit = { signal: AbortSignal.timeout(LINGER_MS) };
      await once(readers.stdout, 'close', limit).catch(() => {});
    }
    return { code, signal, survivors: await watchdog.release() };
  });
  const stderrPassed = passStderr(outputOf(readers.stderr, over), options);
  const exited = Promise.all([over, stderrPassed]).then(([exit]) => exit);
  return {
    pid,
    stdout: outputOf(readers.stdout, over),
    exited,
    signal(name: NodeJS.Signals): void {
      // Once the child is reaped, its pid may be someone else's.
      if (child.exitCode === null && child.signalCode === null) signalIfThere(-pid, name);
    },
    async stop(): Promise<Exit> {
      const survivors = await watchdog.release();
      return survivors.includes(pid) ? { code: null, signal: null, survivors } : over;
    },
  };
}

/**
 * Starts a command, without a shell, so that none of its processes outlives it or this process.
 * It reads our stdin, but in a session of its own: a terminal's Ctrl-C reaches it only through
 * `signal`, and it cannot open `/dev/tty`.
 */
export async function startCommand(
  argv: readonly string[],
  options: CommandOptions,
): Promise<RunningCommand> {
  const [program = '', ...args] = argv;
  if (program === '') throw new JobwireError('CANNOT_RUN', 'Name a command to run.');
  const watchdog = await startWatchdog(options.watchdogArgv, options.graceMs ?? DEFAULT_GRACE_MS);
  const [out, err] = await Promise.all([openRealPipe(), openRealPipe()]);
  try {
    const child = spawn(program, args, {
      cwd: options.cwd,
      env: { ...(options.env ?? process.env), ...watchdog.mark },
      detached: true,
      stdio: [options.input ? 'pipe' : 'inherit', out?.writerFd ?? 'pipe', err?.writerFd ?? 'pipe'],
    });
    if (child.pid === undefined) throw (await once(child, 'error'))[0];
    watchdog.adopt(child.pid);
    // A command need not read its input.
    if (options.input && child.stdin) pipeline(options.input, child.stdin).catch(() => undefined);
    const stdout = out?.reader ?? (child.stdout as Socket);
    const stderr = err?.reader ?? (child.stderr as Socket);
    return supervise(child, { stdout, stderr }, watchdog, options);
  } catch (cause) {
    for (const pipe of [out, err]) pipe?.reader.destroy();
    await watchdog.release();
    throw explain(cause, program, options.cwd);
  } finally {
    for (const pipe of [out, err]) if (pipe) closeSync(pipe.writerFd);
  }
}
