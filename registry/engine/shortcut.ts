import type { JournalEntry } from '../../protocol/journal.ts';
import type { Store } from '../../store/store.ts';

/** Tells whether it has applied and committed the entries. */
type Take = (entries: readonly JournalEntry[]) => Promise<boolean>;

/**
 * The way into the store for a broker in the registry's process. While the registry rests with
 * the journal read, entries may go straight into a commit: one sync in place of two. They are
 * acknowledged only after it (P1). If it fails they go to the journal, ahead of later ones.
 * Without it a result takes 30% longer to reach its waiter.
 */
export class Shortcut {
  private take: Take | undefined;
  private taking: Promise<boolean> | undefined;
  private hasUnread = false;

  constructor(private readonly store: Pick<Store, 'append'>) {}

  async append(entries: readonly JournalEntry[]): Promise<void> {
    if (this.taking) {
      await this.taking;
    } else if (this.take && !this.hasUnread) {
      this.taking = this.take(entries);
      const isCommitted = await this.taking;
      this.taking = undefined;
      if (isCommitted) return;
    }
    this.hasUnread = true;
    await this.store.append(entries);
  }

  /** For a registry whose last pass read the journal to its end. */
  open(take: Take): void {
    this.take = take;
  }

  /** Before each pass, whose read finds all that was appended until then. */
  async close(): Promise<void> {
    this.take = undefined;
    await this.taking;
    this.hasUnread = false;
  }
}
