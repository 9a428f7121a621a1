import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { MAX_PROMPT_BYTES } from '../../protocol/basics.ts';

/** A piped prompt is there within this time. Other input is not waited for. */
const READ_AHEAD_MS = 200;

/** Piped input that can be stored as the prompt and given to each attempt, while it is small. */
export class RecordedInput {
  private readonly source: AsyncIterator<Buffer>;
  private chunks: Buffer[] = [];
  private dropped = 0;
  private bytes = 0;
  private ended = false;
  private reading: Promise<void> | undefined;
  private onBegin = (): void => {};
  /** Resolves at the first byte. */
  readonly begun = new Promise<void>((resolve) => {
    this.onBegin = resolve;
  });

  constructor(source: Readable) {
    this.source = source[Symbol.asyncIterator]();
  }

  /** False once more has been read than is kept: another attempt would get only the rest. */
  get canReplay(): boolean {
    return this.dropped === 0;
  }

  get isEmpty(): boolean {
    return this.bytes === 0;
  }

  /** All of the input, if it ends soon and is small enough. */
  async readAhead(): Promise<Buffer | undefined> {
    const late = sleep(READ_AHEAD_MS, 'late', { ref: false });
    while (!this.ended && this.bytes <= MAX_PROMPT_BYTES) {
      if ((await Promise.race([this.read(), late])) === 'late') return undefined;
    }
    return this.ended ? Buffer.concat(this.chunks) : undefined;
  }

  async *replay(): AsyncGenerator<Buffer> {
    for (let at = 0; ; at++) {
      while (at >= this.dropped + this.chunks.length && !this.ended) await this.read();
      const chunk = this.chunks[at - this.dropped];
      if (!chunk) return;
      if (this.bytes > MAX_PROMPT_BYTES)
        this.dropped += this.chunks.splice(0, at - this.dropped + 1).length;
      yield chunk;
    }
  }

  private read(): Promise<void> {
    this.reading ??= this.source.next().then(
      (next) => this.keep(next.done ? undefined : next.value),
      () => this.keep(undefined),
    );
    return this.reading;
  }

  private keep(chunk: Buffer | undefined): void {
    this.reading = undefined;
    this.ended = chunk === undefined;
    if (chunk) this.chunks.push(chunk);
    this.bytes += chunk?.length ?? 0;
    if (chunk) this.onBegin();
  }
}
