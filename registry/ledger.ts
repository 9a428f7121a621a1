import { encode } from '../protocol/basics.ts';
import { CREDENTIAL, type Credential } from '../protocol/credentials.ts';
import type { Limits } from '../protocol/limits.ts';
import type { Answer } from '../protocol/queries.ts';
import type { Alert, Approval } from '../protocol/state.ts';
import type { Signal } from '../protocol/team.ts';
import type { Topics } from '../protocol/topics.ts';
import type { Blob, Commit, Store, StoredRecord } from '../store/store.ts';
import type { Listed } from './apply-member.ts';
import { Fingerprints } from './fingerprints.ts';
import { HistoryBatch } from './history-batch.ts';
import { JOB, type JobChange, JobTable } from './job-table.ts';
import { Pacer } from './pacer.ts';
import { type Publication, retainedChanges } from './publications.ts';
import { type Agent, type Counters, type Effects, type Hold, KINDS } from './records.ts';
import type { Bridge } from './rules/bridges.ts';
import type { Job, Now } from './rules/job.ts';
import type { KeyRecord } from './rules/keys.ts';
import type { PresenceLimits } from './rules/presence.ts';
import { advanceQueue } from './rules/queue.ts';
import type { Held } from './rules/reservations.ts';
import type { Decision, Step } from './rules/step.ts';
import { Table } from './table.ts';

/** What a command comes to: a step of a job, some other result, or a refusal. */
export type Done = Decision | { readonly result: unknown };

export interface Policy extends PresenceLimits {
  readonly defaults: Limits;
  /** How long a final job stays in memory and on the retained topics. */
  readonly retentionMs: number;
  /** How long a final job stays in the store. Null is for ever. */
  readonly keepMs: number | null;
  /** The most unfinished jobs that reports may create (J14). */
  readonly quota: number;
}

/** What one turn of the registry has to commit, and then to publish. */
export interface Outcome {
  readonly commit: Omit<Commit, 'epoch' | 'cursor' | 'admits'>;
  readonly changes: readonly JobChange[];
  readonly retained: readonly Publication[];
  readonly effects: Effects | undefined;
  readonly replies: readonly Publication[];
}

/** The registry's state in memory, and what has changed in it since the last commit. */
export class Ledger {
  readonly topics: Topics;
  readonly policy: Policy;
  readonly jobs = new JobTable();
  readonly bridges = new Table<Bridge>(KINDS.bridge, (bridge) => bridge.name);
  readonly agents = new Table<Agent>(KINDS.agent, (agent) => agent.liveness.agent_id);
  readonly holds = new Table<Hold>(KINDS.hold, (hold) => hold.pane);
  readonly effects = new Table<Effects>(KINDS.effects, (effects) => effects.id);
  readonly credentials = new Table<Credential>(CREDENTIAL, (credential) => credential.id);
  readonly members = new Table<Listed>(KINDS.member, (member) => member.name);
  readonly reservations = new Table<Held>(KINDS.reservation, (held) => held.reservation_id);
  readonly signals = new Table<Signal>(KINDS.signal, (signal) => signal.signal_id);
  /** A copy of the jobs' open requests, so that listing them need not read every job. */
  readonly approvals = new Table<Approval>(KINDS.approval, (request) => request.request_id);
  /** Steps that other jobs may have to follow. */
  readonly moved: Step[] = [];
  /** How things stood when the jobs that wait for paths were last looked at. */
  pathsJudgedAt = '';
  /** Likewise for the members. */
  membersShownAt = '';
  readonly fingerprints = new Fingerprints();
  /** The keys that the batch at hand uses. */
  readonly keys = new Map<string, KeyRecord>();
  /** The last screenful of each watched job. */
  readonly screens = new Map<string, string>();
  counters: Counters = { meshMs: 0, wallMs: 0, alertSeq: 0, historySeq: 0, rank: 0, effects: 0 };

