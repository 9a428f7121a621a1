import { afterMs, withCleanUp } from '../../client/promises.ts';
import type { Limits } from '../../protocol/limits.ts';
import type { Beat } from '../../protocol/runs.ts';
import type { Usage } from '../../protocol/usage.ts';
import { Wakeup } from '../../protocol/wakeup.ts';
import { CappedText } from './decoders/capped-text.ts';

const CHECKPOINT_MS = 1000;
const QUIET_MS = 5000;
const STDERR_BYTES = 16 * 1024;
/** JSON can make six bytes of one character, and a beat must fit in a message. */
const MAX_TEXT_LENGTH = 128 * 1024;

/** The heartbeats of one attempt. Each carries what is new, so cost grows as the reply does. */
export class Beats {
  private readonly quietMs: number;
  private readonly wakeup = new Wakeup();
  private readonly reply = new CappedText();
  private readonly done: Promise<void>;
  private sentLength = 0;
  private seq = 0;
  private stderrEnd = Buffer.alloc(0);
  private news: Pick<Beat, 'progress' | 'usage' | 'stderr' | 'stall' | 'unstored_input'> = {
    progress: false,
  };
  private closing = false;
  private abandoned = false;

  constructor(
    private readonly deliver: (beat: Beat) => Promise<void>,
    private readonly attempt: number,
    limits: Limits,
  ) {
    this.quietMs = Math.min(QUIET_MS, limits.heartbeat_timeout_ms / 4, limits.idle_timeout_ms / 4);
    this.done = this.loop();
  }

  progress(text: string): void {
    this.news.progress = true;
    this.news.stall = undefined;
    const first = this.reply.text === '' && text !== '';
    this.reply.add(text);
    if (first) this.sendSoon();
  }

  stderr(chunk: Buffer): void {
    this.stderrEnd = Buffer.concat([this.stderrEnd, chunk]).subarray(-STDERR_BYTES);
    this.news.stderr = this.stderrEnd.toString();
  }

  usage(usage: Usage): void {
    this.news.usage = usage;
  }

  stall(stall: Beat['stall']): void {
    this.news.stall = stall;
    this.sendSoon();
  }

  unstoredInput(): void {
    this.news.unstored_input = true;
    this.sendSoon();
  }

  sendSoon(): void {
    this.wakeup.ring();
  }

  /** Sends what is left, and tells whether it was taken within `patienceMs`. */
  async close(patienceMs: number): Promise<boolean> {
    this.closing = true;
    this.sendSoon();
    const sent = await withCleanUp<boolean>((resolve, _reject, later) => {
      later(afterMs(patienceMs, () => resolve(false)));
      void this.done.then(() => resolve(true));
    });
    this.abandoned = true;
    return sent;
  }

  private get hasNews(): boolean {
    return Object.values(this.news).some(Boolean) || this.sentLength < this.reply.text.length;
  }

  private async loop(): Promise<void> {
    let sentAtMs = performance.now();
    while (!this.abandoned && (!this.closing || this.hasNews)) {
      const behind = this.reply.text.length - this.sentLength >= MAX_TEXT_LENGTH;
      if (!behind && !this.closing) await this.wakeup.sleep(Math.min(CHECKPOINT_MS, this.quietMs));
      if (!this.hasNews && performance.now() - sentAtMs < this.quietMs) continue;
      await this.send(this.take());
      sentAtMs = performance.now();
    }
  }

  private take(): Beat {
    let end = Math.min(this.sentLength + MAX_TEXT_LENGTH, this.reply.text.length);
    if ((this.reply.text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    const text = this.reply.text.slice(this.sentLength, end) || undefined;
    const beat = { attempt: this.attempt, seq: ++this.seq, ...this.news, text };
    this.sentLength = end;
    this.news = { progress: false };
    return beat;
  }

  /** The same beat until it is taken, so the checkpoints have no gap. */
  private async send(beat: Beat): Promise<void> {
    while (!this.abandoned) {
      try {
        return await this.deliver(beat);
      } catch {
        await this.wakeup.sleep(CHECKPOINT_MS / 4);
      }
    }
  }
}
