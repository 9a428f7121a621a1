import type { Logger } from 'pino';
import { messageOf } from '../protocol/errors.ts';
import { withAdvice } from '../store/advice.ts';
import type { Store } from '../store/store.ts';

/** Longer than clients take to try again, so a store that takes only small writes stays out. */
const QUIET_MS = 1000;

/**
 * J9: while the broker turns reports away, an agent's silence proves nothing. The registry may
 * not notice by itself, as its own writes are smaller or go by another connection.
 */
export class Outage {
  private probeAtMs: number | undefined;
  private lastCause = '';

  constructor(
    private readonly store: Pick<Store, 'append'>,
    private readonly log: Logger,
  ) {}

  record(error: unknown): void {
    this.probeAtMs = performance.now() + QUIET_MS;
    const cause = messageOf(withAdvice(error));
    if (cause === this.lastCause) return;
    this.lastCause = cause;
    this.log.error({ cause }, 'the store refuses messages; not acknowledging them');
  }

  /** Asking also tries the store again, since no client may. */
  isOngoing(): boolean {
    if (this.probeAtMs === undefined) return false;
    if (performance.now() >= this.probeAtMs) void this.probe();
    return true;
  }

  private async probe(): Promise<void> {
    this.probeAtMs = Infinity;
    try {
      await this.store.append([]);
    } catch (error) {
      return this.record(error);
    }
    // A message may have been refused meanwhile.
    if (this.probeAtMs !== Infinity) return;
    this.probeAtMs = undefined;
    this.lastCause = '';
    this.log.info('the store takes messages again');
  }
}
