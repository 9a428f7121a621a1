import { MAX_ANSWER_BYTES } from '../../../protocol/basics.ts';

/** The start of `text` that fits in `maxBytes` of UTF-8, ending on a whole character. */
export function clip(text: string, maxBytes: number): string {
  if (Buffer.byteLength(text) <= maxBytes) return text;
  // Copied through a buffer, because a slice would keep the whole string alive.
  const kept = Buffer.allocUnsafe(maxBytes);
  return kept.toString('utf8', 0, kept.write(text));
}

/** Text that stops growing at `MAX_ANSWER_BYTES`. */
export class CappedText {
  text = '';
  truncated = false;
  private roomBytes = MAX_ANSWER_BYTES;

  add(more: string): this {
    if (this.truncated) return this;
    const kept = clip(more, this.roomBytes);
    this.text += kept;
    this.roomBytes -= Buffer.byteLength(kept);
    this.truncated = kept.length < more.length;
    return this;
  }
}
