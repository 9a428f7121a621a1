import { setImmediate } from 'node:timers/promises';
import { JobwireError } from '../../protocol/errors.ts';
import type { JournalEntry } from '../../protocol/journal.ts';
import type { Link } from '../../protocol/link.ts';
import type { Row } from '../../store/damage.ts';
import { refuseUnfinishedImport } from '../../store/import-mark.ts';
import type { Cursor, Store } from '../../store/store.ts';
import { stateOf } from '../rules/state.ts';
import { applyEntry } from './apply.ts';
import { doubtAgents, sweepBridges } from './bridges.ts';
import { drain, type Output } from './commit.ts';
import { BUSY_ENTRIES, CommitTiming } from './commit-timing.ts';
import { Context, type Settings } from './context.ts';
import { setAside } from './damage.ts';
import { hasMoved } from './job-table.ts';
import { MeshClock, type SystemTime } from './mesh-clock.ts';
import { prefetch } from './prefetch.ts';
import { purgeOldRecords } from './purge.ts';
import { type Effects, KINDS } from './records.ts';
import { allRetained, type Publication } from './retained.ts';
import type { RetainedAudit } from './retained-audit.ts';
import { archiveOldJobs, openGates, sweepClocks, sweepRetained, sweepSafely } from './sweep.ts';
import { sendToWorker } from './worker-jobs.ts';
import { sweepWorkers } from './workers.ts';

const READ_BATCHES = 64;
const CHORES_MS = 1000;
const NOTABLE_GAP_MS = 10_000;
/** A crash forgets at most this much witnessed time, which only makes verdicts later. */
const SAVE_CLOCK_MS = 2000;

export interface WriterParts extends Settings {
  readonly store: Store;
  readonly link: Link;
  readonly time: SystemTime;
  /** Left out where nobody else can have written to the retained topics. */
  readonly audit?: RetainedAudit;
}

/**
 * One epoch of writing: journal in, commit, publish. After any failure it is thrown away, because
 * its memory may be ahead of the store, and the next one starts from what the store holds.
 */
export class Writer {
  readonly timing: CommitTiming = new CommitTiming();
  private readonly clock: MeshClock;
  private savedCursor: Cursor;
  private choresAtMs = -Infinity;
  private savedMeshMs: number;
  private mustRepublish = true;
  /** Until then the journal may hold what bridges said before a reboot. */
  private hasCaughtUp = false;
  private witnessedAtMs: number;
  private hadJobs: boolean;

  private constructor(
    private readonly parts: WriterParts,
    private readonly context: Context,
    private readonly epoch: number,
    /** How far the journal is applied, and how far that is committed. */
    private cursor: Cursor,
  ) {
    this.savedCursor = cursor;
    this.savedMeshMs = context.counters.meshMs;
    this.witnessedAtMs = context.counters.wallMs;
    this.hadJobs = context.jobs.unfinishedCount > 0;
    this.clock = new MeshClock(parts.time, this.savedMeshMs, context.jobs.unfinishedCount > 0);
  }

  /** It takes the records out of `damaged` once they are set aside. */
  static async begin(parts: WriterParts, damaged: Map<string, Row>): Promise<Writer> {
    const { store } = parts;
    const taken = await store.acquire();
    if (!taken) {
      const message = `Another jobwire is already running on ${store.description}. Use that one, stop it, or give this one its own JOBWIRE_HOME or --redis.`;
      throw new JobwireError('STORE_BUSY', message);
    }
    if (damaged.size > 0) await setAside(parts, taken, [...damaged.values()]);
    damaged.clear();
    await refuseUnfinishedImport(store);
    return new Writer(parts, await Context.load(store, parts), taken.epoch, taken.cursor);
  }

  /** Has every retained message and unpublished effect sent again, once the journal is read. */
  republish(): void {
    this.mustRepublish = true;
  }

  /** Tells whether it reached the end of the journal. Unless it `mustCommit`, that may wait. */
  async pass(mustCommit: boolean): Promise<boolean> {
    const context = this.context;
    // Before the read, so that what is published again holds all that was journalled by then.
    const republishing = this.mustRepublish;
    // Before the read, so that every report acknowledged by now is applied before a verdict.
    this.tick();
    const batches = await this.parts.store.read(this.cursor, READ_BATCHES);
    const entries = batches.flatMap((batch) => batch.entries);
    // A broker in this process sends their acknowledgements first, or its clients would sit idle.
    if (entries.length >= BUSY_ENTRIES) await setImmediate();
    await this.apply(entries);
    this.cursor = batches.at(-1)?.cursor ?? this.cursor;
    const caughtUp = batches.length < READ_BATCHES;
    if (!this.hasCaughtUp) doubtAgents(context);
    this.hasCaughtUp ||= caughtUp;
    const gathers = this.timing.gathers(entries, this.parts.time.monotonicMs());
    if (gathers && !mustCommit && !republishing) return caughtUp;
    if (caughtUp && !this.clock.settling) sweepClocks(context);
    openGates(context);
    this.noteGap();
    await this.doChores(caughtUp);
    await this.conclude({ admits: false, everything: republishing && caughtUp });
    this.timing.rest(this.clock.settling ? 0 : context.jobs.nextDueAtMs - context.now.meshMs);
    return caughtUp;
  }

