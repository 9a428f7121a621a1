import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Logger } from 'pino';
import { formatDuration } from '../protocol/durations.ts';
import { JobwireError } from '../protocol/errors.ts';
import type { JournalEntry } from '../protocol/journal.ts';
import type { Link } from '../protocol/link.ts';
import type { Topics } from '../protocol/topics.ts';
import { refuseUnfinishedImport } from '../store/import-mark.ts';
import type { Cursor, Store } from '../store/store.ts';
import { applyEntry, prefetch } from './apply.ts';
import { sweepBridges } from './apply-bridge.ts';
import { BUSY_ENTRIES, Cadence } from './cadence.ts';
import { Ledger, type Outcome, type Policy } from './ledger.ts';
import { MeshClock, type SystemTime } from './mesh-clock.ts';
import type { Publication } from './publications.ts';
import type { Effects } from './records.ts';
import type { RetainedAudit } from './retained-audit.ts';
import type { Now } from './rules/job.ts';
import { logStatusChanges } from './status-log.ts';
import { archiveOldJobs, openGates, purgeOldJobs, sweepClocks } from './sweep.ts';

const READ_BATCHES = 64;
const CHORES_MS = 1000;
const NOTABLE_GAP_MS = 10_000;
/** A crash forgets at most this much witnessed time, which only makes verdicts later. */
const SAVE_CLOCK_MS = 2000;

export interface WriterParts {
  readonly store: Store;
  readonly link: Link;
  readonly topics: Topics;
  readonly policy: Policy;
  readonly time: SystemTime;
  readonly log: Logger;
  /** Left out where nobody else can have written to the retained topics. */
  readonly audit?: RetainedAudit;
}

/**
 * One epoch of writing: journal in, commit, publish. After any failure it is thrown away, because
 * its memory may be ahead of the store, and the next one starts from what the store holds.
 */
export class Writer {
  readonly cadence: Cadence = new Cadence();
  readonly #parts: WriterParts;
  readonly #ledger: Ledger;
  readonly #clock: MeshClock;
  readonly #epoch: number;
  /** How far the journal is applied, and how far that is committed. */
  #cursor: Cursor;
  #savedCursor: Cursor;
  #choresAtMs = -Infinity;
  #savedMeshMs: number;
  #mustRepublish = true;
  #witnessedAtMs: number;
  #hadJobs: boolean;

  private constructor(parts: WriterParts, ledger: Ledger, epoch: number, cursor: Cursor) {
    this.#parts = parts;
    this.#ledger = ledger;
    this.#epoch = epoch;
    this.#cursor = cursor;
    this.#savedCursor = cursor;
    this.#savedMeshMs = ledger.counters.meshMs;
    this.#witnessedAtMs = ledger.counters.wallMs;
    this.#hadJobs = ledger.jobs.unfinishedCount > 0;
    this.#clock = new MeshClock(parts.time, this.#savedMeshMs, ledger.jobs.unfinishedCount > 0);
  }

  static async begin(parts: WriterParts): Promise<Writer> {
    const { store, topics, policy } = parts;
    const taken = await store.acquire();
    if (!taken) {
      throw new JobwireError(
        'STORE_BUSY',
        `Another jobwire is already running on ${store.description}. Use that one, stop it, or give this one its own JOBWIRE_HOME or --redis.`,
      );
    }
    await refuseUnfinishedImport(store);
    return new Writer(parts, await Ledger.load(store, topics, policy), taken.epoch, taken.cursor);
  }

  /** Has every retained message and unpublished effect sent again, once the journal is read. */
  republish(): void {
    this.#mustRepublish = true;
  }

