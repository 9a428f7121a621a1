import { checkMessage, type JournalEntry } from '../protocol/journal.ts';
import type { Rejection } from '../protocol/state.ts';
import type { Topics } from '../protocol/topics.ts';
import type { Store } from './store.ts';

type Sender = Pick<JournalEntry & { type: 'report' }, 'sender' | 'worker'>;

const MAX_BATCH_BYTES = 1024 * 1024;

/**
 * Every message enters the journal here. Those that arrive together share a write: with a sync
 * for each, the mesh takes a tenth as many.
 */
export class Intake {
  private gathering: { readonly entries: JournalEntry[]; bytes: number } | undefined;
  private lastWrite: Promise<{ cause: unknown } | undefined> = Promise.resolve(undefined);

  constructor(
    private readonly store: Pick<Store, 'append'>,
    private readonly topics: Topics,
  ) {}

  /**
   * Checks a message and journals it, if its topic is one that is journalled. Calls settle in
   * their order. Resolves with the rejection of a bad message. Rejects if a good one could not be
   * stored: then it must not be acknowledged (P1). A report is stamped with its sender, if that is known.
   * `beside` is stored with it, even with a bad one.
   */
  async admit(
    topic: string,
    payload: Uint8Array,
    from: Sender = {},
    beside?: JournalEntry,
  ): Promise<Rejection | undefined> {
    const parsed = this.topics.parse(topic);
    const checked = parsed && checkMessage(parsed, payload);
    if (checked && 'value' in checked) {
      const entry = checked.value;
      if (entry.type === 'report') Object.assign(entry, from);
      this.gather(entry, payload.length);
    }
    if (beside) this.gather(beside, payload.length);
    const failure = await this.lastWrite;
    if (beside && failure) throw failure.cause;
    if (checked && 'problem' in checked) return { ...checked.problem, topic };
    if (checked && failure) throw failure.cause;
    return undefined;
  }

  private gather(entry: JournalEntry, bytes: number): void {
    if (!this.gathering || this.gathering.bytes > MAX_BATCH_BYTES) {
      this.gathering = { entries: [], bytes: 0 };
      this.lastWrite = this.write(this.gathering.entries);
    }
    this.gathering.entries.push(entry);
    this.gathering.bytes += bytes;
  }

  private async write(entries: JournalEntry[]): Promise<{ cause: unknown } | undefined> {
    await new Promise((resolve) => setImmediate(resolve));
    if (this.gathering?.entries === entries) this.gathering = undefined;
    try {
      await this.store.append(entries);
      return undefined;
    } catch (cause) {
      return { cause };
    }
  }
}
