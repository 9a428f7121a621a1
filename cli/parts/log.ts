import { type Logger, pino } from 'pino';

/** With this much of the log unread, lines are left out. */
const MAX_UNREAD_BYTES = 1024 * 1024;

/** JSON lines on stderr. They wait until the messages at hand are sent, and go in one write. */
export function openLog(level: string, role: string): Logger {
  let lines = '';
  const flush = (): void => {
    if (lines && process.stderr.writableLength < MAX_UNREAD_BYTES) process.stderr.write(lines);
    lines = '';
  };
  const write = (line: string): void => {
    if (!lines) setTimeout(flush).unref();
    lines += line;
  };
  process.on('exit', flush);
  return pino({ level, base: { role } }, { write });
}