  /** Commits entries that are not in the journal. That is not read, so no clock gives a verdict. */
  async take(entries: readonly JournalEntry[]): Promise<void> {
    this.tick();
    await this.apply(entries);
    openGates(this.context);
    this.noteGap();
    await this.conclude({ admits: true, everything: false });
  }

  private tick(): void {
    const isHealthy = this.parts.link.isHealthy();
    this.context.now = this.clock.tick(isHealthy || this.context.jobs.unfinishedCount === 0);
    this.context.isInTouch = isHealthy && !this.mustRepublish;
  }

  private async apply(entries: readonly JournalEntry[]): Promise<void> {
    if (entries.length > 0) await prefetch(this.context, this.parts.store, entries);
    for (const entry of entries) applyEntry(this.context, entry);
  }

  private async conclude({
    admits,
    everything,
  }: Record<'admits' | 'everything', boolean>): Promise<void> {
    const output = drain(this.context);
    await this.commit(output, admits);
    this.publish(output, everything);
    this.timing.committed(output.changes.length);
    for (const change of output.changes) void sendToWorker(change, this.parts);
    // Later, so that no message waits for the log.
    setTimeout(() => this.log(output.changes));
  }

  private log(changes: Output['changes']): void {
    for (const { after } of changes.filter(hasMoved)) {
      if (!after) continue;
      // A job's text stays out of the log.
      const { job_id, attempt, status, reason, final, late } = stateOf(after);
      this.parts.log.info({ job_id, attempt, status, reason, final, late }, 'job status');
    }
  }

  /** J9: a person who reads the night's verdicts should know when nobody was watching. */
  private noteGap(): void {
    const { now, batch, jobs } = this.context;
    const duration_ms = now.wallMs - this.witnessedAtMs;
    if (!this.parts.link.isHealthy() && this.hadJobs) return;
    if (duration_ms > NOTABLE_GAP_MS && this.hadJobs)
      batch.alert('gap', { kind: 'gap', duration_ms }, now);
    this.witnessedAtMs = now.wallMs;
    this.hadJobs = jobs.unfinishedCount > 0;
  }

  private async doChores(caughtUp: boolean): Promise<void> {
    const { store, time } = this.parts;
    archiveOldJobs(this.context);
    if (time.monotonicMs() - this.choresAtMs < CHORES_MS) return;
    await store.renew(this.epoch);
    for (const sweep of caughtUp ? [sweepBridges, sweepWorkers, sweepRetained] : [])
      sweepSafely(this.context, sweep);
    if (!(await purgeOldRecords(this.context, store))) this.choresAtMs = time.monotonicMs();
  }

  private async commit({ commit }: Output, admits: boolean): Promise<void> {
    const { jobs, members, reservations, counters, now } = this.context;
    const cursor = this.cursor;
    const hasTaken = admits || cursor !== this.savedCursor;
    const changed = hasTaken || commit.records.length + commit.deletions.length > 0;
    const clocksRan = now.meshMs - this.savedMeshMs >= SAVE_CLOCK_MS;
    const hasClocks = jobs.unfinishedCount + members.size + reservations.size > 0;
    if (!changed && !(clocksRan && hasClocks)) return;
    const kind = KINDS.counters;
    const records = [...commit.records, { kind, id: kind, value: { ...counters }, live: true }];
    await this.parts.store.commit({ ...commit, records, epoch: this.epoch, cursor, admits });
    this.savedCursor = cursor;
    this.savedMeshMs = now.meshMs;
  }

  private publish({ retained, effects, replies }: Output, everything: boolean): void {
    if (everything) {
      this.mustRepublish = false;
      // Old effects first: one may clear a topic that has been set again since.
      const stored = this.context.effects.all().sort((a, b) => Number(a.id) - Number(b.id));
      for (const old of stored) this.carryOut(old);
      void this.send(allRetained(this.context));
    } else if (!this.mustRepublish) {
      void this.send(retained);
      if (effects) this.carryOut(effects);
      void this.send(this.parts.audit?.repairs(this.context.jobs) ?? []);
    }
    void this.send(replies);
  }

  private carryOut({ id, messages }: Effects): void {
    void this.send(messages).then((sent) => sent && this.context.effects.delete(id));
  }

  /** A failure needs no handling here: the link's next connection has everything sent again. */
  private send(messages: readonly Publication[]): Promise<boolean> {
    const { link, audit } = this.parts;
    for (const { topic } of messages) audit?.overwritten(topic);
    return Promise.all(messages.map((m) => link.publish(m.topic, m.payload, m.retain))).then(
      () => true,
      () => false,
    );
  }
}