  readonly #pacer = new Pacer();
  #records: StoredRecord[] = [];
  #deletions: Commit['deletions'][number][] = [];
  #purgedJobs: string[] = [];
  readonly #history = new HistoryBatch();
  #blobs: Blob[] = [];
  #messages: Publication[] = [];
  #replies: Publication[] = [];

  private constructor(topics: Topics, policy: Policy) {
    this.topics = topics;
    this.policy = policy;
  }

  static async load(store: Store, topics: Topics, policy: Policy): Promise<Ledger> {
    const ledger = new Ledger(topics, policy);
    for (const table of [ledger.jobs, ...ledger.#tables()]) await table.load(store);
    const [counters] = await store.live<Counters>(KINDS.counters);
    ledger.counters = counters ?? ledger.counters;
    return ledger;
  }

  /** Takes in what a rule gave, and lets the queue of the job's pane move on. */
  take(step: Step, now: Now): Job {
    const before = this.jobs.get(step.job.state.job_id);
    this.#takeOne(step);
    // A job that is retried, or follows its target to a new pane, leaves a queue behind.
    if (before?.seat && before.seat.pane !== step.job.seat?.pane) this.#advance(before, now);
    this.#advance(step.job, now);
    return this.jobs.get(step.job.state.job_id) ?? step.job;
  }

  putKey(key: KeyRecord, now: Now): void {
    this.keys.set(key.id, key);
    // A job's keys go with the job.
    const endedAtMs = key.jobId === null ? now.wallMs : undefined;
    this.#records.push({ kind: KINDS.key, id: key.id, value: key, live: false, endedAtMs });
  }

  deleteRecord(kind: string, id: string): void {
    this.#deletions.push({ kind, id });
  }

  /** Whether anything depends on how much time passes. */
  get hasClocks(): boolean {
    return this.jobs.unfinishedCount + this.members.size + this.reservations.size > 0;
  }

  /** An alert that is about no job. */
  alert(kind: string, detail: string, now: Now, more: Pick<Alert, 'duration_ms'> = {}): void {
    const at = new Date(now.wallMs).toISOString();
    this.#raise({
      id: `${kind}:${at}:${this.counters.alertSeq}`,
      kind,
      job_id: null,
      detail,
      at,
      ...more,
    });
  }

  archive(job: Job, now: Now): void {
    for (const credential of job.credentials) this.credentials.delete(credential);
    const { seat, typing } = job;
    const hasLeft = !seat?.holds && !typing;
    this.jobs.archive(
      hasLeft ? job : { ...job, seat: seat && { ...seat, holds: false }, typing: null },
    );
    this.#advance(job, now);
  }

  purge(job: Job, now: Now): void {
    const id = job.state.job_id;
    this.jobs.forget(job);
    this.#advance(job, now);
    this.#purgedJobs.push(id);
    this.#deletions.push({ kind: JOB, id, tag: job.state.group });
    for (const key of job.keys) this.deleteRecord(KINDS.key, key);
    for (const credential of job.credentials) this.credentials.delete(credential);
  }

  /** Published after the commit, and again after a crash until it has been. */
  announce(topic: string, message: object | null, retain: boolean = false): void {
    this.#messages.push({ topic, payload: message ? encode(message) : '', retain });
  }

  /** Not stored: a client that hears nothing asks again with the same key. */
  reply(client: string, requestId: string, answer: Answer): void {
    const payload = encode({ request_id: requestId, ...answer });
    this.#replies.push({ topic: this.topics.of('reply', client), payload, retain: false });
  }

  /** Every retained message that follows from the records. */
  retained(): Publication[] {
    const keep = (topic: string, message: object): Publication => {
      return { topic, payload: encode(message), retain: true };
    };
    const jobs = this.jobs.live().sort((a, b) => a.rank - b.rank);
    return [
      ...jobs.flatMap((after) => retainedChanges({ before: undefined, after }, this.topics).set),
      ...this.bridges
        .all()
        .map(({ name, status }) => keep(this.topics.of('bridgeStatus', name), status)),
      ...this.members
        .all()
        .flatMap(({ name, shown }) => (shown ? keep(this.topics.of('liveness', name), shown) : [])),
      ...this.agents
        .all()
        .map(({ liveness }) => keep(this.topics.of('liveness', liveness.agent_id), liveness)),
    ];
  }

