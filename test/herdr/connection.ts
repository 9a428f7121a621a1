import type { Socket } from 'node:net';
import { type LineKind, violationIn } from './schema.ts';

const MAX_LINE_BYTES = 1024 * 1024;
const UNFINISHED_LINE_MS = 5000;

/** herdr's framing: one request a connection. Every line that goes out is checked. */
export class Connection {
  /** The request's id, which replies repeat. */
  id = '';
  readonly socket: Socket;
  private readonly violations: string[];

  constructor(socket: Socket, violations: string[], onLine: (line: string) => void) {
    this.socket = socket;
    this.violations = violations;
    let received = Buffer.alloc(0);
    let complete = false;
    const timer = setTimeout(() => socket.destroy(), UNFINISHED_LINE_MS);
    socket.on('error', () => socket.destroy()).on('close', () => clearTimeout(timer));
    socket.on('end', () => socket.destroy());
    socket.on('data', (chunk: Buffer) => {
      if (complete) return void socket.destroy();
      received = Buffer.concat([received, chunk]);
      const end = received.indexOf('\n');
      if (end === 0 || (end < 0 ? received.length : end) > MAX_LINE_BYTES) socket.destroy();
      else if (end > 0) {
        complete = true;
        clearTimeout(timer);
        onLine(received.toString('utf8', 0, end));
        if (end + 1 < received.length && !socket.writableEnded) socket.destroy();
      }
    });
  }

  get open() {
    return this.socket.writable;
  }

  acknowledge(result: object) {
    this.send('success_response', { id: this.id, result });
  }

  reply(result: object) {
    this.acknowledge(result);
    this.socket.end();
  }

  fail(code: string, id = this.id) {
    this.send('error_response', { id, error: { code, message: code.replaceAll('_', ' ') } });
    this.socket.end();
  }

  event(line: { event: string; data: object }) {
    this.send(line.event.includes('.') ? 'subscription_event' : 'event', line);
  }

  private send(kind: LineKind, line: object) {
    const text = JSON.stringify(line);
    const violation = violationIn(kind, JSON.parse(text));
    if (violation) this.violations.push(violation);
    if (this.open) this.socket.write(`${text}\n`);
  }
}
