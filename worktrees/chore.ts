import { setTimeout as sleep } from 'node:timers/promises';
import type { Requests } from '../client/requests.ts';
import type { Order, Seen } from '../protocol/bridge.ts';
import type { ChoreKind, ChoreNews, ChorePlan } from '../protocol/chores.ts';
import { hasCode, messageOf } from '../protocol/errors.ts';
import { Wakeup } from '../protocol/wakeup.ts';
import type { Shell } from './command.ts';

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 30_000;
/** A git that was killed, or met a lock of the user's, does better the next time. */
const QUIET_FAILURES = 3;

export interface ChoreParts extends Omit<Shell, 'signal'> {
  readonly requests: Pick<Requests, 'query'>;
  /** There is something to tell the registry. */
  wake(): void;
}

/** One chore of one job, which is tried until it is done or withdrawn. */
export class Chore {
  readonly jobId: string;
  readonly rank: number;
  readonly signal: AbortSignal;
  readonly shell: Shell;
  /** It has asked for leave to land, which it must use or give back (M5). */
  hasAsked = false;
  done: Promise<void> = Promise.resolve();
  private readonly withdrawn = new AbortController();
  private readonly ordered = new Wakeup();
  private news: ChoreNews | undefined;
  private told = '';
  private granted: string | null = null;
  /** The job is blocked, perhaps by what an earlier chore met. */
  private isBlocked = false;

  constructor(
    order: Order,
    readonly number: number,
    readonly kind: ChoreKind,
    private readonly parts: ChoreParts,
  ) {
    this.jobId = order.job_id;
    this.rank = order.rank;
    this.signal = this.withdrawn.signal;
    this.shell = {
      variables: parts.variables,
      watchdogArgv: parts.watchdogArgv,
      signal: this.signal,
    };
  }

  /** `after` is the job's last chore, which may still be ending. */
  begin(after: Promise<unknown>, perform: (plan: ChorePlan) => Promise<ChoreNews>): void {
    this.done = after.then(() => this.run(perform));
  }

  withdraw(): void {
    this.withdrawn.abort();
    this.ordered.ring();
  }

  tell(news: ChoreNews): void {
    this.news = news;
    this.parts.wake();
  }

  clearObstacle(): void {
    if (this.isBlocked || this.news?.is === 'obstructed')
      this.tell({ is: 'obstructed', obstacle: null });
  }

  /** Takes the order as it stands, and gives what the registry has yet to hear. */
  exchange({ chore, revision, status }: Order): Seen[] {
    if (this.granted !== chore?.granted) this.ordered.ring();
    this.granted = chore?.granted ?? null;
    this.isBlocked = status === 'blocked';
    const gist = `${revision} ${JSON.stringify(this.news)}`;
    const isNew = gist !== this.told;
    this.told = gist;
    return this.news && isNew ? [{ kind: 'chore', chore: this.number, news: this.news }] : [];
  }

  repeatAll(): void {
    this.told = '';
  }

  /** Resolves once the registry has stored its leave. A retained order may be stale, so the registry itself is asked. */
  async askToLand(tip: string, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    this.hasAsked = true;
    this.tell({ is: 'ready', tip });
    while (this.granted !== tip || (await this.plan()).granted !== tip) {
      await this.ordered.sleep(FIRST_PAUSE_MS);
      signal.throwIfAborted();
    }
  }

  private plan(): Promise<ChorePlan> {
    return this.parts.requests.query(
      'chore',
      { job_id: this.jobId, rank: this.rank, number: this.number },
      { patient: true, signal: this.signal },
    );
  }

  private async run(perform: (plan: ChorePlan) => Promise<ChoreNews>): Promise<void> {
    for (let failures = 0; !this.signal.aborted; failures++) {
      try {
        return this.tell(await perform(await this.plan()));
      } catch (error) {
        if (hasCode(error, 'BAD_USAGE') || hasCode(error, 'CANNOT_RUN'))
          return this.tell({ is: 'refused', why: error.message });
        if (failures >= QUIET_FAILURES && !hasCode(error, 'CONFLICT'))
          this.tell({
            is: 'obstructed',
            obstacle: { by: 'git_failed', why: `${messageOf(error)}. It is tried again.` },
          });
      }
      const pauseMs = Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** failures);
      await sleep(pauseMs, null, { signal: this.signal }).catch(() => null);
    }
  }
}