  /** Tells whether it reached the end of the journal. Unless it `mustCommit`, that may wait. */
  async turn(mustCommit: boolean): Promise<boolean> {
    // Before the read, so that what is published again holds all that was journalled by then.
    const republishing = this.#mustRepublish;
    // Before the read, so that every report acknowledged by `now` is applied before a verdict.
    const now = this.#tick();
    const batches = await this.#parts.store.read(this.#cursor, READ_BATCHES);
    const entries = batches.flatMap((batch) => batch.entries);
    // A broker in this process sends their acknowledgements first, or its clients would sit idle.
    if (entries.length >= BUSY_ENTRIES) await nextTurn();
    await this.#apply(entries, now);
    this.#cursor = batches.at(-1)?.cursor ?? this.#cursor;
    const caughtUp = batches.length < READ_BATCHES;
    const gathers = this.cadence.gathers(entries, this.#parts.time.monotonicMs());
    if (gathers && !mustCommit && !republishing) return caughtUp;
    if (caughtUp && !this.#clock.settling) sweepClocks(this.#ledger, now);
    openGates(this.#ledger, now);
    this.#noteGap(now);
    await this.#doChores(now, caughtUp);
    await this.#conclude(now, { admits: false, everything: republishing && caughtUp });
    this.cadence.rest(this.#clock.settling ? 0 : this.#ledger.jobs.nextDueAtMs - now.meshMs);
    return caughtUp;
  }

  /** Commits entries that are not in the journal. That is not read, so no clock gives a verdict. */
  async take(entries: readonly JournalEntry[]): Promise<void> {
    const now = this.#tick();
    await this.#apply(entries, now);
    openGates(this.#ledger, now);
    this.#noteGap(now);
    await this.#conclude(now, { admits: true, everything: false });
  }

  #tick(): Now {
    const { link } = this.#parts;
    return this.#clock.tick(link.isHealthy() || this.#ledger.jobs.unfinishedCount === 0);
  }

  async #apply(entries: readonly JournalEntry[], now: Now): Promise<void> {
    if (entries.length > 0) await prefetch(this.#ledger, this.#parts.store, entries);
    for (const entry of entries) {
      try {
        applyEntry(this.#ledger, entry, now);
      } catch (error) {
        // Failing the turn would meet the same entry again, and stop every other job for good.
        this.#parts.log.error({ err: error, type: entry.type }, 'skipped a journal entry');
      }
    }
  }

  async #conclude(
    now: Now,
    { admits, everything }: { admits: boolean; everything: boolean },
  ): Promise<void> {
    const outcome = this.#ledger.drain(now);
    await this.#commit(outcome, admits, now);
    this.cadence.committed(outcome.changes.length);
    this.#publish(outcome, everything);
    logStatusChanges(outcome.changes, this.#parts.log);
  }

  /** J9: a person who reads the night's verdicts should know when nobody was watching. */
  #noteGap(now: Now): void {
    const gapMs = now.wallMs - this.#witnessedAtMs;
    if (!this.#parts.link.isHealthy() && this.#hadJobs) return;
    if (gapMs > NOTABLE_GAP_MS && this.#hadJobs) {
      const detail = `The mesh was down or its host asleep for ${formatDuration(gapMs)}, which counts toward no limit.`;
      this.#ledger.alert('gap', detail, now, { duration_ms: gapMs });
    }
    this.#witnessedAtMs = now.wallMs;
    this.#hadJobs = this.#ledger.jobs.unfinishedCount > 0;
  }

  async #doChores(now: Now, caughtUp: boolean): Promise<void> {
    const { store, time } = this.#parts;
    archiveOldJobs(this.#ledger, now);
    if (time.monotonicMs() - this.#choresAtMs < CHORES_MS) return;
    await store.renew(this.#epoch);
    if (caughtUp) sweepBridges(this.#ledger, now);
    if (!(await purgeOldJobs(this.#ledger, store, now))) this.#choresAtMs = time.monotonicMs();
  }

  async #commit({ commit }: Outcome, admits: boolean, now: Now): Promise<void> {
    const cursor = this.#cursor;
    const hasTaken = admits || cursor !== this.#savedCursor;
    const changed = hasTaken || commit.records.length + commit.deletions.length > 0;
    const clocksRan = now.meshMs - this.#savedMeshMs >= SAVE_CLOCK_MS;
    if (!changed && !(clocksRan && this.#ledger.hasClocks)) return;
    const records = [...commit.records, this.#ledger.countersRecord()];
    await this.#parts.store.commit({ ...commit, records, epoch: this.#epoch, cursor, admits });
    this.#savedCursor = cursor;
    this.#savedMeshMs = now.meshMs;
  }

  #publish({ retained, effects, replies }: Outcome, everything: boolean): void {
    if (everything) {
      this.#mustRepublish = false;
      // Old effects first: one may clear a topic that has been set again since.
      const stored = this.#ledger.effects.all().sort((a, b) => Number(a.id) - Number(b.id));
      for (const old of stored) this.#carryOut(old);
      void this.#send(this.#ledger.retained());
    } else if (!this.#mustRepublish) {
      void this.#send(retained);
      if (effects) this.#carryOut(effects);
      void this.#send(this.#parts.audit?.repairs(this.#ledger.jobs) ?? []);
    }
    void this.#send(replies);
  }

  #carryOut({ id, messages }: Effects): void {
    void this.#send(messages).then((sent) => sent && this.#ledger.effects.delete(id));
  }

  /** A failure needs no handling here: the link's next connection has everything sent again. */
  #send(messages: readonly Publication[]): Promise<boolean> {
    const { link, audit } = this.#parts;
    for (const { topic } of messages) audit?.overwritten(topic);
    return Promise.all(messages.map((m) => link.publish(m.topic, m.payload, m.retain))).then(
      () => true,
      () => false,
    );
  }
}