  drain(now: Now): Outcome {
    const jobs = this.jobs.drain();
    const retained: Publication[] = [];
    for (const change of this.#pacer.pace(jobs.changes, now.wallMs)) {
      const { set, cleared } = retainedChanges(change, this.topics);
      retained.push(...set);
      this.#messages.push(...cleared);
    }
    for (const { id, value } of jobs.records) {
      if ((value as Job).state.final) this.fingerprints.drop(id);
    }
    const effects = this.#gatherEffects();
    const tables = this.#tables().map((table) => table.drain());
    Object.assign(this.counters, now);
    const commit = {
      purgedJobs: this.#purgedJobs.splice(0),
      deletions: [...this.#deletions.splice(0), ...tables.flatMap((table) => table.deletions)],
      records: [
        ...jobs.records,
        ...this.#records.splice(0),
        ...tables.flatMap((table) => table.records),
      ],
      history: this.#history.drain(this.counters),
      blobs: this.#blobs.splice(0),
    };
    this.keys.clear();
    return { commit, changes: jobs.changes, retained, effects, replies: this.#replies.splice(0) };
  }

  countersRecord(): StoredRecord {
    return { kind: KINDS.counters, id: KINDS.counters, value: { ...this.counters }, live: true };
  }

  #tables(): Pick<Table<unknown>, 'load' | 'drain'>[] {
    return [
      this.bridges,
      this.agents,
      this.holds,
      this.effects,
      this.credentials,
      this.members,
      this.reservations,
      this.signals,
      this.approvals,
    ];
  }

  #gatherEffects(): Effects | undefined {
    if (this.#messages.length === 0) return undefined;
    const effects = { id: String(++this.counters.effects), messages: this.#messages.splice(0) };
    this.effects.put(effects);
    return effects;
  }

  #advance({ seat }: Job, now: Now): void {
    if (!seat) return;
    for (const step of advanceQueue(this.jobs.queueOf(seat.pane), now)) this.#takeOne(step);
  }

  #raise(raised: Omit<Alert, 'seq'>): void {
    const endedAtMs = Date.parse(raised.at);
    // Near the time in microseconds, so that the alerts since a time can be found by it.
    const seq = Math.max(this.counters.alertSeq + 1, endedAtMs * 1000);
    const alert = { ...raised, seq };
    this.counters.alertSeq = seq;
    const index = { rank: seq, tag: null };
    this.#records.push({
      kind: KINDS.alert,
      id: String(seq),
      value: alert,
      live: false,
      index,
      endedAtMs,
    });
    this.announce(this.topics.of('alerts'), alert);
  }

  #takeOne(step: Step): void {
    const { job, history, alerts, blobs } = step;
    const jobId = job.state.job_id;
    const before = this.jobs.get(jobId);
    const same = (['status', 'final', 'attempt'] as const).every(
      (field) => before?.state[field] === job.state[field],
    );
    const moves = !same || before?.stage !== job.stage;
    if (moves) this.moved.push(step);
    if (before?.state.approvals !== job.state.approvals) {
      for (const { id } of before?.asks ?? []) this.approvals.delete(id);
      for (const request of job.state.approvals)
        if (request.status === 'open') this.approvals.put(request);
    }
    this.jobs.put(job);
    if (!job.seat?.holds) this.screens.delete(jobId);
    if (history) this.#history.add(history, moves || history.kind !== 'report');
    if (history?.fingerprint) this.fingerprints.add(jobId, history.fingerprint);
    for (const alert of alerts) this.#raise(alert);
    for (const [name, text] of Object.entries(blobs)) this.#blobs.push({ jobId, name, text });
  }
}
