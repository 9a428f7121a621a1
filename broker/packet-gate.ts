import { MAX_MESSAGE_BYTES } from '../protocol/basics.ts';

/** Room for the longest topic as well, so that a cut PUBLISH still has too long a payload. */
export const MAX_PACKET_BYTES: number = MAX_MESSAGE_BYTES + 128 * 1024;
/** Past this a packet is not even read to its end. */
export const MAX_SKIPPED_BYTES: number = 32 * 1024 * 1024;
/** For the first packet, whose sender is still a stranger. It leaves room for a small will. */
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
export class PacketGate {
  /** The bytes of a header that is not yet whole. None is passed on until it is judged. */
  #header: number[] = [];
  #isFirst = true;
  #passBytes = 0;
  #skipBytes = 0;

  /** Gives the bytes to pass on, or undefined if the connection must be closed. */
  filter(chunk: Buffer): Buffer | undefined {
    const passed: Uint8Array[] = [];
    // From here up to `at` the chunk goes through as it is, which is nearly always all of it.
    let from = 0;
    let at = 0;
    const leaveOut = (start: number): void => {
      if (start > from) passed.push(chunk.subarray(from, start));
      from = at;
    };
    while (at < chunk.length) {
      const start = at;
      if (this.#passBytes > 0) {
        at = Math.min(chunk.length, at + this.#passBytes);
        this.#passBytes -= at - start;
      } else if (this.#skipBytes > 0) {
        at = Math.min(chunk.length, at + this.#skipBytes);
        this.#skipBytes -= at - start;
        leaveOut(start);
      } else {
        while (at < chunk.length && !isWhole(this.#header)) this.#header.push(chunk[at++] ?? 0);
        if (!isWhole(this.#header)) {
          leaveOut(start);
          break;
        }
        const header = this.#header;
        if (!this.#admit()) return undefined;
        if (this.#skipBytes === 0 && header.length === at - start) continue;
        leaveOut(start);
        passed.push(Uint8Array.of(header[0] ?? 0, ...encodeLength(this.#passBytes)));
      }
    }
    return from === 0 ? chunk : Buffer.concat([...passed, chunk.subarray(from)]);
  }

  #admit(): boolean {
    const [type = 0, ...digits] = this.#header;
    if ((digits.at(-1) ?? 0) >= 128) return false;
    const length = digits.reduceRight((sum, digit) => sum * 128 + (digit & 127), 0);
    if (length > (type >> 4 === PUBLISH ? MAX_SKIPPED_BYTES : MAX_PACKET_BYTES)) return false;
    if (this.#isFirst && length > MAX_CONNECT_BYTES) return false;
    this.#isFirst = false;
    this.#passBytes = Math.min(length, MAX_PACKET_BYTES);
    this.#skipBytes = length - this.#passBytes;
    this.#header = [];
    return true;
  }
}
