import { hasCode, messageOf } from '../../protocol/errors.ts';
import type { JournalEntry } from '../../protocol/journal.ts';
import type { Link } from '../../protocol/link.ts';
import { Wakeup } from '../../protocol/wakeup.ts';
import { withAdvice } from '../../store/advice.ts';
import { DamagedRecords, type Row } from '../../store/damage.ts';
import { staleEpoch } from '../../store/store.ts';
import { WaitingQueries } from '../queries/waiting.ts';
import { TICK_MS } from './commit-timing.ts';
import type { Shortcut } from './shortcut.ts';
import { StatusReporter } from './status.ts';
import { Writer, type WriterParts } from './writer.ts';

/** Apart from the passes, so that a long load or a large batch does not cost the lease. */
const LEASE_MS = 1000;

export interface RegistryParts extends WriterParts {
  /** If another registry writes at the start, wait for its place instead of failing. */
  readonly standby?: boolean;
  /** What the broker appends through, if it is in this process. */
  readonly shortcut?: Shortcut;
}

/** Keeps a writer going, replaces it when the store has failed it, and stands by while another writes. */
export class Registry {
  private readonly queries: WaitingQueries;
  private readonly status: StatusReporter;
  private readonly wakeup = new Wakeup();
  /** Resolves after `stop`. */
  finished: Promise<void> = Promise.resolve();
  private writer: Writer | undefined;
  private state: 'writing' | 'standby' | 'failing' = 'writing';
  private lease: NodeJS.Timeout | undefined;
  private stopped = false;
  /** What reads have found, for the next writer to set aside. */
  private readonly damaged = new Map<string, Row>();

  private constructor(private readonly parts: RegistryParts) {
    const { store, link, topics } = parts;
    // A standby leaves queries to the writer.
    const subscribe: Link['subscribe'] = (filter, handle) =>
      link.subscribe(filter, (topic, payload) => this.isStandby || handle(topic, payload));
    this.queries = new WaitingQueries(store, { ...link, subscribe }, topics);
    this.status = new StatusReporter(parts);
    store.onAppend(() => this.writer && this.wakeup.ring());
    link.onReconnect(() => {
      this.writer?.republish();
      this.status.renew();
      this.wakeup.ring();
    });
  }

  /** Resolves once the journal is read and the retained messages are on their way, or as a standby. */
  static async start(parts: RegistryParts): Promise<Registry> {
    const registry = new Registry(parts);
    registry.lease = setInterval(() => {
      // A writer that the store keeps failing must not keep a standby from trying.
      if (registry.state !== 'failing') parts.store.holdLease().catch(() => undefined);
      if (!registry.isStandby) registry.status.look();
    }, LEASE_MS).unref();
    try {
      await registry.queries.open(() => registry.wakeup.ring());
      while (!(await registry.pass()));
    } catch (error) {
      if (!(parts.standby && hasCode(error, 'STORE_BUSY'))) {
        clearInterval(registry.lease);
        throw withAdvice(error);
      }
      registry.writer = undefined;
      registry.state = 'standby';
    }
    if (!registry.isStandby) registry.status.look();
    registry.finished = registry.run();
    return registry;
  }

  get isStandby(): boolean {
    return this.state === 'standby';
  }

  async stop(): Promise<void> {
    this.stopped = true;
    clearInterval(this.lease);
    this.wakeup.ring();
    await this.finished;
    // Not awaited, since a frozen broker never answers.
    if (!this.isStandby) void this.status.publish({ online: false });
  }

  private async run(): Promise<void> {
    const { log, shortcut } = this.parts;
    this.wakeup.ring();
    while (await this.rest()) {
      try {
        if (await this.pass()) shortcut?.open((entries) => this.take(entries));
        else this.wakeup.ring();
        if (this.state === 'failing') log.info('the store is back');
        if (this.state === 'standby') log.info('took over as the writer');
        this.state = 'writing';
      } catch (error) {
        this.fail(error);
      }
    }
  }

  /** Tells whether to go on. */
  private async rest(): Promise<boolean> {
    const { shortcut } = this.parts;
    const restMs = this.writer?.timing.restMs ?? TICK_MS;
    // What another process appends is found only by polling.
    await this.wakeup.sleep(shortcut ? restMs : Math.min(restMs, TICK_MS));
    await shortcut?.close();
    return !this.stopped;
  }

  private fail(error: unknown): void {
    const { log } = this.parts;
    const before = this.state;
    this.writer = undefined;
    this.state = hasCode(error, 'STORE_BUSY') ? 'standby' : 'failing';
    if (this.state === before) return;
    if (this.isStandby) log.warn('another registry writes; standing by');
    else
      log.error({ cause: messageOf(withAdvice(error)) }, 'the store failed; verdicts wait for it');
  }

  private async take(entries: readonly JournalEntry[]): Promise<boolean> {
    const writer = this.writer;
    // A store that refuses messages would cost us the writer with each of them.
    if (!writer?.timing.takesAtOnce(entries) || !this.parts.link.isHealthy()) return false;
    try {
      await writer.take(entries);
      return true;
    } catch (error) {
      this.fail(error);
      return false;
    } finally {
      // A clock may now be due before a long rest ends.
      if (writer.timing.restMs > TICK_MS) this.wakeup.ring();
    }
  }

  /** Tells whether it reached the end of the journal. */
  private async pass(): Promise<boolean> {
    try {
      return await this.passAsWriter();
    } catch (error) {
      if (!this.noteDamage(error)) throw error;
      return false;
    }
  }

  private noteDamage(error: unknown): boolean {
    if (!(error instanceof DamagedRecords)) return false;
    for (const row of error.rows) this.damaged.set(`${row.kind} ${row.id}`, row);
    this.wakeup.ring();
    return true;
  }

  private async passAsWriter(): Promise<boolean> {
    const { store } = this.parts;
    if (this.damaged.size > 0) this.writer = undefined;
    // A new epoch also fences off a commit of the old writer that is still on its way.
    this.writer ??= await Writer.begin(this.parts, this.damaged);
    const asked = this.queries.waitingCount;
    const beganAtMs = this.parts.time.monotonicMs();
    if (!(await this.writer.pass(asked > 0))) return false;
    this.status.caughtUp(beganAtMs);
    // To a deposed writer the journal only looks empty: its successor may be in the midst of it.
    if (asked > 0 && !(await store.holdLease())) throw staleEpoch(store.description);
    this.queries.answerFirst(asked, (error) => this.noteDamage(error));
    return true;
  }
}
