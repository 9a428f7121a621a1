import { execFile } from 'node:child_process';
import { constants, mkdtempSync, openSync, rmSync } from 'node:fs';
import { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PassThrough, type Readable } from 'node:stream';
import { promisify } from 'node:util';

const QUIET_MS = 250;

export interface Pipe {
  readonly reader: Socket;
  readonly writerFd: number;
}

/**
 * Node gives a child sockets for pipes, and on Linux `echo > /dev/stderr` fails on a socket.
 * `null` means that a socket has to do: on another system, or with nowhere to make a FIFO.
 */
export async function openRealPipe(): Promise<Pipe | null> {
  if (process.platform !== 'linux') return null;
  let folder: string | undefined;
  try {
    folder = mkdtempSync(join(tmpdir(), 'jobwire-pipe-'));
    const path = join(folder, 'pipe');
    await promisify(execFile)('mkfifo', [path]);
    const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const writerFd = openSync(path, constants.O_WRONLY);
    return { reader: new Socket({ fd, writable: false }), writerFd };
  } catch {
    return null;
  } finally {
    if (folder) rmSync(folder, { recursive: true, force: true });
  }
}

/**
 * All of a child's output, with back-pressure. A process outside the run can hold the pipe open
 * for ever, so once `over` has resolved, the stream also ends when the pipe is empty and quiet.
 */
export function outputOf(reader: Socket, over: Promise<unknown>): Readable {
  const output = new PassThrough();
  reader.on('error', (error) => output.destroy(error)).pipe(output);
  output.on('close', () => reader.destroy());

  function endWhenQuiet(): void {
    if (reader.destroyed) return;
    const { bytesRead } = reader;
    const wasReading = !reader.isPaused();
    const check = (): void => {
      if (wasReading && reader.bytesRead === bytesRead) {
        reader.destroy();
        output.end();
      }
      endWhenQuiet();
    };
    // The immediate lets the pipe be polled first, in case this process was frozen meanwhile.
    setTimeout(() => setImmediate(check), QUIET_MS).unref();
  }
  over.then(endWhenQuiet, endWhenQuiet);
  return output;
}
