import type { Decoder, StreamEvent } from './events.ts';
import { parseFields } from './fields.ts';
import { MAX_LINE_BYTES, MAX_STRING_BYTES } from './limits.ts';
import { type Dialect, Transcript } from './transcript.ts';

const NEWLINE = 0x0a;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const LETTER_U = 0x75;

/**
 * Collects one line, and cuts its overlong strings so that it still parses. Dropping such a line
 * would lose the very result, or end of a tool call, that it announces.
 */
class Line {
  // The system backs only the pages that get written.
  private readonly bytes = Buffer.allocUnsafeSlow(MAX_LINE_BYTES);
  private length = 0;
  private inString = false;
  private stringBytes = 0;
  private afterBackslash = false;
  private hexDigitsLeft = 0;

  add(piece: Uint8Array): void {
    for (let at = 0; at < piece.length && this.length <= MAX_LINE_BYTES; at++) {
      const byte = piece[at] as number;
      if (this.keeps(byte)) this.bytes[this.length++] = byte;
    }
  }

  /** The line, or `null` if it did not fit. Starts the next one. */
  take(): string | null {
    const length = this.length;
    this.length = this.stringBytes = this.hexDigitsLeft = 0;
    this.inString = this.afterBackslash = false;
    return length > MAX_LINE_BYTES ? null : this.bytes.toString('utf8', 0, length);
  }

  /** An escape counts as one byte, so it is kept or cut whole. */
  private keeps(byte: number): boolean {
    if (this.afterBackslash) {
      this.afterBackslash = false;
      if (byte === LETTER_U) this.hexDigitsLeft = 4;
    } else if (this.hexDigitsLeft > 0) {
      this.hexDigitsLeft--;
    } else if (byte === QUOTE) {
      this.inString = !this.inString;
      this.stringBytes = 0;
    } else if (this.inString) {
      this.afterBackslash = byte === BACKSLASH;
      this.stringBytes++;
    }
    return this.stringBytes <= MAX_STRING_BYTES;
  }
}

/** Decodes a stream of one JSON object a line. Other lines give no event. */
export function jsonLinesDecoder(dialect: Dialect): Decoder {
  const transcript = new Transcript();
  const read = dialect(transcript);
  const line = new Line();

  function finishLine(): StreamEvent[] {
    const text = line.take();
    if (text === null) return transcript.during(() => transcript.progress());
    const event = parseFields(text);
    return event ? transcript.during(() => read(event)) : [];
  }

  return {
    push(chunk: Uint8Array): StreamEvent[] {
      const events: StreamEvent[][] = [];
      let start = 0;
      for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
        line.add(chunk.subarray(start, end));
        events.push(finishLine());
        start = end + 1;
      }
      line.add(chunk.subarray(start));
      return events.flat();
    },
    end: () => [...finishLine(), ...transcript.end()],
    graceMs: () => transcript.graceMs,
  };
}
