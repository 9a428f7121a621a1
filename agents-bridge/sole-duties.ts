import type { Logger } from 'pino';
import type { Order } from '../protocol/bridge.ts';
import type { Duty, DutyNews } from './duty.ts';
import type { Pane } from './panes/multiplexer.ts';
import type { Started } from './panes/panes.ts';

/** A bridge that is replaced ends within moments, unless it is frozen. */
const QUIET_MS = 5000;

export interface SoleDutiesParts {
  /** Takes a lock that the system frees when this process ends. Gives nothing while another has it. */
  lock(): object | undefined;
  make(): readonly Duty[];
  readonly log: Logger;
}

/**
 * S3, M5: begins the duties only once no earlier start of this bridge is alive. One that was only
 * frozen would go on where it stopped, and start an agent or move a branch a second time.
 */
export class SoleDuties implements Duty {
  private duties: readonly Duty[] = [];
  private lock: object | undefined;
  private warnAtMs = performance.now() + QUIET_MS;

  constructor(private readonly parts: SoleDutiesParts) {
    this.tryToBegin();
  }

  get isPressing(): boolean {
    return this.duties.some((duty) => duty.isPressing);
  }

  get isWaiting(): boolean {
    return !this.lock;
  }

  carryOut(orders: readonly Order[]): DutyNews {
    if (!this.lock) this.tryToBegin();
    const news = this.duties.map((duty) => duty.carryOut(orders));
    return {
      items: news.flatMap(({ items }) => items),
      standing: news.flatMap(({ standing }) => standing ?? []),
    };
  }

  repeatAll(): void {
    for (const duty of this.duties) duty.repeatAll();
  }

  async stop(): Promise<void> {
    await Promise.all(this.duties.map((duty) => duty.stop?.()));
  }

  startedIn(pane: Pane): Started | undefined {
    return this.duties.flatMap((duty) => duty.startedIn?.(pane) ?? [])[0];
  }

  private tryToBegin(): void {
    this.lock = this.parts.lock();
    if (this.lock) this.duties = this.parts.make();
    if (this.lock || performance.now() < this.warnAtMs) return;
    this.warnAtMs = Infinity;
    this.parts.log.warn(
      'an earlier bridge of this name still runs, perhaps suspended; end it, or no agent is started and no work is checked',
    );
  }
}
