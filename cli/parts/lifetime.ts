import { type Logger, pino } from 'pino';
import { withAdvice } from '../../store/advice.ts';
import type { PartFlags } from '../flags/parts.ts';
import { goOnWithoutOutput, STOP_SIGNALS } from '../terminal/streams.ts';

/** With this much of the log unread, lines are left out. */
const MAX_UNREAD_BYTES = 1024 * 1024;

function write(line: string): void {
  if (process.stderr.writableLength < MAX_UNREAD_BYTES) process.stderr.write(line);
}

/** What a long-running command has started, and what ends it. */
export class Lifetime {
  readonly log: Logger;
  private readonly closers: (() => unknown)[] = [];
  private readonly ended: Promise<void>;
  end!: () => void;
  private fail!: (error: unknown) => void;

  private constructor(flags: PartFlags, part: string) {
    this.log = pino({ level: flags.logLevel, base: { role: part } }, { write });
    this.ended = new Promise((resolve, reject) => {
      this.end = resolve;
      this.fail = reject;
    });
    this.ended.catch(() => undefined);
  }

  /** Runs until a signal, the parent's death or a failure, and then closes in reverse order. */
  static async run(
    flags: PartFlags,
    part: string,
    start: (life: Lifetime) => Promise<void>,
  ): Promise<void> {
    goOnWithoutOutput();
    const life = new Lifetime(flags, part);
    for (const event of [...STOP_SIGNALS, 'disconnect']) process.once(event, life.end);
    // The parent may have died while this process was loading.
    if (process.send && !process.connected) return;
    try {
      await start(life);
      await life.ended;
    } catch (error) {
      throw withAdvice(error);
    } finally {
      for (const close of life.closers.reverse()) await close();
      if (process.connected) process.disconnect();
    }
  }

  /** Waits for a step of the start that may never come. False if the end came first. */
  reaches(step: Promise<unknown>): Promise<boolean> {
    return Promise.race([step.then(() => true), this.ended.then(() => false)]);
  }

  onClose(close: () => unknown): void {
    this.closers.push(close);
  }

  /** A part whose failure ends the whole. */
  supervise(part: { finished: Promise<void>; stop(): Promise<void> }): void {
    part.finished.catch(this.fail);
    this.onClose(() => part.stop());
  }
}
