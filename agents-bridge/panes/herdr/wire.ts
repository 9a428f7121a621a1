import { connect, type Socket } from 'node:net';
import { z } from 'zod';
import { errorReply } from './records.ts';

const MAX_REQUEST_BYTES = 1024 * 1024;
const MAX_REPLY_CHARS = 16 * 1024 * 1024;
/** Any other error, such as a full backlog or no permission, may come from a live server. */
const NOBODY_LISTENS = new Set(['ENOENT', 'ENOTDIR', 'ECONNREFUSED']);

export type Failure =
  | { readonly kind: 'refused'; readonly code: string; readonly why: string }
  /** `down` and `unsent` never reached herdr. `silent` and `broken` may have. */
  | { readonly kind: 'down' | 'unsent' | 'silent' | 'broken'; readonly why: string };

export type Answer<T> = { readonly kind: 'ok'; readonly value: T } | Failure;

export interface Request<T> {
  readonly method: string;
  readonly params: object;
  readonly result: z.ZodType<T>;
}

export function requestLine(method: string, params: object): string {
  return `${JSON.stringify({ id: 'jobwire', method, params })}\n`;
}

/** The write side stays open and silent: herdr takes EOF or one more byte for a hang-up. */
export function send(socketPath: string, line: string): Socket {
  const socket = connect({ path: socketPath }, () => socket.write(line));
  return socket.setEncoding('utf8');
}

/** One request on a connection of its own, which alone ties the reply to it. Never rejects. */
export function call<T>(
  socketPath: string,
  request: Request<T>,
  limitMs: number,
): Promise<Answer<T>> {
  const line = requestLine(request.method, request.params);
  if (Buffer.byteLength(line) > MAX_REQUEST_BYTES) {
    const why = 'herdr takes no request above 1 MiB. Put the text in a file and name that.';
    return Promise.resolve({ kind: 'unsent', why });
  }
  return new Promise((resolve) => {
    const socket = send(socketPath, line);
    let connected = false;
    let received = '';
    const finish = (answer: Answer<T>): void => {
      clearTimeout(timer);
      socket.destroy();
      resolve(answer);
    };
    const fail = (kind: Exclude<Failure['kind'], 'refused'>, what: string): void =>
      finish({ kind, why: `herdr at ${socketPath} ${what}` });
    const timer = setTimeout(() => fail('silent', 'did not answer in time'), limitMs);
    socket.on('connect', () => {
      connected = true;
    });
    socket.on('data', (chunk: string) => {
      const end = chunk.indexOf('\n');
      received += end < 0 ? chunk : chunk.slice(0, end);
      if (received.length > MAX_REPLY_CHARS) fail('broken', 'sent an oversized reply');
      else if (end >= 0) finish(decode(received, request));
    });
    socket.on('error', (error: NodeJS.ErrnoException) => {
      if (connected) fail('broken', `dropped the connection (${error.code})`);
      else if (NOBODY_LISTENS.has(error.code ?? '')) fail('down', 'is not running');
      else fail('unsent', `cannot be reached (${error.code})`);
    });
    socket.on('close', () => fail('broken', 'hung up without an answer'));
  });
}

function decode<T>(line: string, request: Request<T>): Answer<T> {
  try {
    const reply: unknown = JSON.parse(line);
    const error = errorReply.safeParse(reply).data?.error;
    if (error) {
      return { kind: 'refused', code: error.code, why: `herdr: ${error.message} (${error.code})` };
    }
    const { result } = z.object({ result: z.unknown() }).parse(reply);
    return { kind: 'ok', value: request.result.parse(result) };
  } catch {
    const why = `the answer to ${request.method} is not in the form of herdr 0.8 or 0.9`;
    return { kind: 'broken', why };
  }
}
