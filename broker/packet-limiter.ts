import { MAX_MESSAGE_BYTES } from '../protocol/basics.ts';

/** Room for the longest topic as well, so that a cut PUBLISH still has too long a payload. */
export const MAX_PACKET_BYTES: number = MAX_MESSAGE_BYTES + 128 * 1024;
/** Past this a packet is not even read to its end. */
export const MAX_SKIPPED_BYTES: number = 32 * 1024 * 1024;
/** For the first packet, whose sender has not logged in. It leaves room for a small will. */
export const MAX_CONNECT_BYTES: number = 16 * 1024;

const PUBLISH = 3;
const MAX_HEADER_BYTES = 5;

function encodeLength(length: number): number[] {
  return length < 128 ? [length] : [(length % 128) | 128, ...encodeLength(length >> 7)];
}

function isWhole(header: readonly number[]): boolean {
  return header.length === MAX_HEADER_BYTES || (header.length > 1 && (header.at(-1) ?? 0) < 128);
}

/**
 * Judges each packet by its fixed header, before any of its body is buffered. A PUBLISH that is
 * too long is cut short and passed on, so that it is rejected and acknowledged like any other bad
 * message: a client that is only disconnected sends it again for ever.
 */
export class PacketLimiter {
  /** The bytes of a header that is not yet whole. None is passed on until it is judged. */
  private readonly header: number[] = [];
  private isFirst = true;
  private passBytes = 0;
  private skipBytes = 0;

  /** Gives the bytes to pass on, or undefined if the connection must be closed. */
  filter(chunk: Buffer): Buffer | undefined {
    const passed: Uint8Array[] = [];
    for (let at = 0; at < chunk.length; ) {
      if (this.passBytes > 0) {
        const body = chunk.subarray(at, at + this.passBytes);
        passed.push(body);
        this.passBytes -= body.length;
        at += body.length;
      } else if (this.skipBytes > 0) {
        const skipped = Math.min(chunk.length - at, this.skipBytes);
        this.skipBytes -= skipped;
        at += skipped;
      } else {
        this.header.push(chunk[at++] ?? 0);
        if (!isWhole(this.header)) continue;
        const [type = 0, ...digits] = this.header.splice(0);
        if (!this.admit(type, digits)) return undefined;
        passed.push(Uint8Array.of(type, ...encodeLength(this.passBytes)));
      }
    }
    return Buffer.concat(passed);
  }

  private admit(type: number, digits: readonly number[]): boolean {
    if ((digits.at(-1) ?? 0) >= 128) return false;
    const length = digits.reduceRight((sum, digit) => sum * 128 + (digit & 127), 0);
    if (length > (type >> 4 === PUBLISH ? MAX_SKIPPED_BYTES : MAX_PACKET_BYTES)) return false;
    if (this.isFirst && length > MAX_CONNECT_BYTES) return false;
    this.isFirst = false;
    this.passBytes = Math.min(length, MAX_PACKET_BYTES);
    this.skipBytes = length - this.passBytes;
    return true;
  }
}
